package txn

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/coordinator"
)

// End commits or aborts a transaction. It returns once the decision is committed, without waiting for the markers. The
// result is the producer that may begin the next transaction, which has a new epoch in the newer flow.
func (c *Coordinator) End(ctx context.Context, txn replica.Transaction, commit bool) (Producer, error) {
	if commit {
		c.awaitRelease(ctx)
	}
	return c.runProducerEvent(ctx, txn.ID, func(s *shard, e *coordinator.Event, unused int64) (Producer, error) {
		mustAbort, err := s.restore(e, txn)
		if mustAbort && commit {
			err = abortRequired(txn)
		} else if mustAbort {
			err = s.abortRemoved(e, txn)
		}
		if err != nil {
			return NoProducer, err
		}
		t := s.byID[txn.ID]
		if t == nil {
			return NoProducer, kerr.InvalidProducerIDMapping
		}
		repeat, err := t.mayEnd(Producer{txn.ProducerID, txn.ProducerEpoch}, commit, txn.Implicit)
		if repeat || err != nil {
			return t.Producer, err
		}
		next := t.decided(commit)
		if !t.ongoing() {
			next.Started = e.Now.UnixMilli()
		}
		if txn.Implicit {
			next, err = next.bumped(unused)
			if err != nil {
				return NoProducer, err
			}
		}
		return next.next(), s.write(e, txn.ID, next)
	})
}

// mayEnd checks a request from p to end the transaction. Implicit says that the request is of the newer flow. The result
// repeat is true if the request is a retry of one that has been carried out, so that it succeeds without a record.
func (st Status) mayEnd(p Producer, commit, implicit bool) (repeat bool, err error) {
	if implicit && st.ending() && p == st.next() {
		// The request is for the next transaction, whose first write may have been refused. Kafka answers
		// PRODUCER_FENCED, which would stop a producer that has done nothing wrong.
		return false, kerr.ConcurrentTransactions
	}
	used := st.State != kmsg.TransactionStateEmpty
	repeat = implicit && used && st.bumpedFrom(p)
	if !repeat {
		if err := st.expect(p); err != nil {
			return false, err
		}
		repeat = !implicit && used && !st.ongoing()
	}
	switch {
	case repeat && commit != st.commits():
		return false, kerr.InvalidTxnState
	case repeat && st.ending():
		return false, kerr.ConcurrentTransactions
	case repeat, st.ongoing():
		return repeat, nil
	case st.ending():
		// The request has the epoch that is reserved for the last markers. No producer was given that epoch.
		return false, kerr.ProducerFenced
	case implicit && !commit:
		// Aborting nothing is allowed, because the producer cannot know whether a failed write has begun a transaction.
		return false, nil
	}
	return false, kerr.InvalidTxnState
}
