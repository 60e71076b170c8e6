package handlers

import (
	"bytes"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
	"github.com/kserve-broker/kserve/security/acl"
)

// implicitProduce is the Produce version from which a write adds its partition to the transaction.
const implicitProduce = 12

// verificationGuards let a transactional request's batches be appended. If the coordinator was asked, every replica that
// the request names has an entry.
type verificationGuards map[*replica.Partition]replica.VerificationGuard

// checkTransactional refuses a request that has a transactional batch, unless it names a
// transactional id that the caller may write under.
func checkTransactional(rights acl.Rights, req *kmsg.ProduceRequest) error {
	for _, t := range req.Topics {
		for _, data := range t.Partitions {
			switch {
			case !isTransactional(data.Records):
			case req.TransactionID == nil:
				return errcode.New(kerr.TransactionalIDAuthorizationFailed,
					"A batch is transactional, but the request has no transactional id.")
			default:
				return authorizeTransaction(rights, kmsg.ACLOperationWrite, *req.TransactionID)
			}
		}
	}
	return nil
}

// verifyTransaction asks the coordinator about a transaction's first write to each partition (KIP-890). That is the
// only wait which holds up a connection's later produces, since they must not overtake this one.
func (b *Broker) verifyTransaction(
	ctx context.Context, c *protocol.Call, rights acl.Rights, image *metadata.Image, req *kmsg.ProduceRequest,
) (verificationGuards, error) {
	txn := replica.Transaction{ID: *req.TransactionID, Implicit: req.Version >= implicitProduce, Silence: silenceOf(c)}
	var named, first []*replica.Partition
	identified := false
	for i := range req.Topics {
		t, _ := produceTopic(rights, image, req, &req.Topics[i])
		for _, data := range req.Topics[i].Partitions {
			p, err := b.replica(t, data.Partition)
			if err != nil {
				continue
			}
			named = append(named, p)
			header := record.Batch(data.Records)
			if metadata.IsInternal(t.Name) || !isTransactional(header) || checkBatch(t, data, req.Version) != nil {
				continue
			}
			if identified && (txn.ProducerID != header.ProducerID() || txn.ProducerEpoch != header.ProducerEpoch()) {
				return nil, errcode.New(kerr.InvalidProducerIDMapping,
					"The transactional batches of one request must have one producer id and epoch.")
			}
			txn.ProducerID, txn.ProducerEpoch, identified = header.ProducerID(), header.ProducerEpoch(), true
			if p.NeedsGuard(txn) {
				first = append(first, p)
			}
		}
	}
	if len(first) == 0 {
		return nil, nil
	}
	// No budget covers the copies, so under a memory limit the request keeps its frame, and other producers may have to wait.
	if b.Config.Limits.Memory == 0 {
		for _, t := range req.Topics {
			for i := range t.Partitions {
				t.Partitions[i].Records = bytes.Clone(t.Partitions[i].Records) // they must outlive the frame
			}
		}
		c.Release()
	}
	guards := make(verificationGuards, len(named))
	for _, p := range named {
		guards[p] = replica.VerificationGuard{}
	}
	// The write must take effect even if the client has left. The verification has a timeout of its own.
	for i, guard := range b.Replicas.Admit(context.WithoutCancel(ctx), txn, first) {
		if errors.Is(guard.Err(), replica.ErrMaybeGivenUp) {
			return nil, replica.ErrMaybeGivenUp
		}
		guards[first[i]] = guard
	}
	return guards, nil
}

// silenceOf returns the silence in which a transaction's write may have been held up. It matters only for KafkaJS, which
// names no software: other clients take a new epoch, or wait for the answer, before they abort.
func silenceOf(c *protocol.Call) protocol.Silence {
	if c.Software != "" {
		return protocol.Silence{}
	}
	return c.Silence()
}

// verificationError is an error of the transaction rather than of the batch. It says nothing about the log.
type verificationError struct{ error }

func (u verificationError) Unwrap() error { return u.error }

// forProducer turns the error of a transactional batch into one that a producer of that version knows.
func forProducer(err error, batch record.Batch, version int16) error {
	if err == nil || !isTransactional(batch) {
		return err
	}
	switch code := errcode.Of(err); {
	case code == kerr.ProducerFenced.Code:
		return verificationError{kerr.InvalidProducerEpoch}
	case code == kerr.TransactionAbortable.Code && version < 11:
		return verificationError{errcode.New(kerr.InvalidTxnState, "The partition was not added to the transaction.")}
	case code == kerr.ConcurrentTransactions.Code && version < implicitProduce,
		code == kerr.CoordinatorNotAvailable.Code, code == kerr.CoordinatorLoadInProgress.Code, code == kerr.NotCoordinator.Code:
		// Old clients take a coordinator's error in Produce for fatal, and retry on this one.
		return verificationError{errcode.New(kerr.NotEnoughReplicas, "The transaction cannot be verified now: %v", err)}
	case code == kerr.InvalidProducerEpoch.Code, code == kerr.InvalidProducerIDMapping.Code, code == kerr.TransactionAbortable.Code,
		code == kerr.ConcurrentTransactions.Code, code == kerr.InvalidRequest.Code, code == kerr.PolicyViolation.Code:
		return verificationError{err}
	}
	return err
}

// isTransactional reads the header of a batch that has not been checked yet. It may be a message set, which has no such flag.
func isTransactional(b record.Batch) bool {
	return len(b) >= record.HeaderSize && b.Magic() == 2 && b.Transactional()
}
