package group

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// These member epochs have a meaning of their own.
const (
	joinEpoch  = 0
	leaveEpoch = -1
	// staticLeaveEpoch is the epoch of a static member that has left, and whose assignment waits for its return.
	staticLeaveEpoch = -2
)

// maxMemberMetadataBytes bounds the metadata records of all members of a shard's modern groups. It has
// room for the largest group with some hundred topic names for each member.
const maxMemberMetadataBytes = 32 << 20

// modernMember is a member of a [modernGroup]. A type gets the methods by embedding [memberCore] and [memberEpochs].
type modernMember interface {
	core() *memberCore
	epochs() memberEpochs
}

// memberCore is what a [modernGroup] keeps for each member. A member is stored in two records, its metadata and its
// current assignment, and exists while it has either.
type memberCore struct {
	id string
	// metadataBytes is the size of the metadata record, and 0 while there is none.
	metadataBytes int
	hasAssignment bool

	// session removes a silent member. deadline removes a member that does not do its part in a
	// rebalance, and is nil while nothing is asked of it.
	session, deadline *coordinator.Timer
}

func (m *memberCore) core() *memberCore { return m }

// memberState is how far a member is on the way to its target. The values are stored.
type memberState int8

const (
	memberStable     memberState = 0
	memberUnrevoked  memberState = 1 // It must give up partitions before its epoch can rise.
	memberUnreleased memberState = 2 // Other members have yet to give up some of its target.
)

// memberEpochs is the part of a member's current assignment that every type of group has.
type memberEpochs struct {
	epoch, previousEpoch int32
	state                memberState
}

func (m memberEpochs) epochs() memberEpochs { return m }

func (m memberEpochs) isReconciledTo(epoch int32) bool {
	return m.state == memberStable && m.epoch == epoch
}

// validateEpoch checks the epoch of a heartbeat. The previous epoch is taken as a sign that the member has missed
// an answer, provided that the member owns nothing but what is assigned to it now.
func (m memberEpochs) validateEpoch(epoch int32, ownsOnlyAssigned bool) error {
	if epoch == m.epoch || epoch < m.epoch && epoch == m.previousEpoch && ownsOnlyAssigned {
		return nil
	}
	return errcode.New(kerr.FencedMemberEpoch, "The member's epoch is %d, not %d: give up all partitions and join again.", m.epoch, epoch)
}

// admitMetadata says whether the shard has room for a record that is to replace a member's metadata.
func (s *shard) admitMetadata(m *memberCore, next coordinator.Record) error {
	return s.admitGrowth(storedSize(next) - m.metadataBytes)
}

// admitGrowth says whether the shard has room for more of the bytes that count against maxMemberMetadataBytes.
func (s *shard) admitGrowth(growth int) error {
	switch {
	case growth > 0 && s.memberMetadataBytes+growth > maxMemberMetadataBytes:
		return errcode.New(kerr.GroupMaxSizeReached,
			"The members of the groups in this partition of __consumer_offsets may take %d bytes: subscribe to fewer names.",
			maxMemberMetadataBytes)
	case growth > 0 && s.lacksMemoryFor(config.MoreState):
		return errShortOfMemory
	}
	return nil
}

// renewSession gives a member its whole session timeout again.
func (g *modernGroup[M, T]) renewSession(e *coordinator.Event, m M) {
	timeout, _ := g.outer.timeouts(e, m)
	g.removeAfter(e, m, &m.core().session, timeout, "its session timed out")
}

// setDeadline gives a member its rebalance timeout to respond, unless that is already running.
func (g *modernGroup[M, T]) setDeadline(e *coordinator.Event, m M) {
	if m.core().deadline == nil {
		_, timeout := g.outer.timeouts(e, m)
		g.removeAfter(e, m, &m.core().deadline, timeout, "it did not do its part within its rebalance timeout")
	}
}

func (m *memberCore) clearDeadline() {
	m.deadline.Stop()
	m.deadline = nil
}

// removeAfter sets one of a member's timers to remove the member. If the removal cannot be appended, it is tried again.
func (g *modernGroup[M, T]) removeAfter(e *coordinator.Event, m M, timer **coordinator.Timer, wait time.Duration, reason string) {
	(*timer).Stop()
	*timer = e.After(wait, func(e *coordinator.Event) {
		if g.outer.remove(e, m) != nil {
			g.removeAfter(e, m, timer, retryPause, reason)
			return
		}
		g.shard.logger.Info("a member is removed from its group", "group", g.id, "member", m.core().id, "reason", reason)
	})
}

// resume gives every member a fresh session, and a fresh deadline if it is revoking.
func (g *modernGroup[M, T]) resume(e *coordinator.Event) {
	for _, m := range g.members {
		g.renewSession(e, m)
		if m.epochs().state == memberUnrevoked {
			g.setDeadline(e, m)
		}
	}
}

// retire has nothing to do, because a member's timers end when its tombstones are replayed.
func (g *modernGroup[M, T]) retire(*coordinator.Event) {}
