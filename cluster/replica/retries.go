package replica

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// retryMemory is longer than a client can have requests in flight behind a rejected one.
	retryMemory = time.Minute
	// maxPendingRetries bounds a partition's map. When the map is full, it is emptied.
	maxPendingRetries = 1000
)

// pendingRetries remembers, by producer id, the batches that were rejected with a retriable error. A log accepts any
// sequence from a producer that it does not know yet. It would thus accept the batch that was sent right behind a
// rejected first one, and then reject that one's retry for good.
type pendingRetries map[int64]pendingRetry

type pendingRetry struct {
	epoch    int16
	sequence int32
	at       time.Time
}

// overtakes reports whether a batch comes after one that has yet to be sent again.
func (r pendingRetries) overtakes(b record.Batch, now time.Time) bool {
	first, ok := r[b.ProducerID()]
	return ok && first.epoch == b.ProducerEpoch() && first.sequence < b.BaseSequence() && now.Sub(first.at) < retryMemory
}

// note records the outcome of a producer's batch.
func (r *pendingRetries) note(b record.Batch, err error, now time.Time) {
	switch {
	case b.ProducerID() < 0 || r.overtakes(b, now) && err != nil:
	case !willBeRetried(err):
		delete(*r, b.ProducerID())
	default:
		if *r == nil || len(*r) >= maxPendingRetries {
			*r = pendingRetries{}
		}
		(*r)[b.ProducerID()] = pendingRetry{b.ProducerEpoch(), b.BaseSequence(), now}
	}
}

// willBeRetried reports whether a client sends a batch again after an error. That includes a partition which is not yet
// in the transaction, since it can still be added.
func willBeRetried(err error) bool {
	code := kerr.TypedErrorForCode(errcode.Of(err))
	return code != nil && (code.Retriable || code == kerr.ConcurrentTransactions || code == kerr.TransactionAbortable)
}

// checkRetryOrder rejects a batch that would overtake the first batch of a producer which the log does not know.
func (p *Partition) checkRetryOrder(b record.Batch, now time.Time) error {
	if p.retries.overtakes(b, now) {
		if _, known := p.log.Producer(b.ProducerID()); !known {
			return errcode.New(kerr.OutOfOrderSequenceNumber, "Producer %d has yet to send an earlier batch again.", b.ProducerID())
		}
	}
	return nil
}
