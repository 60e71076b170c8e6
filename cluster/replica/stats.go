package replica

import (
	"iter"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica/isr"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Stats is one replica at one moment.
type Stats struct {
	ID    metadata.PartitionID
	Topic string
	Leads bool
	// Offline is set while the log has failed. The offsets are then -1, and the size 0.
	Offline                           bool
	Start, End, HighWatermark, Stable record.Offset
	Size                              int64
	// Size counts only the bytes on disk. On a leader, Tiered counts those in the tier, and Backlog those that wait for
	// upload.
	Tiered, Backlog int64
	// Uncommitted is a lower bound on how long a leader has had the first record past its high watermark.
	Uncommitted time.Duration
	// Followers is empty unless the replica leads.
	Followers []FollowerStats
}

// FollowerStats is what a leader knows of another replica.
type FollowerStats struct {
	ID ids.Node
	// Start and End are as of its last fetch, or -1 if it has sent none to this leader.
	Start, End record.Offset
	// Lag is how many offsets the follower lacks. Until it has fetched, a follower in the ISR is taken to be at the
	// high watermark, and any other to have nothing.
	Lag    int64
	InSync bool
	// Awaited says that the high watermark waits for the follower: it lacks a record, and is in the ISR or proposed for
	// it. AwaitedFor is then a lower bound on the age of the oldest record that it lacks.
	Awaited    bool
	AwaitedFor time.Duration
}

// Stats describes this broker's replica of a partition, if it has one. It makes no system call.
func (m *Manager) Stats(id metadata.PartitionID) (Stats, bool) {
	if p := m.hosted(id); p != nil {
		return p.stats()
	}
	return Stats{}, false
}

// AllStats describes each replica in turn, in no order. No lock is held while the loop's body runs.
func (m *Manager) AllStats() iter.Seq[Stats] {
	return func(yield func(Stats) bool) {
		for _, p := range m.Partitions() {
			if s, ok := p.stats(); ok && !yield(s) {
				return
			}
		}
	}
}

func (p *Partition) stats() (Stats, bool) {
	if !p.lockUnlessStalled() {
		return Stats{}, false
	}
	defer p.mu.Unlock()
	s := Stats{ID: p.id, Topic: p.logID.Topic, Leads: p.lead != nil, Offline: p.log == nil}
	if s.Offline {
		s.Start, s.End, s.HighWatermark, s.Stable = isr.UnknownOffset, isr.UnknownOffset, isr.UnknownOffset, isr.UnknownOffset
		return s, p.state != nil
	}
	bounds := p.log.Bounds()
	s.Start, s.End, s.HighWatermark, s.Stable = p.tier.PartitionStart(bounds), bounds.End, bounds.HighWatermark, bounds.Stable
	s.Size = p.log.Size()
	s.Tiered, s.Backlog = p.forTier().Sizes()
	if s.Leads {
		now := time.Now()
		s.Uncommitted = p.lead.Age(bounds.HighWatermark, now)
		s.Followers = p.lead.followerStats(bounds, now)
	}
	return s, true
}

func (l *leadership) followerStats(bounds log.Bounds, now time.Time) []FollowerStats {
	all := make([]FollowerStats, len(l.Followers))
	for i, f := range l.Followers {
		has := max(f.End, bounds.Start)
		if f.InSync {
			has = f.FirstMissing(bounds)
		}
		s := FollowerStats{ID: f.ID, Start: f.Start, End: f.End, Lag: int64(bounds.End - has), InSync: f.InSync}
		if (f.InSync || f.Joining) && has < bounds.End {
			s.Awaited = true
			s.AwaitedFor = l.Age(has, now)
		}
		all[i] = s
	}
	return all
}
