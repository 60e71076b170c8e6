package group

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/kserve-broker/kserve/coordinator"
)

// consumerState is what a shard keeps for all its consumer groups. The zero value is ready for use.
type consumerState struct {
	// groups are also among the shard's own, but only from the end of the load.
	groups map[string]*consumerGroup
	// topicsVersion rises when topics change. It is never 0 once the shard has loaded.
	topicsVersion uint64
	// profileBytes is the size of all members' profile records.
	profileBytes int
}

// replayConsumer applies a record that is neither an offset nor a classic group. It ignores types
// that it does not know.
//
// Each record sets or clears a part of the state that no other key touches, and a group or member
// exists while any part of it does. So the result depends only on the last record of each key,
// which is all that compaction keeps.
func (s *shard) replayConsumer(kind recordType, entry coordinator.Entry) error {
	key := kbin.Reader{Src: entry.Key[2:]}
	groupID, memberID := key.String(), ""
	switch kind {
	case groupMetadataRecord, targetMetadataRecord:
	case memberMetadataRecord, targetAssignmentRecord, currentAssignmentRecord:
		memberID = key.String()
	default:
		return nil
	}
	g := s.consumers.groups[groupID]
	if g == nil {
		g = newConsumerGroup(s, groupID)
	}
	err := key.Complete()
	if entry.Value == nil {
		g.replayTombstone(kind, memberID)
	} else {
		err = errors.Join(err, g.replayValue(kind, memberID, entry.Record))
	}
	if err != nil {
		return fmt.Errorf("it is a malformed record of type %d, for the consumer group %q: %w", kind, groupID, err)
	}
	s.fileConsumerGroup(g)
	return nil
}

// fileConsumerGroup adds a group to the shard, or removes it if nothing is left of it.
func (s *shard) fileConsumerGroup(g *consumerGroup) {
	if g.epoch == 0 && g.assignmentEpoch == firstGroupEpoch && g.empty() && len(g.targets) == 0 {
		delete(s.consumers.groups, g.id)
		if s.groups[g.id] == group(g) {
			delete(s.groups, g.id)
		}
		return
	}
	if s.consumers.groups == nil {
		s.consumers.groups = map[string]*consumerGroup{}
	}
	s.consumers.groups[g.id] = g
	if s.live {
		s.groups[g.id] = g
	}
}

func (g *consumerGroup) replayValue(kind recordType, memberID string, r coordinator.Record) error {
	value := &kbin.Reader{Src: r.Value}
	if version := value.Int16(); version != 0 {
		return fmt.Errorf("its value has the unknown version %d", version)
	}
	switch kind {
	case groupMetadataRecord:
		g.epoch, g.topicsHash = decodeGroupEpoch(value)
	case targetMetadataRecord:
		g.assignmentEpoch = value.Int32()
	case targetAssignmentRecord:
		g.targets[memberID] = readGrants(value, 0).partitions()
	case currentAssignmentRecord:
		g.setHolding(memberID, decodeHolding(value), true)
	default:
		p, err := decodeProfile(value)
		if err != nil {
			return err
		}
		g.setProfile(memberID, p, len(r.Key)+len(r.Value))
	}
	return value.Complete()
}

func (g *consumerGroup) replayTombstone(kind recordType, memberID string) {
	switch kind {
	case groupMetadataRecord:
		g.epoch, g.topicsHash = 0, 0
	case targetMetadataRecord:
		g.assignmentEpoch = firstGroupEpoch
	case targetAssignmentRecord:
		delete(g.targets, memberID)
	case currentAssignmentRecord:
		g.setHolding(memberID, currentAssignment{}, false)
	default:
		g.setProfile(memberID, memberMetadata{}, 0)
	}
}

// editMember changes a member, which exists while it has either of its records.
func (g *consumerGroup) editMember(id string, edit func(*consumerMember)) {
	m := g.members[id]
	if m == nil {
		m = &consumerMember{id: id}
		g.members[id] = m
	}
	edit(m)
	if m.profileBytes == 0 && !m.hasHolding {
		m.session.Stop()
		m.deadline.Stop()
		delete(g.members, id)
	}
}

func (g *consumerGroup) setHolding(id string, h currentAssignment, present bool) {
	g.editMember(id, func(m *consumerMember) {
		g.countHolding(&m.currentAssignment, -1)
		g.countHolding(&h, +1)
		m.currentAssignment, m.hasHolding = h, present
	})
}

func (g *consumerGroup) countHolding(h *currentAssignment, n int) {
	for _, list := range []assignedPartitions{h.assigned, h.revoking} {
		for _, held := range list {
			addCount(g.holders, held.PartitionID, n)
		}
	}
}

func (g *consumerGroup) setProfile(id string, p memberMetadata, bytes int) {
	g.editMember(id, func(m *consumerMember) {
		g.countProfile(&p, +1) // first, so that a pattern that stays is not compiled again
		g.countProfile(&m.memberMetadata, -1)
		if g.static[m.instanceID] == m {
			delete(g.static, m.instanceID)
		}
		if p.instanceID != "" {
			g.static[p.instanceID] = m
		}
		g.shard.consumers.profileBytes += bytes - m.profileBytes
		m.memberMetadata, m.profileBytes = p, bytes
	})
}

func (g *consumerGroup) countProfile(p *memberMetadata, n int) {
	for _, topic := range p.topics {
		addCount(g.subscribers, topic, n)
	}
	if p.pattern != "" {
		g.countPattern(p.pattern, n)
	}
	if p.classic != nil {
		g.classics += n
		for _, name := range p.classic.protocolNames() {
			addCount(g.protocols, name, n)
		}
	}
}

func addCount[K comparable](counts map[K]int, key K, n int) {
	counts[key] += n
	if counts[key] == 0 {
		delete(counts, key)
	}
}

// consumersLoaded gives every member a fresh session, and a fresh deadline if it is revoking.
func (s *shard) consumersLoaded(e *coordinator.Event) {
	s.consumersSeeTopics(e)
	for _, g := range s.consumers.groups {
		s.groups[g.id] = g
		g.resume(e)
	}
}

// consumersSeeTopics has each group look at its topics again with its next heartbeat, before which
// no member could learn of a change.
func (s *shard) consumersSeeTopics(*coordinator.Event) { s.consumers.topicsVersion++ }
