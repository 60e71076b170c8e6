package group

import (
	"slices"

	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/flexible"
	"github.com/kserve-broker/kserve/coordinator/group/topology"
)

// replay treats a tombstone as a record with the zero value.
func (g *streamsGroup) replay(kind recordType, memberID string, r coordinator.Record) (err error) {
	switch kind {
	case streamsGroupRecord:
		value := streamsGroupMetadata{streamsBasis: streamsBasis{validatedEpoch: noTopologyEpoch}}
		err = flexible.Decode(r.Value, value.fields)
		g.epoch, g.topicsHash, g.streamsBasis = value.epoch, value.topicsHash, value.streamsBasis
	case streamsTopologyRecord:
		err = g.replayTopology(r)
	case streamsTargetMetadataRecord:
		err = g.replayTargetMetadata(r)
	case streamsTargetRecord:
		var value storedTasks
		err = flexible.Decode(r.Value, value.targetFields)
		g.replayTarget(memberID, r, value.restore())
	case streamsAssignmentRecord:
		var value storedTaskAssignment
		err = flexible.Decode(r.Value, value.fields)
		m := g.replayMember(kind, memberID, r)
		g.countTasks(m, -1)
		m.taskAssignment = taskAssignment{value.memberEpochs, value.assigned.restore(), value.revoking.restore()}
		g.countTasks(m, +1)
	default:
		var value streamsMetadata
		err = flexible.Decode(r.Value, value.fields)
		m := g.replayMember(kind, memberID, r)
		g.setMetadata(m, value)
		if r.Value == nil {
			g.shard.keepReport(m, taskReport{})
		}
	}
	return err
}

func (g *streamsGroup) replayTopology(r coordinator.Record) error {
	value := new(topology.Topology)
	if err := flexible.Decode(r.Value, value.Fields); err != nil {
		return err
	}
	if err := value.Check(); err != nil {
		return err
	}
	g.shard.memberMetadataBytes += storedSize(r) - g.topologyBytes
	g.topology, g.topologyBytes, g.readers, g.layout = value, storedSize(r), value.Readers(), nil
	return nil
}

func (g *streamsGroup) setMetadata(m *streamsMember, next streamsMetadata) {
	if g.static[m.instanceID] == m {
		delete(g.static, m.instanceID)
	}
	if next.instanceID != "" {
		g.static[next.instanceID] = m
	}
	g.countTasks(m, -1)
	m.streamsMetadata = next
	g.countTasks(m, +1)
}

// countTasks adds n, which is 1 or -1, to the counts of each task that a member may have.
func (g *streamsGroup) countTasks(m *streamsMember, n int) {
	for _, t := range slices.Concat(m.assigned, m.revoking) {
		addCount(g.copies, processTask{m.process, t.Task}, n)
		if t.role == activeRole {
			addCount(g.activeOwners, t.Task, n)
		}
	}
}

func (g *streamsGroup) isBlank() bool { return g.topologyBytes == 0 && g.modernGroup.isBlank() }
