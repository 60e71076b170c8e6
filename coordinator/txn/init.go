package txn

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/coordinator"
)

// Init gives the producer of a transactional id a new epoch, which fences all earlier epochs. A producer that is
// starting passes [NoProducer] as was. A producer that is recovering from an error passes its id and epoch, and succeeds
// only if no other producer has started since (KIP-360).
//
// If a transaction is open, Init aborts it, and fails with CONCURRENT_TRANSACTIONS until the abort is complete.
func (c *Coordinator) Init(ctx context.Context, id string, was Producer, timeout time.Duration) (Producer, error) {
	if id != "" && (timeout <= 0 || timeout > c.Config.Transactions.MaxTimeout) {
		return NoProducer, kerr.InvalidTransactionTimeout
	}
	p, err := c.runProducerEvent(ctx, id, func(s *shard, e *coordinator.Event, unused int64) (Producer, error) {
		// If a reset has removed the producer's open transaction, the producer gets a new id below, so no abort is
		// needed.
		_, err := s.restore(e, replica.Transaction{ID: id, ProducerID: was.ID, ProducerEpoch: was.Epoch})
		if err != nil {
			return NoProducer, err
		}
		var known *Status
		if t := s.byID[id]; t != nil {
			known = &t.Status
		}
		next, err := initialized(known, was, timeout, unused)
		if err == nil {
			err = s.write(e, id, next)
		}
		if err == nil && was == NoProducer {
			t := s.byID[id]
			t.start = producerStart{e.Now, t.offset}
		}
		if err == nil && next.ending() {
			err = kerr.ConcurrentTransactions
		}
		return next.Producer, err
	})
	if err == nil {
		// If a power loss took this record, the next producer would be given the same epoch. A partition
		// could then mistake the next producer's first batches for retries of this producer's, and drop them.
		err = c.SyncIfAlone(ctx, c.ShardOf(id))
	}
	if err != nil {
		return NoProducer, err
	}
	return p, nil
}

// initialized returns the status that follows an Init. The current status st is nil if the transactional id is unknown.
// It fails with errNeedsID if a new producer id is needed and unused is noID.
func initialized(st *Status, was Producer, timeout time.Duration, unused int64) (next Status, err error) {
	next = Status{State: kmsg.TransactionStateEmpty, Timeout: timeout, Started: -1, previousID: noID, nextID: noID}
	switch {
	case st == nil:
		next.Producer = Producer{unused, 0}
	case was != NoProducer && was != st.next() && !st.bumpedFrom(was):
		return next, kerr.ProducerFenced
	case st.ending():
		return next, kerr.ConcurrentTransactions
	case st.ongoing():
		next, err = st.decided(false).bumped(unused)
		if was == NoProducer {
			next.previousID = noID
		}
		return next, err
	case st.bumpedFrom(was): // a retry, or the coordinator has bumped the epoch in an abort
		next.Producer, next.previousID = st.Producer, st.previousID
	case st.Epoch >= lastEpoch:
		next.Producer, next.previousID = Producer{unused, 0}, was.ID
	default:
		next.Producer, next.previousID = Producer{st.ID, st.Epoch + 1}, was.ID
	}
	if next.ID == noID {
		err = errNeedsID
	}
	return next, err
}
