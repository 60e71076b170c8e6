package isr

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Position is what a fetch says of its sender's log.
type Position struct {
	// Offset is where the sender's log ends. LogStart is where it starts, if the sender is a follower.
	Offset, LogStart record.Offset
	// LeaderEpoch is the epoch that the sender believes current. LastEpoch is that of the batch before Offset in the
	// sender's log. Either may be [record.NoEpoch].
	LeaderEpoch, LastEpoch record.Epoch
}

// CheckLeaderEpoch returns the error for a request that names another leader epoch than the current one (KIP-320). A
// request with [record.NoEpoch] passes.
func CheckLeaderEpoch(named, current record.Epoch) error {
	switch {
	case named == record.NoEpoch || named == current:
		return nil
	case named < current:
		return kerr.FencedLeaderEpoch
	}
	return kerr.UnknownLeaderEpoch
}

// EpochHistory looks up the greatest leader epoch of a log that is not above the given one, and the offset at which that
// epoch ends. [log.Log.EndOffsetForEpoch] is one.
type EpochHistory func(record.Epoch) (record.Epoch, record.Offset)

// EndOfEpoch is a replica's answer to where an epoch ends in its log. Both results are -1 for an epoch that the replica
// has not heard of.
func EndOfEpoch(asked, current record.Epoch, leads bool, history EpochHistory) (record.Epoch, record.Offset) {
	if asked == record.NoEpoch || asked > current {
		return record.NoEpoch, UnknownOffset
	}
	epoch, end := history(asked)
	if leads && asked == current {
		return asked, end // A leader's own epoch exists before it has a batch.
	}
	return epoch, end
}

// LocalLog is what a fetch is compared with on the replica that serves it.
type LocalLog struct {
	Bounds log.Bounds
	// PartitionStart lies below Bounds.Start if the oldest records are only in tiered storage.
	PartitionStart record.Offset
	// Epoch and EpochEnd are what [EndOfEpoch] returns for the fetch's last epoch.
	Epoch    record.Epoch
	EpochEnd record.Offset
}

// CheckPosition compares the log of a fetch's sender with the local one. If it returns false and nil, the two are equal
// below the fetch offset: two logs that hold a batch of the same epoch at the same offset got that batch, and all before
// it, from the same leader (KIP-101). A sender that has diverged is told local.Epoch and local.EpochEnd (KIP-595).
func CheckPosition(at Position, isFollower bool, local LocalLog) (diverged bool, err error) {
	namesEpoch := at.LastEpoch != record.NoEpoch
	switch {
	case isFollower && max(at.Offset, local.PartitionStart) < local.Bounds.Start:
		return false, kerr.OffsetMovedToTieredStorage
	case at.Offset < local.PartitionStart, namesEpoch && local.Epoch == record.NoEpoch:
		return false, kerr.OffsetOutOfRange
	case namesEpoch && (local.Epoch < at.LastEpoch || local.EpochEnd < at.Offset):
		return true, nil
	case at.Offset > local.Bounds.End:
		return false, kerr.OffsetOutOfRange
	}
	return false, nil
}

// RecordFetch takes a follower's fetch, which has passed [CheckPosition], as proof of the follower's log end. It reports
// false, and changes nothing, if the fetch proves nothing.
func (l *Leader) RecordFetch(f *Follower, sentIn metadata.BrokerEpoch, at Position, now time.Time) (proved bool) {
	// A fetch that names no leader epoch may have been sent in any of them. A fetch from an earlier run of the broker says
	// nothing of what the broker holds now.
	if at.LeaderEpoch != l.Epoch || sentIn == metadata.NoBrokerEpoch || sentIn < f.brokerEpoch {
		return false
	}
	if !f.InSync && f.End != at.Offset {
		f.progressed = now
	}
	f.Start, f.End, f.brokerEpoch = at.LogStart, at.Offset, sentIn
	return true
}
