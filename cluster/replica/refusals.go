package replica

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// refusalMemory outlasts the requests that a client can have in flight behind a refused one.
	refusalMemory = time.Minute
	// maxRefusals bounds a partition's list. Past it, the list starts again.
	maxRefusals = 1000
)

// refusals remembers the first batches of producers that a log does not know yet, if they were
// refused for a passing reason. A log takes any sequence from such a producer. It would thus take
// the batch that was sent right behind the refused one, and then refuse that one's retry for good.
type refusals map[int64]refusal

type refusal struct {
	epoch    int16
	sequence int32
	at       time.Time
}

// overtakes reports whether a batch comes after one that has yet to be sent again.
func (r refusals) overtakes(b record.Batch, now time.Time) bool {
	first, ok := r[b.ProducerID()]
	return ok && first.epoch == b.ProducerEpoch() && first.sequence < b.BaseSequence() && now.Sub(first.at) < refusalMemory
}

// note records the outcome of a producer's batch.
func (r *refusals) note(b record.Batch, err error, now time.Time) {
	switch {
	case b.ProducerID() < 0 || r.overtakes(b, now) && err != nil:
	case !willBeRetried(err):
		delete(*r, b.ProducerID())
	default:
		if *r == nil || len(*r) >= maxRefusals {
			*r = refusals{}
		}
		(*r)[b.ProducerID()] = refusal{b.ProducerEpoch(), b.BaseSequence(), now}
	}
}

// willBeRetried counts a partition that is not yet in the transaction, since it can still be added.
func willBeRetried(err error) bool {
	code := kerr.TypedErrorForCode(errcode.Of(err))
	return code != nil && (code.Retriable || code == kerr.ConcurrentTransactions || code == kerr.TransactionAbortable)
}

// inSequence refuses a batch that would overtake the first of a producer unknown to the log.
func (p *Partition) inSequence(b record.Batch, now time.Time) error {
	if p.refusals.overtakes(b, now) {
		if _, known := p.log.Producer(b.ProducerID()); !known {
			return errcode.New(kerr.OutOfOrderSequenceNumber, "Producer %d has yet to send an earlier batch again.", b.ProducerID())
		}
	}
	return nil
}
