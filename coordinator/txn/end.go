package txn

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/coordinator"
)

// End commits or aborts a transaction. It returns once the decision is committed, which is before
// the markers are written, with the producer that may begin the next transaction. That has a new
// epoch if the transaction is an implicit one.
func (c *Coordinator) End(ctx context.Context, txn replica.Transaction, commit bool) (Producer, error) {
	if commit {
		c.awaitRelease(ctx)
	}
	return c.assign(ctx, txn.ID, func(s *shard, e *coordinator.Event, unused int64) (Producer, error) {
		mustAbort, err := s.restore(e, txn)
		if mustAbort && commit {
			err = abortRequired(txn)
		} else if mustAbort {
			err = s.abortWiped(e, txn)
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

// mayEnd judges a request to end the transaction. A repeat asks for what has been done already.
func (st Status) mayEnd(p Producer, commit, implicit bool) (repeat bool, err error) {
	if implicit && st.ending() && p == st.next() {
		// It means the next transaction, whose first write may have been turned away. Kafka answers
		// PRODUCER_FENCED, which would stop a producer that has done nothing wrong.
		return false, kerr.ConcurrentTransactions
	}
	used := st.State != kmsg.TransactionStateEmpty
	repeat = implicit && used && st.succeeds(p)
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
	case st.ending(): // in the epoch that is kept for markers, which no producer was given
		return false, kerr.ProducerFenced
	case implicit && !commit:
		return false, nil // the producer cannot know whether a write of its has begun a transaction
	}
	return false, kerr.InvalidTxnState
}
