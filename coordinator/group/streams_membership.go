package group

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/flexible"
	"github.com/kserve-broker/kserve/coordinator/group/topology"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// maxStreamsMembers bounds a group whatever its settings say, for the same reason as maxConsumerMembers.
const maxStreamsMembers = 10_000

// streamsGroupToJoin returns the streams group with an id. If there is none, it returns a new one that the shard does not
// have yet. That one takes the place of an empty classic group, whose offsets it keeps.
func (s *shard) streamsGroupToJoin(e *coordinator.Event, id string) (*streamsGroup, error) {
	switch g := s.groups[id].(type) {
	case nil:
	case *classicGroup:
		if !g.empty() {
			return nil, errcode.New(kerr.GroupIDNotFound,
				"Group %s has members that use the classic protocol: stop them all, and wait for their sessions to end.", id)
		}
	default:
		return s.streamsGroup(id)
	}
	return newStreamsGroup(s, id), s.admitGroup(e, id)
}

// returningMember returns the member whose place a joining member takes, or nil if it is new. It may have another id.
func (g *streamsGroup) returningMember(id, instanceID string) (*streamsMember, error) {
	known, holder := g.members[id], g.static[instanceID]
	limit := min(g.shard.config.StreamsGroups.MaxSize, maxStreamsMembers)
	switch {
	case known == nil && holder == nil && len(g.members) >= limit:
		return nil, errcode.New(kerr.GroupMaxSizeReached, "The group is full: it may have %d members.", limit)
	case holder == nil || holder == known:
		return known, nil
	case holder.epoch != staticLeaveEpoch:
		return nil, unreleasedInstance(holder.id, instanceID)
	case known != nil:
		return nil, errcode.New(kerr.FencedInstanceID, "The instance id %s belongs to another member than %s.", instanceID, id)
	}
	return holder, nil
}

// topologyFor returns the topology that the group is to run, given the one of a heartbeat, which may be nil.
// A member with an older topology is let in, and is told that it is stale.
func (g *streamsGroup) topologyFor(given *topology.Topology) (*topology.Topology, error) {
	switch {
	case given != nil && g.topologyBytes == 0:
		return given, nil
	case given == nil || given.Epoch < g.topology.Epoch || bytes.Equal(flexible.Encode(given.Fields), flexible.Encode(g.topology.Fields)):
		return g.topology, nil
	}
	return nil, errcode.New(kerr.InvalidRequest, "Group %s runs another topology, and the streams protocol cannot change that: "+
		"use a new application.id, or stop the application and run it once with group.protocol=classic.", g.id)
}

// membership is what a heartbeat makes of a member and its group, before any task moves.
type membership struct {
	// old is the member as it was until now. It is blank for a new member, and has another id if a static member has come back.
	old      *streamsMember
	id       string
	metadata *streamsMetadata
	static   bool // The heartbeat has an instance id.
	topology *topology.Topology
	layout   streamsLayout
	basis    streamsBasis
}

// store appends what has changed as one batch, and returns the group as the shard has it. For a new group, that is not g.
func (g *streamsGroup) store(e *coordinator.Event, next membership) (*streamsGroup, error) {
	records, err := g.membershipRecords(next)
	if err != nil {
		return nil, err
	}
	classic, replacesClassic := g.shard.groups[g.id].(*classicGroup)
	if replacesClassic {
		records = append(classic.tombstones(), records...)
	}
	if err := e.Append(records...); err != nil {
		return nil, explainTooLarge(err)
	}
	if replacesClassic {
		classic.retire(e)
	}
	stored := g.shard.groups[g.id].(*streamsGroup)
	stored.layout = &next.layout
	return stored, nil
}

func (g *streamsGroup) membershipRecords(next membership) (records []coordinator.Record, _ error) {
	old := next.old
	if next.topology != g.topology {
		stored := g.record(streamsTopologyRecord, next.topology.Fields)
		if err := g.shard.admitMetadata(new(memberCore), stored); err != nil {
			return nil, err
		}
		records = append(records, stored)
	}
	if old.id != next.id {
		inherited := old.taskAssignment
		inherited.epoch, inherited.previousEpoch = joinEpoch, joinEpoch
		records = append(records, g.memberTombstones(old.id)...)
		records = append(records, g.targetRecord(next.id, g.targets[old.id]), g.assignmentRecord(next.id, inherited))
	}
	isNew := old.metadataBytes == 0
	changed := isNew || !next.metadata.equal(&old.streamsMetadata)
	if changed || old.id != next.id {
		stored := g.record(streamsMemberRecord, next.metadata.fields, next.id)
		if err := g.shard.admitMetadata(&old.memberCore, stored); err != nil {
			return nil, err
		}
		records = append(records, stored)
	}
	// A static member may come back from another address without a rebalance.
	moved := isNew || changed && (!next.static || !next.metadata.samePlace(&old.streamsMetadata))
	if moved || next.layout.topicsHash != g.topicsHash || !next.basis.equal(g.streamsBasis) {
		value := streamsGroupMetadata{max(g.epoch, firstGroupEpoch) + 1, next.layout.topicsHash, next.basis}
		records = append(records, g.record(streamsGroupRecord, value.fields))
	}
	return records, nil
}

// leaveTemporarily lets a static member leave. It keeps its tasks until its session ends.
func (g *streamsGroup) leaveTemporarily(e *coordinator.Event, m *streamsMember) error {
	if err := e.Append(g.assignmentRecord(m.id, m.away())); err != nil {
		return err
	}
	m.clearDeadline()
	return nil
}
