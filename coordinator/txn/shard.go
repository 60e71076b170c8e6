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
	// maxShardBytes bounds the memory of a shard's transactional ids, each counted at its length
	// and idOverhead. That is about 100,000 of them. Past it, a new id gets POLICY_VIOLATION.
	maxShardBytes, idOverhead = 32 << 20, 256
	// maxRecordBytes keeps the record of an open transaction, and so that of its decision, well
	// within the usual message.max.bytes. It has room for 60,000 partitions, or 1,000 topics with the
	// longest names. Past it, another partition gets POLICY_VIOLATION.
	maxRecordBytes = 256 << 10
	// tombstonesPerBatch fit the usual message.max.bytes even with the longest ids.
	tombstonesPerBatch = 16
	// abortRetry is the pause before another try at aborting a transaction that has timed out.
	abortRetry = 250 * time.Millisecond
)

// shard is the machine of one partition of __transaction_state.
type shard struct {
	c     *Coordinator
	byID  map[string]*transaction
	bytes int
	// sweeping says that a timer is set to look for expired ids.
	sweeping bool
}

// transaction is a transactional id. Only replay changes its Status.
type transaction struct {
	Status
	id string
	// offset is that of the record that holds the status.
	offset record.Offset
	start  producerStart
	// decidedAt is the time of the last decision that this shard has replayed, in Unix milliseconds.
	decidedAt int64
	// timer aborts it while it is ongoing, and turns parked additions away while it is ending.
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
		s.enter(e, t)
	}
}

// write appends a transactional id's next status, and starts what a change of state calls for.
func (s *shard) write(e *coordinator.Event, id string, next Status) error {
	if next.ending() && len(next.Partitions) == 0 {
		next = next.completed() // there is nobody to tell
	}
	next.updated = e.Now.UnixMilli()
	t := s.byID[id]
	if t != nil && next.ending() && next.version < BumpingVersion {
		next.updated = max(next.updated, t.decidedAt+1) // partitions tell these markers apart by nothing else
	}
	record := next.encode(id)
	switch {
	case t == nil && s.bytes+len(id)+idOverhead > maxShardBytes:
		return errcode.New(kerr.PolicyViolation, "The coordinator holds too many transactional ids. Reuse them, or lower transactional.id.expiration.ms.")
	case t == nil && s.c.Config.Limits.Heap.Refuses(config.NewState):
		return errcode.New(kerr.CoordinatorLoadInProgress, "The coordinator is short of memory. Reuse transactional ids, or raise its limit.")
	case next.ongoing() && len(record.Value) > maxRecordBytes:
		return errcode.New(kerr.PolicyViolation, "The transaction has too many partitions. Split it into several.")
	}
	changed := t == nil || t.State != next.State
	switch err := e.Append(record); {
	case errors.Is(err, kerr.MessageTooLarge): // which a producer would take to mean its own batch
		return errcode.New(kerr.UnknownServerError, "The transaction's record is larger than max.message.bytes of %s.", s.c.Topic.Name)
	case err != nil:
		return err
	case changed:
		s.enter(e, s.byID[id])
	}
	return nil
}

// enter starts the work of a transaction's state, be that just written or just loaded.
func (s *shard) enter(e *coordinator.Event, t *transaction) {
	s.sweepLater(e)
	t.timer.Stop()
	t.timer = nil
	switch {
	case t.ongoing():
		s.abortAfter(e, t, time.UnixMilli(t.Started).Add(t.Timeout).Sub(e.Now))
	case t.ending():
		s.carryOut(e, t)
	default:
		s.resume(e, t)
	}
}

func (s *shard) abortAfter(e *coordinator.Event, t *transaction, d time.Duration) {
	t.timer = e.After(d, func(e *coordinator.Event) { s.timeOut(e, t, noID) })
}

// timeOut aborts a transaction in a new epoch, so that its producer cannot commit a part of it.
func (s *shard) timeOut(e *coordinator.Event, t *transaction, unused int64) {
	next, err := t.decided(false).bumped(unused)
	if err != nil {
		timer := t.timer // any change of state replaces it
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

func (s *shard) sweepLater(e *coordinator.Event) {
	if !s.sweeping && len(s.byID) > 0 {
		s.sweeping = true
		e.After(s.c.Config.Transactions.ExpirationCheckInterval, s.sweep)
	}
}

// sweep forgets the ids that have long had no transaction.
func (s *shard) sweep(e *coordinator.Event) {
	cutoff := e.Now.Add(-s.c.Config.Transactions.IDExpiration).UnixMilli()
	var tombstones []coordinator.Record
	for id, t := range s.byID {
		if !t.ongoing() && !t.ending() && t.updated <= cutoff {
			tombstones = append(tombstones, coordinator.Record{Key: encodeKey(id)})
		}
	}
	for batch := range slices.Chunk(tombstones, tombstonesPerBatch) {
		if e.Append(batch...) != nil {
			break // the next sweep finds them again
		}
	}
	s.sweeping = false
	s.sweepLater(e)
}
