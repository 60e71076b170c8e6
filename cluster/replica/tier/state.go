package tier

import (
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// State is what a replica of a tiered topic knows of its tier. The partition's mutex guards it. A replica that is not
// tiered has a nil State, which the exported methods accept unless they say otherwise.
//
// A tiered partition consists of the tier's segments followed by the log. The log's own start is then only where this
// replica's disk begins. [State.PartitionStart] is where the partition does.
type State struct {
	// Tier is what the controller has committed.
	metadata.Tier
	// MovedIn is the leader epoch in which the leader answered this follower's last fetch with
	// OFFSET_MOVED_TO_TIERED_STORAGE, or else NoEpoch.
	MovedIn record.Epoch
	// lacks is what the replica must fetch from the store before it takes up the leadership that it was given.
	lacks lack
	// since is the index of a metadata entry at which the partition existed. It never changes.
	since uint64
	// sealed is where the sealed segments ended when NoteSealed last reported one.
	sealed record.Offset
	// leader is set by the first task in a leader epoch in which the replica leads.
	leader *leaderState
	// lastErr is why the last task failed, or nil.
	lastErr error
}

// leaderState is what a leader's tasks remember during one leader epoch. They run one at a time, so it needs no lock.
type leaderState struct {
	epoch record.Epoch
	// uploaded is the end of the last upload that the controller has accepted. The image may not have it yet.
	uploaded record.Offset
	// rolled is when a segment was last closed early.
	rolled time.Time
}

// NewState returns the state of a replica that an image is the first to show as tiered. [Manager.Update] fills it in.
func NewState(image *metadata.Image) *State {
	return &State{since: image.Index, MovedIn: record.NoEpoch}
}

// PartitionStart returns the log start offset that clients see, given the bounds of the replica's log.
//
// If the log starts past the tier's end, retention deleted what lay between them before the topic was tiered. All that is
// older has then expired too.
func (s *State) PartitionStart(local log.Bounds) record.Offset {
	if s != nil && local.Start <= s.End {
		return s.Start
	}
	return local.Start
}

// MustRestore reports whether the replica is a follower that has to start its log again at the tier's end before it can fetch.
func (s *State) MustRestore(l *log.Log, committed *metadata.Partition, self ids.Node) bool {
	if s == nil || s.Len() == 0 || l == nil || committed.Leader == ids.NoNode || committed.Leader == self {
		return false
	}
	return s.MovedIn == committed.LeaderEpoch && l.Bounds().End < s.End || s.wasEmptiedWithin(l)
}

// NoteSealed reports whether the high watermark has sealed another segment, which may be due for upload. The State
// must not be nil.
func (s *State) NoteSealed(l *log.Log) bool {
	before := s.sealed
	s.sealed = max(before, l.Sealed())
	return s.sealed > before
}

// wasEmptiedWithin reports whether the log was emptied at an offset within the tier. The tier then knows the epochs and
// producers before that offset, and the log does not.
func (s *State) wasEmptiedWithin(l *log.Log) bool {
	b := l.Bounds()
	return b.Start == b.End && s.Start < b.End && b.End <= s.End && l.LastEpoch() == record.NoEpoch
}

// hasLostOrigin reports whether the log has lost the producer state of its deleted segments, and the tier has that state.
func (s *State) hasLostOrigin(l *log.Log) bool {
	base, lacks := l.LacksOrigin()
	return lacks && s.Start < base && base <= s.End
}
