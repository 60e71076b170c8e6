package txn

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// maxShardBytes bounds the memory of a shard's transactional ids, each counted as its length
	// plus idOverhead. That allows about 100,000 ids. Beyond it, a new id gets POLICY_VIOLATION.
	maxShardBytes, idOverhead = 32 << 20, 256
	// maxRecordBytes keeps the record of an open transaction, and so that of its decision, well
	// within the usual message.max.bytes. It has room for 60,000 partitions, or 1,000 topics with the
	// longest names. Past it, another partition gets POLICY_VIOLATION.
	maxRecordBytes = 256 << 10
	// tombstonesPerBatch keeps a batch within the usual message.max.bytes, even with the longest ids.
	tombstonesPerBatch = 16
	// abortRetry is the pause before another try at aborting a transaction that has timed out.
	abortRetry = 250 * time.Millisecond
)

// shard is the state machine of one partition of __transaction_state.
type shard struct {
	c     *Coordinator
	byID  map[string]*transaction
	bytes int
	// expiryScheduled says that a timer is set to look for expired ids.
	expiryScheduled bool
}

// transaction is the state of a transactional id. Only Replay changes its Status.
type transaction struct {
	Status
	id string
	// offset is the offset of the record that holds the status.
	offset record.Offset
	start  producerStart
	// decidedAt is the time of the last decision that this shard has replayed, in Unix milliseconds.
	decidedAt int64
	// timer aborts an ongoing transaction at its timeout. While the transaction is ending, it refuses the parked
	// additions.
	timer  *coordinator.Timer
	parked []parkedAddition
}

// Replay implements [coordinator.Machine].
func (s *shard) Replay(entry coordinator.Entry) (err error) {
	var key kmsg.TxnMetadataKey
	if err := key.ReadFrom(entry.Key); err != nil {
		return err
	}
	id := key.TransactionalID
	t := s.byID[id]
	if t == nil {
		t = &transaction{id: id}
		s.byID[id] = t
		s.bytes += len(id) + idOverhead
	}
	if entry.Value == nil {
		delete(s.byID, id)
		s.bytes -= len(id) + idOverhead
		return nil
	}
	t.offset = entry.Offset
	t.Status, err = decodeStatus(entry.Value)
	if t.ending() {
		t.decidedAt = t.updated
	}
	return err
}

// ReplayMarker implements [coordinator.Machine]. No transaction writes to this topic.
func (*shard) ReplayMarker(int64, bool) {}

// TopicsChanged implements [coordinator.Machine]. A deleted topic is noticed when its marker is due.
func (*shard) TopicsChanged(*coordinator.Event) {}

// Loaded implements [coordinator.Machine].
func (s *shard) Loaded(e *coordinator.Event) {
	for _, t := range s.byID {
		s.enterState(e, t)
	}
}

// write appends the next status of a transactional id. If the state changes, write starts the work of the new state.
func (s *shard) write(e *coordinator.Event, id string, next Status) error {
	if next.ending() && len(next.Partitions) == 0 {
		next = next.completed() // no partition needs a marker
	}
	next.updated = e.Now.UnixMilli()
	t := s.byID[id]
	if t != nil && next.ending() && next.version < BumpingVersion {
		// In the older flow, the time of the decision is all that tells one transaction's markers from the next one's,
		// so it must increase.
		next.updated = max(next.updated, t.decidedAt+1)
	}
	record := next.encode(id)
	switch {
	case t == nil && s.bytes+len(id)+idOverhead > maxShardBytes:
		return errcode.New(kerr.PolicyViolation,
			"The coordinator holds too many transactional ids. Reuse them, or lower transactional.id.expiration.ms.")
	case t == nil && s.c.Config.Limits.Heap.Refuses(config.NewState):
		return errcode.New(kerr.CoordinatorLoadInProgress,
			"The coordinator is short of memory. Reuse transactional ids, or raise its limit.")
	case next.ongoing() && len(record.Value) > maxRecordBytes:
		return errcode.New(kerr.PolicyViolation, "The transaction has too many partitions. Split it into several.")
	}
	changed := t == nil || t.State != next.State
	err := e.Append(record)
	switch {
	case errors.Is(err, kerr.MessageTooLarge): // a producer would think that its own batch is too large
		return errcode.New(kerr.UnknownServerError, "The transaction's record is larger than max.message.bytes of %s.", s.c.Topic.Name)
	case err != nil:
		return err
	case changed:
		s.enterState(e, s.byID[id])
	}
	return nil
}

// enterState starts the work of a transaction's state, after that state has been written or loaded.
func (s *shard) enterState(e *coordinator.Event, t *transaction) {
	s.scheduleExpiry(e)
	t.timer.Stop()
	t.timer = nil
	switch {
	case t.ongoing():
		s.abortAfter(e, t, time.UnixMilli(t.Started).Add(t.Timeout).Sub(e.Now))
	case t.ending():
		s.sendMarkers(e, t)
	default:
		s.resume(e, t)
	}
}

func (s *shard) abortAfter(e *coordinator.Event, t *transaction, d time.Duration) {
	t.timer = e.After(d, func(e *coordinator.Event) { s.timeOut(e, t, noID) })
}

// timeOut aborts a transaction in a new epoch, so that its producer cannot continue and commit only a part of it.
func (s *shard) timeOut(e *coordinator.Event, t *transaction, unused int64) {
	next, err := t.decided(false).bumped(unused)
	if err != nil {
		// The epochs have run out, so a new producer id is fetched outside the event. If the timer is another one by
		// then, the state has changed and the abort is no longer due.
		timer := t.timer
		e.Then(func(ctx context.Context, h coordinator.Handle) {
			unused, err := s.c.UnusedID(ctx)
			h.Run(func(e *coordinator.Event) {
				switch {
				case t.timer != timer:
				case err != nil:
					s.abortAfter(e, t, abortRetry)
				default:
					s.timeOut(e, t, unused)
				}
			})
		})
		return
	}
	if s.write(e, t.id, next) != nil {
		s.abortAfter(e, t, abortRetry)
		return
	}
	s.c.Logger.Info("a transaction has timed out and is aborted", "transactional_id", t.id, "timeout", t.Timeout)
}

func (s *shard) scheduleExpiry(e *coordinator.Event) {
	if !s.expiryScheduled && len(s.byID) > 0 {
		s.expiryScheduled = true
		e.After(s.c.Config.Transactions.ExpirationCheckInterval, s.expireIDs)
	}
}

// expireIDs deletes the ids that have had no transaction for transactional.id.expiration.ms.
func (s *shard) expireIDs(e *coordinator.Event) {
	cutoff := e.Now.Add(-s.c.Config.Transactions.IDExpiration).UnixMilli()
	var tombstones []coordinator.Record
	for id, t := range s.byID {
		if !t.ongoing() && !t.ending() && t.updated <= cutoff {
			tombstones = append(tombstones, coordinator.Record{Key: encodeKey(id)})
		}
	}
	for batch := range slices.Chunk(tombstones, tombstonesPerBatch) {
		if e.Append(batch...) != nil {
			break // the next check finds them again
		}
	}
	s.expiryScheduled = false
	s.scheduleExpiry(e)
}
