package group

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// maxConsumerMembers bounds a group whatever its settings say, because every join runs the assignor
// while the shard's other groups wait.
const maxConsumerMembers = 10_000

func (s *shard) consumerGroupLimit() int {
	return min(s.config.ConsumerGroups.MaxSize, maxConsumerMembers)
}

// updateMember stores the metadata of the member with an id, and renews its session. old is the member as it was until now:
// nil for a new member, and a member with another id if a static member has come back.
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

// memberRecords returns the records for [consumerGroup.updateMember], unless a limit refuses the change.
func (g *consumerGroup) memberRecords(old *consumerMember, id string, p *memberMetadata) (records []coordinator.Record, err error) {
	if old == nil {
		if limit := g.shard.consumerGroupLimit(); len(g.members) >= limit {
			return nil, errcode.New(kerr.GroupMaxSizeReached, "The group is full: it may have %d members.", limit)
		}
		old = g.newMember(id)
	}
	stored := g.record(memberMetadataRecord, p.fields, id)
	switch err := g.shard.admitMetadata(&old.memberCore, stored); {
	case err != nil:
		return nil, err
	case p.pattern != "" && g.patterns[p.pattern] == nil && len(g.patterns) >= maxPatterns:
		return nil, errcode.New(kerr.InvalidRegularExpression,
			"The members of a group may subscribe by at most %d different regular expressions.", maxPatterns)
	case old.id != id && g.members[id] != nil:
		return nil, errcode.New(kerr.FencedInstanceID, "The instance id %s belongs to another member than %s.", p.instanceID, id)
	}

	if old.id != id {
		inherited := old.currentAssignment
		inherited.epoch, inherited.previousEpoch = joinEpoch, joinEpoch
		records = append(g.memberTombstones(old.id), g.targetRecord(id, g.targets[old.id]), g.assignmentRecord(id, inherited))
	}
	records = append(records, stored)
	if !p.sameSubscription(&old.memberMetadata) || g.changesAssignor(old.assignor, p.assignor) {
		records = append(records, g.nextEpoch())
	}
	return records, nil
}

// remove turns the group into a classic one if only members of the classic protocol would be left.
func (g *consumerGroup) remove(e *coordinator.Event, m *consumerMember) error {
	if m.classic == nil && g.classics == len(g.members)-1 {
		if done, err := g.downgrade(e, m); done || err != nil {
			return err
		}
	}
	return g.modernGroup.remove(e, m)
}

func (g *consumerGroup) timeouts(e *coordinator.Event, m *consumerMember) (session, rebalance time.Duration) {
	if m.classic != nil {
		return m.classic.sessionTimeout, m.rebalanceTimeout
	}
	session, _ = g.timing(e)
	return session, m.rebalanceTimeout
}

func (g *consumerGroup) timing(e *coordinator.Event) (session, heartbeat time.Duration) {
	return g.shard.config.ConsumerGroups.Timing(e.Image.GroupOverrides(g.id))
}
