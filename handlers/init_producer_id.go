package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/coordinator/txn"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/security/acl"
)

// initProducerID serves InitProducerId 0-5. An idempotent producer gets a new id with epoch 0 from
// any broker, whatever it had before. A transactional one gets a new epoch from its coordinator.
//
//	3: the producer's current id and epoch, both or neither
//	4: PRODUCER_FENCED
func (b *Broker) initProducerID(ctx context.Context, c *protocol.Call, req *kmsg.InitProducerIDRequest) protocol.Reply {
	c.Release()
	p, err := txn.NoProducer, checkProducer(b.rightsOf(c), req.TransactionalID)
	switch {
	case err != nil:
	case (req.ProducerID == -1) != (req.ProducerEpoch == -1):
		err = kerr.InvalidRequest
	case req.TransactionalID != nil:
		current := txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}
		p, err = b.Txns.Init(ctx, *req.TransactionalID, current, millis(req.TransactionTimeoutMillis))
	default:
		p.ID, err = b.Txns.UnusedID(ctx)
		if err == nil {
			p.Epoch = 0
		}
	}
	return protocol.Reply{
		Body: &kmsg.InitProducerIDResponse{ErrorCode: fencingCode(err, req.Version >= 4), ProducerID: p.ID, ProducerEpoch: p.Epoch},
	}
}

// checkProducer authorizes a producer. Whoever may write to any topic may be an idempotent producer (KIP-679).
func checkProducer(rights acl.Rights, transactionalID *string) error {
	if transactionalID != nil {
		return authorizeTransaction(rights, kmsg.ACLOperationWrite, *transactionalID)
	}
	if rights.MayWriteSomeTopic() {
		return nil
	}
	return authorizeCluster(rights, kmsg.ACLOperationIdempotentWrite)
}
