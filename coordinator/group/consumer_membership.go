package group

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

const (
	// maxConsumerMembers bounds a group whatever its settings say, since every join assigns anew
	// while the shard's other groups wait.
	maxConsumerMembers = 10_000
	// maxMemberMetadataBytes bounds what the members of a shard's consumer groups say of themselves. It has
	// room for the largest group with some hundred topic names for each member.
	maxMemberMetadataBytes = 32 << 20
	// evictionRetry is the pause after the removal of a member could not be written.
	evictionRetry = time.Second
)

func (s *shard) consumerGroupLimit() int {
	return min(s.config.ConsumerGroups.MaxSize, maxConsumerMembers)
}

// updateMember stores a member's profile and renews its session. The member was old until now, which is
// nil for a newcomer, and has another id if a static member has come back.
func (g *consumerGroup) updateMember(e *coordinator.Event, old *consumerMember, id string, p *memberMetadata) (*consumerMember, error) {
	if old == nil || old.id != id || !p.equal(&old.memberMetadata) {
		records, err := g.memberRecords(old, id, p)
		if err == nil {
			err = explainTooLarge(e.Append(records...))
		}
		if err != nil {
			return nil, err
		}
	}
	m := g.members[id]
	g.renewSession(e, m)
	return m, nil
}

func (g *consumerGroup) memberRecords(old *consumerMember, id string, p *memberMetadata) (records []coordinator.Record, err error) {
	if old == nil {
		if limit := g.shard.consumerGroupLimit(); len(g.members) >= limit {
			return nil, errcode.New(kerr.GroupMaxSizeReached, "The group is full: it may have %d members.", limit)
		}
		old = &consumerMember{id: id}
	}
	stored := encodeProfile(g.id, id, p)
	growth := len(stored.Key) + len(stored.Value) - old.profileBytes
	switch {
	case growth > 0 && g.shard.consumers.profileBytes+growth > maxMemberMetadataBytes:
		return nil, errcode.New(kerr.GroupMaxSizeReached, "The members of the groups in this partition of __consumer_offsets may take %d bytes: subscribe to fewer names.", maxMemberMetadataBytes)
	case growth > 0 && g.shard.lacksMemoryFor(config.MoreState):
		return nil, errShortOfMemory
	case p.pattern != "" && g.patterns[p.pattern] == nil && len(g.patterns) >= maxPatterns:
		return nil, errcode.New(kerr.InvalidRegularExpression, "The members of a group may subscribe by at most %d different regular expressions.", maxPatterns)
	case old.id != id && g.members[id] != nil:
		return nil, errcode.New(kerr.FencedInstanceID, "The instance id %s belongs to another member than %s.", p.instanceID, id)
	}

	if old.id != id {
		inherited := old.currentAssignment
		inherited.epoch, inherited.previousEpoch = joinEpoch, joinEpoch
		records = append(memberTombstones(g.id, old.id), encodeTarget(g.id, id, g.targets[old.id]), encodeHolding(g.id, id, &inherited))
	}
	records = append(records, stored)
	if !p.asksSame(&old.memberMetadata) || g.changesAssignor(old.assignor, p.assignor) {
		records = append(records, g.nextEpoch())
	}
	return records, nil
}

// remove takes a member out of the group, which frees its partitions.
func (g *consumerGroup) remove(e *coordinator.Event, m *consumerMember) error {
	if m.classic == nil && g.classics == len(g.members)-1 {
		if done, err := g.downgrade(e, m); done || err != nil {
			return err
		}
	}
	records := append(memberTombstones(g.id, m.id), g.nextEpoch())
	if len(g.members) == 1 { // no heartbeat will come, and there is nobody to assign to
		records = append(records, encodeAssignmentEpoch(g.id, g.epoch+1, e.Now))
		g.lastRead.remember(e.Image, g.wantedTopics(e.Image))
	}
	return e.Append(records...)
}

// evictAfter sets one of a member's timers to remove it.
func (g *consumerGroup) evictAfter(e *coordinator.Event, m *consumerMember, timer **coordinator.Timer, wait time.Duration, reason string) {
	(*timer).Stop()
	*timer = e.After(wait, func(e *coordinator.Event) {
		if err := g.remove(e, m); err != nil {
			g.evictAfter(e, m, timer, evictionRetry, reason)
			return
		}
		g.shard.logger.Info("a member is removed from its group", "group", g.id, "member", m.id, "reason", reason)
	})
}

func (g *consumerGroup) renewSession(e *coordinator.Event, m *consumerMember) {
	timeout, _ := g.timing(e)
	if m.classic != nil {
		timeout = m.classic.sessionTimeout
	}
	g.evictAfter(e, m, &m.session, timeout, "its session timed out")
}

// setDeadline gives a member its rebalance timeout to respond, unless that is already running.
func (g *consumerGroup) setDeadline(e *coordinator.Event, m *consumerMember) {
	if m.deadline == nil {
		g.evictAfter(e, m, &m.deadline, m.rebalanceTimeout, "it did not do its part within its rebalance timeout")
	}
}

func (m *consumerMember) clearDeadline() {
	m.deadline.Stop()
	m.deadline = nil
}

// resume starts the timers of a group that replay has made.
func (g *consumerGroup) resume(e *coordinator.Event) {
	for _, m := range g.members {
		g.renewSession(e, m)
		if m.progress == memberUnrevoked {
			g.setDeadline(e, m)
		}
	}
}

func (g *consumerGroup) timing(e *coordinator.Event) (session, heartbeat time.Duration) {
	return g.shard.config.ConsumerGroups.Timing(e.Image.GroupOverrides(g.id))
}
