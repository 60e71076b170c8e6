package isr

import (
	"slices"
	"time"

	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// View is what a leader sees around it at one moment. It judges its followers by that.
type View struct {
	Image *metadata.Image
	// Bounds are those of the leader's log.
	Bounds log.Bounds
	Now    time.Time
	// MaxLag is replica.lag.time.max.ms. MaxLagMessages is replica.lag.max.messages, or 0 for no limit.
	MaxLag         time.Duration
	MaxLagMessages int64
}

// FirstMissing returns the first offset that the follower may lack. A follower that has not fetched yet is taken to be at
// the high watermark, as every member of the ISR was when the epoch began.
func (f *Follower) FirstMissing(bounds log.Bounds) record.Offset {
	return max(f.End, bounds.HighWatermark)
}

// AnyBehind reports whether a member of the ISR lacks a record. Only then can time alone change the ISR.
func (l *Leader) AnyBehind(bounds log.Bounds) bool {
	return slices.ContainsFunc(l.Followers, func(f Follower) bool { return f.InSync && f.FirstMissing(bounds) < bounds.End })
}

// lags reports whether a follower has fallen too far behind to be in the ISR. Silence alone is not lag: the clock starts
// at the first append that the follower lacks.
func (l *Leader) lags(f *Follower, v View) bool {
	first := f.FirstMissing(v.Bounds)
	if first >= v.Bounds.End {
		return false
	}
	if v.MaxLagMessages > 0 && int64(v.Bounds.End-first) > v.MaxLagMessages {
		return true
	}
	return v.Now.Sub(l.appends.appendedBy(first, v.Now)) > v.MaxLag
}

// mayJoin reports whether a follower outside the ISR may join it.
func (l *Leader) mayJoin(f *Follower, v View) bool {
	if f.End < v.Bounds.HighWatermark || f.End < l.epochStart || l.lags(f, v) {
		return false
	}
	// A follower whose disk is worse than the leader's would hold back writes, so the controller would remove it again.
	if !l.UnderMinISR && v.Image.Disk(f.ID) > v.Image.Disk(l.self) {
		return false
	}
	// What an earlier run of the broker held may have been lost in the restart (KIP-903).
	b := v.Image.Broker(f.ID)
	return b.IsActive() && b.Epoch == f.brokerEpoch
}

// Review marks the followers that may join the ISR as joining, and reports whether there is a proposal to send. The caller
// reviews before it advances the high watermark, which must not pass a follower that has just caught up.
func (l *Leader) Review(v View) (propose bool) {
	for i := range l.Followers {
		f := &l.Followers[i]
		if !f.InSync && l.mayJoin(f, v) {
			f.Joining = true
		}
		propose = propose || f.Joining || f.InSync && l.lags(f, v)
	}
	return propose && l.acceptedIn != l.partitionEpoch
}

// Proposal returns the AlterPartition request for the ISR that the leader wants, after [Leader.Review] has reported one.
//
// If a joining follower may no longer join, the proposed ISR can equal the committed one. The proposal still raises the
// partition epoch, which voids the earlier proposal and so frees the high watermark.
func (l *Leader) Proposal(id metadata.PartitionID, self controller.Sender, v View) controller.ISRChange {
	members := []controller.Sender{self}
	for i := range l.Followers {
		if f := &l.Followers[i]; f.InSync && !l.lags(f, v) || f.Joining && l.mayJoin(f, v) {
			members = append(members, controller.Sender{ID: f.ID, Epoch: f.brokerEpoch})
		}
	}
	return controller.ISRChange{Partition: id, LeaderEpoch: l.Epoch, PartitionEpoch: l.partitionEpoch, ISR: members}
}

// RecordAcceptance stops further proposals until the accepted one arrives in the metadata. The controller's answer itself
// does not change the ISR.
func (l *Leader) RecordAcceptance(change controller.ISRChange) {
	if change.LeaderEpoch == l.Epoch {
		l.acceptedIn = change.PartitionEpoch
	}
}
