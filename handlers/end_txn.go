package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// endTxn serves EndTxn 0-5.
//
//	2: PRODUCER_FENCED
//	5: the reply has a new epoch for the next transaction (KIP-890)
func (b *Broker) endTxn(ctx context.Context, c *protocol.Call, req *kmsg.EndTxnRequest) protocol.Reply {
	c.Release()
	if err := authorizeTransaction(b.rightsOf(c), kmsg.ACLOperationWrite, req.TransactionalID); err != nil {
		return protocol.Reply{Body: &kmsg.EndTxnResponse{ErrorCode: errcode.Of(err), ProducerID: -1, ProducerEpoch: -1}}
	}
	ended := replica.Transaction{
		ID: req.TransactionalID, ProducerID: req.ProducerID, ProducerEpoch: req.ProducerEpoch, Implicit: req.Version >= 5,
	}
	if b.Txns.RejectAbandonedEnd(ctx, c, ended) != nil {
		return protocol.Reply{Close: true}
	}
	next, err := b.Txns.End(ctx, ended, req.Commit)
	return protocol.Reply{
		Body: &kmsg.EndTxnResponse{ErrorCode: fencingCode(err, req.Version >= 2), ProducerID: next.ID, ProducerEpoch: next.Epoch},
	}
}
