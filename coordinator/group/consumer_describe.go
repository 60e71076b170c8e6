package group

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/coordinator"
)

// ConsumerDescription is a consumer group as ConsumerGroupDescribe shows it.
type ConsumerDescription struct {
	State, Assignor        string
	Epoch, AssignmentEpoch int32
	Members                []ConsumerMemberDescription // sorted by id
}

// ConsumerMemberDescription is a member of a consumer group. An empty string stands for nothing said.
type ConsumerMemberDescription struct {
	ID, InstanceID, Rack string
	Client               Client
	Epoch                int32
	Topics               []string
	Pattern              string
	// Assignment includes what the member has yet to revoke.
	Assignment, Target []TopicPartitions
	// Classic is set for a member that speaks the classic protocol.
	Classic bool
}

// DescribeConsumerGroups describes each group. A classic one gets GROUP_ID_NOT_FOUND, on which
// clients ask again with DescribeGroups.
func (c *Coordinator) DescribeConsumerGroups(ctx context.Context, ids []string) []Outcome[ConsumerDescription] {
	outcomes := runEach(ctx, c, ids, func(s *shard, _ *coordinator.Event, i int) (ConsumerDescription, error) {
		g, err := s.consumerGroup(ids[i])
		if err != nil {
			return ConsumerDescription{}, err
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

func (g *consumerGroup) describe() ConsumerDescription {
	d := ConsumerDescription{State: g.state(), Assignor: g.assignorName(), Epoch: g.epoch, AssignmentEpoch: g.assignmentEpoch}
	for _, id := range slices.Sorted(maps.Keys(g.members)) {
		m := g.members[id]
		held := sortedPartitions(slices.Concat(m.assigned, m.revoking).partitions())
		d.Members = append(d.Members, ConsumerMemberDescription{
			ID: id, InstanceID: m.instanceID, Rack: m.rack, Client: m.client, Epoch: m.epoch, Topics: m.topics, Pattern: m.pattern,
			Assignment: byTopic(held), Target: byTopic(g.targets[id]), Classic: m.classic != nil,
		})
	}
	return d
}
