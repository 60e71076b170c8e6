package group

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
)

// ShareDescription is a share group as ShareGroupDescribe shows it.
type ShareDescription struct {
	State, Assignor        string
	Epoch, AssignmentEpoch int32
	Members                []ShareMemberDescription // sorted by id
}

// ShareMemberDescription is a member of a share group.
type ShareMemberDescription struct {
	ID, Rack   string
	Client     Client
	Epoch      int32
	Topics     []string
	Assignment []TopicPartitions
}

// DescribeShareGroups describes each group. A group of another type gets GROUP_ID_NOT_FOUND.
func (c *Coordinator) DescribeShareGroups(ctx context.Context, ids []string) []Outcome[ShareDescription] {
	outcomes := runEach(ctx, c, ids, func(s *shard, _ *coordinator.Event, i int) (ShareDescription, error) {
		g, err := s.shareGroup(ids[i])
		if err != nil {
			return ShareDescription{}, err
		}
		return g.describe(), nil
	})
	for i, id := range ids {
		if id == "" {
			outcomes[i].Err = kerr.InvalidGroupID
		}
	}
	return outcomes
}

func (g *shareGroup) describe() ShareDescription {
	d := ShareDescription{State: g.state(), Assignor: shareAssignor, Epoch: g.epoch, AssignmentEpoch: g.assignmentEpoch}
	for _, m := range sortedValues(g.members) {
		d.Members = append(d.Members, ShareMemberDescription{
			ID: m.id, Rack: m.rack, Client: m.client, Epoch: m.epoch, Topics: m.topics, Assignment: byTopic(m.assigned),
		})
	}
	return d
}

func (g *shareGroup) snapshot(*metadata.Image) *Snapshot {
	snapshot := &Snapshot{Assignor: shareAssignor}
	snapshot.Shared = &SharedProgress{group: g.id, partitions: g.states.initialized}
	for _, m := range sortedValues(g.members) {
		snapshot.Members = append(snapshot.Members, MemberSnapshot{ID: m.id, Client: m.client, Assignment: m.assigned})
	}
	return snapshot
}
