package tier

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/log/remote"
	"github.com/kserve-broker/kserve/protocol/record"
)

// lack is what the log of a new leader lacks of what the tier knows. Only a log that has lost committed records or a file
// lacks anything. The lack is worked out from the log itself, so a crash does not hide it.
type lack int8

const (
	lacksNothing lack = iota
	// lacksRecords is for a log that does not continue the tier. It starts again at the tier's end, with the producer
	// state from there, so that no offset is given out twice and no retry is stored twice.
	lacksRecords
	// lacksOrigin is for a log that has lost the producer state of the segments which it has left to the tier.
	lacksOrigin
	// lacksMarkers is for a log with an open transaction that began in the tier. Only what lies below the last stable
	// offset is uploaded, so that transaction has ended, and the tier says how.
	lacksMarkers
)

// AwaitsStore reports whether the replica has been made the leader, but cannot serve before a task has read from the store.
func (s *State) AwaitsStore() bool { return s != nil && s.lacks != lacksNothing }

// PrepareLeader compares the log of a new leader with the tier. If the log needs something from the store,
// [State.AwaitsStore] then reports true, and the next task fetches it.
func (s *State) PrepareLeader(l *log.Log) error {
	if s == nil {
		return nil
	}
	s.lacks = lacksNothing
	switch {
	case s.Len() == 0 && l.Bounds().End < s.End:
		return l.Reset(s.End)
	case s.Len() == 0:
	case !l.Continues(s.End, s.Last().LastEpoch().Epoch) || s.wasEmptiedWithin(l):
		s.lacks = lacksRecords
		return nil
	case s.hasLostOrigin(l):
		s.lacks = lacksOrigin
	case len(openBelow(l.Producers(), s.End)) > 0:
		s.lacks = lacksMarkers
	}
	l.SetHighWatermark(s.End)
	return nil
}

// openBelow keeps the producers whose open transaction began below an offset.
func openBelow(producers []log.Producer, end record.Offset) []log.Producer {
	return slices.DeleteFunc(producers, func(p log.Producer) bool { return !p.Open || p.TransactionStart >= end })
}

// restoreLeader fetches what the log of a new leader lacks. If the log then lacks something else, another task follows at once.
func (t *task) restoreLeader(ctx context.Context) error {
	last := t.Last()
	stillLacks := func(r Replica) bool {
		return r.Log == t.log && r.Tier.AwaitsStore() && r.Tier.lacks == t.lacks && r.Tier.Last().Key == last.Key
	}
	if t.lacks == lacksOrigin {
		if err := t.restoreOrigin(ctx); err != nil {
			return err
		}
		return t.p.Rebuild(stillLacks, func(Replica) error { return nil })
	}
	if t.lacks == lacksRecords {
		producers, err := remote.Producers(ctx, t.m.Store, t.stored, t.Tier, last.End)
		if err != nil {
			return fmt.Errorf("fetching the producer state, without which the partition does not serve: %w", err)
		}
		return t.p.Rebuild(stillLacks, func(r Replica) error {
			t.m.Logger.Warn("the new leader's log does not go on from the tier; starting it again there",
				"partition", t.name.String(), "log_end", r.Log.Bounds().End, "tier_end", last.End)
			return r.Log.Restore(last.End, last.LastEpoch(), producers)
		})
	}
	aborted, err := remote.Aborted(ctx, t.m.Store, t.stored, last)
	if err != nil {
		return fmt.Errorf("fetching the outcomes of transactions, without which the partition does not serve: %w", err)
	}
	return t.p.Rebuild(stillLacks, func(r Replica) error { return t.appendLostMarkers(r, aborted) })
}

// appendLostMarkers ends the transactions that began in the tier and are still open in the log, given those of them that
// were aborted. A marker keeps the epochs that the log knows, so it fences neither the producer nor its coordinator.
func (t *task) appendLostMarkers(r Replica, aborted []log.AbortedTxn) error {
	for _, p := range openBelow(r.Log.Producers(), r.Tier.End) {
		commit := !slices.ContainsFunc(aborted, func(a log.AbortedTxn) bool { return a.ProducerID == p.ID })
		marker := record.Marker{ProducerID: p.ID, ProducerEpoch: p.Epoch, Commit: commit, CoordinatorEpoch: p.CoordinatorEpoch}
		batch := record.BuildMarker(marker, time.Now().UnixMilli())
		if r.Config.LogAppendTime {
			batch.SetLogAppendTime()
		}
		if _, err := r.Log.AppendAsLeader(batch, r.Committed.LeaderEpoch); err != nil {
			return err
		}
		t.m.Logger.Warn("a transaction's marker was lost; it is written again as the tier has it",
			"partition", t.name.String(), "producer", p.ID, "committed", commit)
	}
	return nil
}

// restoreFollower starts a follower's log again at the tier's end, with the producer state from there.
func (t *task) restoreFollower(ctx context.Context) error {
	last := t.Last()
	producers, err := remote.Producers(ctx, t.m.Store, t.stored, t.Tier, last.End)
	if err != nil {
		return fmt.Errorf("fetching the producer state: %w", err)
	}
	stillBehind := func(r Replica) bool {
		return r.Log == t.log && r.Tier.MustRestore(r.Log, r.Committed, t.m.Config.ID) &&
			r.Tier.Has(last.Key) && r.Log.Bounds().End <= last.End
	}
	return t.p.Rebuild(stillBehind, func(r Replica) error {
		if err := r.Log.Restore(last.End, last.LastEpoch(), producers); err != nil {
			return err
		}
		r.Tier.MovedIn = record.NoEpoch
		t.m.Logger.Info("a follower starts again where the tier ends", "partition", t.name.String(), "offset", last.End)
		return nil
	})
}

// restoreOrigin gives the log the producer state of the segments that it has left to the tier.
func (t *task) restoreOrigin(ctx context.Context) error {
	base, _ := t.log.LacksOrigin()
	if base <= t.Start || base > t.End {
		return nil // The log has changed since the task began.
	}
	producers, err := remote.Producers(ctx, t.m.Store, t.stored, t.Tier, base)
	if err != nil {
		return fmt.Errorf("fetching the producer state that the log has lost: %w", err)
	}
	t.m.Logger.Warn("a log has lost its producer state, and takes it from the tier", "partition", t.name.String(), "offset", base)
	return t.log.RestoreOrigin(base, t.At(t.Find(base-1)).EpochStartAt(base-1), producers)
}

// withRemedy adds what to do to an error which says that an object is gone. Waiting does not bring the object back.
func withRemedy(err error) error {
	if !remote.IsLost(err) {
		return err
	}
	return fmt.Errorf("%w: check remote.log.storage.url, or put the object back. To give up the topic's whole tier instead, "+
		"set remote.storage.enable=false and remote.log.delete.on.disable=true", err)
}
