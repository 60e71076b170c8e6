package group

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
)

// ConsumerDescription is a consumer group as ConsumerGroupDescribe shows it.
type ConsumerDescription struct {
	State, Assignor        string
	Epoch, AssignmentEpoch int32
	Members                []ConsumerMemberDescription // sorted by id
}

// ConsumerMemberDescription is a member of a consumer group. A string is empty if the member has not given it.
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

// DescribeConsumerGroups describes each group. A group of another type gets GROUP_ID_NOT_FOUND, on which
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
	for _, m := range sortedValues(g.members) {
		d.Members = append(d.Members, ConsumerMemberDescription{
			ID: m.id, InstanceID: m.instanceID, Rack: m.rack, Client: m.client, Epoch: m.epoch, Topics: m.topics, Pattern: m.pattern,
			Assignment: byTopic(m.owned()), Target: byTopic(g.targets[m.id]), Classic: m.classic != nil,
		})
	}
	return d
}

func (g *consumerGroup) snapshot(*metadata.Image) *Snapshot {
	snapshot := &Snapshot{Assignor: g.assignorName()}
	for _, m := range sortedValues(g.members) {
		snapshot.Members = append(snapshot.Members, MemberSnapshot{
			ID: m.id, InstanceID: m.instanceID, Client: m.client, Assignment: m.owned(),
		})
	}
	return snapshot
}

// wantedTopics takes what a pattern matches from the target assignment, which leaves out the topics that the ACLs hide from a member.
func (g *consumerGroup) wantedTopics(image *metadata.Image) []string {
	names := slices.Collect(maps.Keys(g.subscribers))
	for _, target := range g.targets {
		names = appendTopicNames(names, image, slices.Values(target))
	}
	return names
}
