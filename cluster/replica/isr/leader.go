package isr

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// UnknownOffset stands for an offset that is not known, such as the log end of a follower that has not fetched yet.
const UnknownOffset record.Offset = -1

// Leader is what a leader knows in one leader epoch. Each epoch starts with a new Leader, because the followers may have
// truncated their logs in between.
type Leader struct {
	self  ids.Node
	Epoch record.Epoch
	began time.Time
	// epochStart is the log end at which the epoch began. An earlier leader may have committed anything below it,
	// whatever this leader's high watermark says.
	epochStart record.Offset
	// HighWatermark stops moving when the epoch ends, so it still tells a waiting producer what this epoch committed.
	HighWatermark record.Offset
	// partitionEpoch belongs to the committed ISR. acceptedIn is the partition epoch in which the controller last
	// accepted a proposal.
	partitionEpoch, acceptedIn int32
	// Followers holds the other assigned replicas, in sync or not.
	Followers []Follower
	appends   appendTimes
	// UnderMinISR says that the committed ISR has fewer than min.insync.replicas members. Writes with acks=-1 are then refused.
	UnderMinISR bool
	// Resigned is set by the caller when the replica stops leading in this epoch.
	Resigned bool
}

// Follower is what the leader knows of another replica.
type Follower struct {
	ID ids.Node
	// InSync says that the follower is in the committed ISR.
	InSync bool
	// Joining is set from the moment that the follower may be proposed for the ISR until the partition epoch changes.
	// Until then any proposal, even one that seemed to fail, may yet be committed.
	Joining bool
	// copiesFromStart says that the follower has fetched with an empty log in this epoch. Only format 1 needs to know.
	copiesFromStart bool
	// Start and End are the bounds of the follower's log. A fetch has proved that log equal to the leader's below End.
	Start, End record.Offset
	// brokerEpoch names the run of the broker that sent that fetch.
	brokerEpoch metadata.BrokerEpoch
	// progressed is when End last changed while the follower was out of sync.
	progressed time.Time
}

// NewLeader begins a leader epoch on a log with the given bounds. The caller then calls [Leader.SetISR].
func NewLeader(self ids.Node, epoch record.Epoch, bounds log.Bounds, now time.Time) Leader {
	l := Leader{
		self: self, Epoch: epoch, began: now, epochStart: bounds.End, HighWatermark: bounds.HighWatermark,
		partitionEpoch: -1, acceptedIn: -1,
	}
	if bounds.End > bounds.HighWatermark {
		l.appends = appendTimes{{end: bounds.End, by: now}}
	}
	return l
}

// SetISR takes in the state that the controller has committed. A new partition epoch voids all earlier proposals.
func (l *Leader) SetISR(state *metadata.Partition, minISR int) {
	l.UnderMinISR = len(state.ISR) < minISR
	if state.Epoch == l.partitionEpoch {
		return
	}
	l.partitionEpoch = state.Epoch
	var followers []Follower
	for _, id := range state.Replicas {
		if id == l.self {
			continue
		}
		f := Follower{ID: id, Start: UnknownOffset, End: UnknownOffset, brokerEpoch: metadata.NoBrokerEpoch}
		if known := l.Follower(id); known != nil {
			f = *known
		}
		f.InSync, f.Joining = state.InISR(id), false
		followers = append(followers, f)
	}
	l.Followers = followers
}

// Follower returns the follower on a broker, or nil if the broker has no replica.
func (l *Leader) Follower(id ids.Node) *Follower {
	for i := range l.Followers {
		if l.Followers[i].ID == id {
			return &l.Followers[i]
		}
	}
	return nil
}

// AdvanceHighWatermark raises the high watermark to the least log end among the leader, the ISR and the followers that
// may be about to join it (the maximal ISR of KIP-497). It reports whether the high watermark moved.
//
// The high watermark stands still while the ISR is below its minimum. That is why the replicas that leave the ISR in
// that time still hold every committed record, and stay eligible to lead (KIP-966).
func (l *Leader) AdvanceHighWatermark(leaderEnd record.Offset) bool {
	least := leaderEnd
	for _, f := range l.Followers {
		if f.InSync || f.Joining {
			least = min(least, f.End)
		}
	}
	if l.UnderMinISR || least <= l.HighWatermark {
		return false
	}
	l.HighWatermark = least
	l.appends.forget(least)
	return true
}

// HasCommitted reports whether the high watermark has reached an offset in this epoch.
func (l *Leader) HasCommitted(end record.Offset) bool { return l.HighWatermark >= end }

// Answer decides what a producer is told of a batch that this leader appended up to end. If ready is false, the producer
// has to wait. allReplicas stands for acks=-1, and offline says that the leader's log has failed.
//
// An error does not mean that the batch is absent: another replica may have copied it, and may yet commit it.
func (l *Leader) Answer(end record.Offset, allReplicas, offline bool) (ready bool, err error) {
	switch {
	case l.HasCommitted(end):
		return true, nil
	case offline:
		return true, log.ErrOffline
	case l.Resigned:
		// In another epoch the same offsets may hold other records, so a later high watermark proves nothing.
		return true, kerr.NotLeaderForPartition
	}
	return !allReplicas, nil
}

// MayTrailPredecessor reports whether the high watermark may still be below one that an earlier leader has shown to
// clients. ListOffsets then has to wait, or the end of the partition would seem to move back (KIP-207).
func (l *Leader) MayTrailPredecessor(bounds log.Bounds) bool {
	return bounds.HighWatermark < l.epochStart
}

// LowWatermark returns the least log start among the leader and the followers on active brokers. DeleteRecords waits for
// it. A follower that has left the ISR and cannot write does not count, just as a fenced one does not.
func (l *Leader) LowWatermark(leaderStart record.Offset, image *metadata.Image) record.Offset {
	least := leaderStart
	for _, f := range l.Followers {
		if b := image.Broker(f.ID); b.CanWrite() || b.IsActive() && f.InSync {
			least = min(least, f.Start)
		}
	}
	return least
}

// PreferredReadReplica returns the in-sync follower in a consumer's rack that has an offset and the longest log, or
// [ids.NoNode] if there is none (KIP-392).
func (l *Leader) PreferredReadReplica(rack string, offset record.Offset, image *metadata.Image) ids.Node {
	best := Follower{ID: ids.NoNode, End: UnknownOffset}
	for _, f := range l.Followers {
		b := image.Broker(f.ID)
		if f.InSync && b.IsActive() && b.Rack == rack && f.Start <= offset && offset <= f.End && f.End > best.End {
			best = f
		}
	}
	return best.ID
}
