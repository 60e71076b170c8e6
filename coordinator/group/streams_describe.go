package group

import (
	"context"
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/group/sticky"
	"github.com/kserve-broker/kserve/coordinator/group/topology"
)

// StreamsDescription is a streams group as StreamsGroupDescribe shows it.
type StreamsDescription struct {
	State, Assignor        string
	Epoch, AssignmentEpoch int32
	Topology               *topology.Topology
	// InternalPartitions has the partition count of each internal topic. It is nil unless the topology is ready.
	InternalPartitions map[string]int32
	Members            []kmsg.StreamsGroupDescribeResponseGroupMember // sorted by id

	encodedDescription []byte
}

// DescribeStreamsGroups describes each group. A group of another type gets GROUP_ID_NOT_FOUND.
func (c *Coordinator) DescribeStreamsGroups(ctx context.Context, ids []string) []Outcome[*StreamsDescription] {
	outcomes := runEach(ctx, c, ids, func(s *shard, e *coordinator.Event, i int) (*StreamsDescription, error) {
		g, err := s.streamsGroup(ids[i])
		if err != nil {
			return nil, err
		}
		return g.describe(e.Image), nil
	})
	for i, id := range ids {
		if id == "" {
			outcomes[i].Err = kerr.InvalidGroupID
		}
	}
	return outcomes
}

func (g *streamsGroup) describe(image *metadata.Image) *StreamsDescription {
	d := &StreamsDescription{
		State: g.state(), Assignor: sticky.Name, Epoch: g.epoch, AssignmentEpoch: g.assignmentEpoch,
		Topology: g.topology, encodedDescription: g.description.encoded,
	}
	if layout, err := g.layoutIn(image, g.topology); err == nil {
		d.InternalPartitions = layout.Partitions
	}
	for _, m := range sortedValues(g.members) {
		d.Members = append(d.Members, m.describe(g.targets[m.id]))
	}
	return d
}

func (m *streamsMember) describe(target taskList) kmsg.StreamsGroupDescribeResponseGroupMember {
	d := kmsg.StreamsGroupDescribeResponseGroupMember{
		MemberID: m.id, MemberEpoch: m.epoch, ClientID: m.client.ID, ClientHost: m.client.Host,
		TopologyEpoch: m.topologyEpoch, ProcessID: m.process,
		TaskOffsets: listOffsets(m.report.offsets), TaskEndOffsets: listOffsets(m.report.endOffsets),
		Assignment: m.assigned.assignment(), TargetAssignment: target.assignment(),
	}
	if m.instanceID != "" {
		d.InstanceID = new(m.instanceID)
	}
	if m.rack != "" {
		d.RackID = new(m.rack)
	}
	if m.endpoint != nil {
		d.UserEndpoint = &kmsg.StreamsGroupDescribeResponseGroupMemberUserEndpoint{Host: m.endpoint.host, Port: m.endpoint.port}
	}
	for _, tag := range m.tags {
		d.ClientTags = append(d.ClientTags, kmsg.StreamsGroupDescribeResponseGroupMemberClientTag{Key: tag.Key, Value: tag.Value})
	}
	return d
}

// ThreadSnapshot is what a member of a streams group has beyond a consumer.
type ThreadSnapshot struct {
	Process string
	// Endpoint is the address for interactive queries, or empty.
	Endpoint        string
	Active, Standby []topology.Task
}

func (m *streamsMember) thread() *ThreadSnapshot {
	t := &ThreadSnapshot{Process: m.process, Active: m.assigned.in(activeRole), Standby: m.assigned.in(standbyRole)}
	if m.endpoint != nil {
		t.Endpoint = net.JoinHostPort(m.endpoint.host, strconv.Itoa(int(m.endpoint.port)))
	}
	return t
}

func (g *streamsGroup) snapshot(image *metadata.Image) *Snapshot {
	snapshot := &Snapshot{Assignor: sticky.Name}
	switch layout, err := g.layoutIn(image, g.topology); {
	case g.empty():
	case err != nil:
		snapshot.Problem = err.Error()
	case layout.Problem != nil:
		snapshot.Problem = layout.Problem.Detail
	}
	for _, m := range sortedValues(g.members) {
		var read []metadata.PartitionID
		for _, input := range g.inputsOf(image, slices.Concat(m.assigned, m.revoking).sorted().ids(activeRole)) {
			read = appendPartitions(read, image.TopicNamed(input.Topic).ID, input.Indexes)
		}
		snapshot.Members = append(snapshot.Members, MemberSnapshot{
			ID: m.id, InstanceID: m.instanceID, Client: m.client, Assignment: sortedPartitions(read), Thread: m.thread(),
		})
	}
	return snapshot
}
