package group

import (
	"errors"
	"slices"

	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/flexible"
)

// replay treats a tombstone as a record with the zero value.
func (g *consumerGroup) replay(kind recordType, memberID string, r coordinator.Record) (err error) {
	switch kind {
	case groupMetadataRecord:
		var value consumerGroupMetadata
		err = flexible.Decode(r.Value, value.fields)
		g.epoch, g.topicsHash = value.epoch, value.topicsHash
	case targetMetadataRecord:
		err = g.replayTargetMetadata(r)
	case targetAssignmentRecord:
		var value storedTarget
		err = flexible.Decode(r.Value, value.fields)
		g.replayTarget(memberID, r, restorePartitions(value.topics, 0).partitions())
	case currentAssignmentRecord:
		var value storedAssignment
		err = flexible.Decode(r.Value, value.fields)
		g.setAssignment(g.replayMember(kind, memberID, r), currentAssignment{
			value.memberEpochs, restorePartitions(value.assigned, value.epoch), restorePartitions(value.revoking, value.epoch),
		})
	default:
		var value memberMetadata
		err = flexible.Decode(r.Value, value.fields)
		if value.classic != nil && len(value.classic.protocols) == 0 {
			return errors.New("a member of the classic protocol supports no protocol")
		}
		value.topics = sortedNames(value.topics)
		g.setMetadata(g.replayMember(kind, memberID, r), value)
	}
	return err
}

func (g *consumerGroup) setAssignment(m *consumerMember, next currentAssignment) {
	g.countOwners(m.currentAssignment, -1)
	g.countOwners(next, +1)
	m.currentAssignment = next
}

func (g *consumerGroup) countOwners(a currentAssignment, n int) {
	for _, p := range slices.Concat(a.assigned, a.revoking) {
		addCount(g.owners, p.PartitionID, n)
	}
}

func (g *consumerGroup) setMetadata(m *consumerMember, next memberMetadata) {
	g.countMetadata(&next, +1) // This comes first, so that a pattern that stays is not compiled again.
	g.countMetadata(&m.memberMetadata, -1)
	if g.static[m.instanceID] == m {
		delete(g.static, m.instanceID)
	}
	if next.instanceID != "" {
		g.static[next.instanceID] = m
	}
	m.memberMetadata = next
}

func (g *consumerGroup) countMetadata(p *memberMetadata, n int) {
	g.countSubscription(p.topics, n)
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
