package group

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/flexible"
	"github.com/kserve-broker/kserve/coordinator/group/topology"
)

// noTopologyEpoch stands for no topology.
const noTopologyEpoch = -1

// streamsBasis is what a streams group's epoch stands for, besides the members and the topics.
type streamsBasis struct {
	// validatedEpoch is the topology's epoch if all its topics exist as it needs them, and otherwise noTopologyEpoch.
	validatedEpoch int32
	// assignorConfigs holds the settings on which an assignment depends, under Kafka's keys.
	assignorConfigs []topology.KeyValue
}

func assignorConfigs(settings config.StreamsGroup) []topology.KeyValue {
	configs := []topology.KeyValue{{Key: "num.standby.replicas", Value: strconv.Itoa(settings.StandbyReplicas)}}
	if len(settings.RackAwareTags) > 0 {
		configs = append(configs, topology.KeyValue{Key: "rack.aware.assignment.tags", Value: strings.Join(settings.RackAwareTags, ",")})
	}
	return configs
}

func (b streamsBasis) equal(other streamsBasis) bool {
	return b.validatedEpoch == other.validatedEpoch && slices.Equal(b.assignorConfigs, other.assignorConfigs)
}

// streamsGroupMetadata is the value of a streamsGroupRecord.
type streamsGroupMetadata struct {
	epoch      int32
	topicsHash int64
	streamsBasis
}

func (v *streamsGroupMetadata) fields(c *flexible.Codec) {
	c.Int32(&v.epoch)
	c.Int64(&v.topicsHash)
	c.End(
		flexible.Tag{Omit: v.validatedEpoch == noTopologyEpoch, Code: func(c *flexible.Codec) { c.Int32(&v.validatedEpoch) }},
		flexible.Tag{Number: 1, Code: func(c *flexible.Codec) { flexible.Array(c, &v.assignorConfigs, topology.CodeKeyValue) }})
}

func (g *streamsGroup) epochRecord(epoch int32, topicsHash int64) coordinator.Record {
	return g.record(streamsGroupRecord, (&streamsGroupMetadata{epoch, topicsHash, g.streamsBasis}).fields)
}

func (g *streamsGroup) tombstones() []coordinator.Record {
	return append(g.modernGroup.tombstones(), coordinator.Record{Key: modernKey(streamsTopologyRecord, g.id)})
}

func (p *streamsMetadata) fields(c *flexible.Codec) {
	c.NullableString(&p.instanceID)
	c.NullableString(&p.rack)
	c.String(&p.client.ID)
	c.String(&p.client.Host)
	codeMillis(c, &p.rebalanceTimeout)
	c.Int32(&p.topologyEpoch)
	c.String(&p.process)
	p.endpointFields(c)
	flexible.Array(c, &p.tags, topology.CodeKeyValue)
	c.End()
}

// endpointFields codes a nullable struct, which begins with a byte that says whether it is there.
func (p *streamsMetadata) endpointFields(c *flexible.Codec) {
	present := int8(1)
	if p.endpoint == nil {
		present = -1
	}
	c.Int8(&present)
	if present < 0 {
		return
	}
	p.endpoint = cmp.Or(p.endpoint, new(endpoint))
	c.String(&p.endpoint.host)
	c.Uint16(&p.endpoint.port)
	c.End()
}

func (g *streamsGroup) targetRecord(memberID string, target taskList) coordinator.Record {
	stored := target.stored(false)
	return g.record(streamsTargetRecord, stored.targetFields, memberID)
}

func (g *streamsGroup) assignmentRecord(memberID string, a taskAssignment) coordinator.Record {
	stored := storedTaskAssignment{a.memberEpochs, a.assigned.stored(true), a.revoking.stored(true)}
	return g.record(streamsAssignmentRecord, stored.fields, memberID)
}

// storedTaskAssignment is the value of a streamsAssignmentRecord.
type storedTaskAssignment struct {
	memberEpochs
	assigned, revoking storedTasks
}

func (v *storedTaskAssignment) fields(c *flexible.Codec) {
	c.Int32(&v.epoch)
	c.Int32(&v.previousEpoch)
	state := int8(v.state) + 1 // Kafka numbers the states of these members from 1.
	c.Int8(&state)
	v.state = memberState(state - 1)
	v.assigned.lists(c)
	v.revoking.lists(c)
	c.End()
}

// storedTasks has a list for each role.
type storedTasks [taskRoles][]storedSubtopology

// storedSubtopology is some tasks of one subtopology. Only the active tasks of a current assignment have epochs.
type storedSubtopology struct {
	id                 string
	partitions, epochs []int32
}

// targetFields codes the value of a streamsTargetRecord.
func (v *storedTasks) targetFields(c *flexible.Codec) {
	v.lists(c)
	c.End()
}

func (v *storedTasks) lists(c *flexible.Codec) {
	for role := range v {
		flexible.Array(c, &v[role], codeSubtopologyTasks)
	}
}

func codeSubtopologyTasks(c *flexible.Codec, s *storedSubtopology) {
	c.String(&s.id)
	flexible.Array(c, &s.partitions, (*flexible.Codec).Int32)
	c.End(flexible.Tag{Omit: s.epochs == nil, Code: func(c *flexible.Codec) { flexible.Array(c, &s.epochs, (*flexible.Codec).Int32) }})
}

func (list taskList) stored(withEpochs bool) (stored storedTasks) {
	for i, t := range list {
		if i == 0 || t.role != list[i-1].role || t.Subtopology != list[i-1].Subtopology {
			stored[t.role] = append(stored[t.role], storedSubtopology{id: t.Subtopology})
		}
		last := &stored[t.role][len(stored[t.role])-1]
		last.partitions = append(last.partitions, t.Partition)
		if withEpochs && t.role == activeRole {
			last.epochs = append(last.epochs, t.since)
		}
	}
	return stored
}

func (v *storedTasks) restore() (list taskList) {
	for role, subtopologies := range v {
		for _, s := range subtopologies {
			for i, partition := range s.partitions {
				t := heldTask{role: taskRole(role), Task: topology.Task{Subtopology: s.id, Partition: partition}}
				if i < len(s.epochs) {
					t.since = s.epochs[i]
				}
				list = append(list, t)
			}
		}
	}
	return list.sorted()
}
