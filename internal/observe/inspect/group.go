package inspect

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/apierr"
	"github.com/kserve-broker/kserve/internal/observe/lag"
	"github.com/kserve-broker/kserve/internal/observe/query"
)

// maxAssigned is how many of its partitions are listed with a member. Each partition names its member too.
const maxAssigned = 100

// Group is a group with a page of its members and a page of its partitions.
type Group struct {
	GroupSummary
	Assignor string `json:"assignor"`
	// Problem says why the tasks of a streams group cannot run.
	Problem string `json:"problem,omitempty"`
	// Members is in the order of their ids.
	Members []Member `json:"members"`
	// Total counts all partitions of the group's topics.
	Total int `json:"total"`
	// Partitions is in the order of topic and number.
	Partitions []GroupPartition `json:"partitions"`
}

// Member is a member of a group.
type Member struct {
	ID         string `json:"id"`
	InstanceID string `json:"instance_id"`
	ClientID   string `json:"client_id"`
	Host       string `json:"host"`
	// PartitionCount counts all that it is assigned, of which Assignments lists the first 100.
	PartitionCount int          `json:"partition_count"`
	Assignments    []Assignment `json:"assignments"`
	// Thread is set only in a streams group.
	Thread *StreamThread `json:"thread,omitempty"`
}

// Assignment is some partitions of a topic.
type Assignment struct {
	Topic      string  `json:"topic"`
	Partitions []int32 `json:"partitions"`
}

// GroupPartition is where a group stands in a partition.
type GroupPartition struct {
	Topic string `json:"topic"`
	Index int32  `json:"partition"`
	lag.Position
	// Member is the id of the member that is assigned the partition, or empty.
	Member string `json:"member"`
	// SharedWith has the further members of a share group that are assigned the partition.
	SharedWith []string `json:"shared_with,omitempty"`
}

// GroupView picks a group, and the pages of its two lists.
type GroupView struct {
	Name                string
	Members, Partitions Page
}

// Group describes a group.
func (c *Cluster) Group(ctx context.Context, view GroupView) (Group, error) {
	g, _, err := askCoordinator(ctx, c, view.Name, groupQuery.From(c), view)
	return g, err
}

// askCoordinator puts a question to a group's coordinator. The query must answer with nil if there is no such group.
func askCoordinator[Q, A any](
	ctx context.Context, c *Cluster, name string, q query.Query[Q, *A], question Q,
) (none A, at ids.Node, _ error) {
	notFound := apierr.Errorf(apierr.ErrNotFound, "there is no group %.250q", name)
	if !c.followsController() {
		notFound = admin.Unavailable(
			"there is no telling whether group %.250q exists, as no controller can be reached: try again later", name)
	}
	t := c.Metadata().TopicNamed(metadata.OffsetsTopic)
	if t == nil {
		return none, at, notFound
	}
	shard := t.Partition(int32(coordinator.ShardAmong(name, t.Len())))
	at = shard.Leader
	if at == ids.NoNode {
		return none, at, admin.Unavailable("the group has no coordinator, as %s has no leader: bring its replicas back",
			t.Describe(shard.ID.Index))
	}
	ctx, cancel := context.WithTimeout(ctx, query.FanOutTimeout)
	defer cancel()
	switch answer, err := q.Ask(ctx, c, at, question); {
	case err != nil:
		return none, at, admin.Unavailable("the group's coordinator has not answered: %v: try again in a moment", err)
	case answer == nil:
		return none, at, notFound
	default:
		return *answer, at, nil
	}
}

// groupSnapshot returns a group, or nil if there is none.
func groupSnapshot(n *query.Node, name string) (*group.Snapshot, error) {
	g, loaded := n.Groups.Snapshot(name)
	if !loaded {
		return nil, fmt.Errorf("broker %d has not loaded the group", n.Config.ID)
	}
	return g, nil
}

var groupQuery = query.FanOut[GroupView, *Group]{Name: "describe-group", Run: describeGroup}

func describeGroup(ctx context.Context, c query.Process, n *query.Node, view GroupView) (*Group, error) {
	snapshot, err := groupSnapshot(n, view.Name)
	if snapshot == nil {
		return nil, err
	}
	bounds := boundsOf(ctx, c, n, snapshot.Progress)
	partitions := groupPartitions(snapshot, bounds)
	g := &Group{
		GroupSummary: summaryOf(snapshot.Summary, n.Config.ID),
		Assignor:     snapshot.Assignor,
		Problem:      snapshot.Problem,
		Members:      []Member{},
		Total:        len(partitions),
		Partitions:   pageOf(partitions, view.Partitions),
	}
	g.Backlog = backlogOf(len(snapshot.Topics), bounds.total(snapshot.Progress, snapshot.Topics...))
	image := n.Image()
	for _, member := range pageOf(snapshot.Members, view.Members) {
		g.Members = append(g.Members, describeMember(image, member))
	}
	return g, nil
}

func describeMember(image *metadata.Image, m group.MemberSnapshot) Member {
	return Member{
		ID: m.ID, InstanceID: m.InstanceID, ClientID: m.Client.ID, Host: m.Client.Host,
		PartitionCount: len(m.Assignment), Assignments: byTopic(image, pageOf(m.Assignment, Page{Limit: maxAssigned})),
		Thread: describeThread(m.Thread),
	}
}

// byTopic sorts partitions under the names of their topics, and leaves out those of deleted ones.
func byTopic(image *metadata.Image, partitions []metadata.PartitionID) []Assignment {
	indexes, list := map[string][]int32{}, []Assignment{}
	for _, id := range partitions {
		if t := image.Topic(id.Topic); t != nil {
			indexes[t.Name] = append(indexes[t.Name], id.Index)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(indexes)) {
		slices.Sort(indexes[name])
		list = append(list, Assignment{name, indexes[name]})
	}
	return list
}

// groupPartitions describes every partition of a group's topics.
func groupPartitions(g *group.Snapshot, bounds logBounds) (list []GroupPartition) {
	readers := map[metadata.PartitionID][]string{}
	for _, member := range g.Members {
		for _, id := range member.Assignment {
			readers[id] = append(readers[id], member.ID)
		}
	}
	for _, t := range g.Topics {
		for p := range t.Partitions() {
			described := GroupPartition{Topic: t.Name, Index: p.ID.Index, Position: bounds.position(g.Progress, p.ID)}
			if members := readers[p.ID]; len(members) > 0 {
				described.Member, described.SharedWith = members[0], members[1:]
			}
			list = append(list, described)
		}
	}
	return list
}

// groupTopics is a coordinator's answer to [groupTopicsQuery].
type groupTopics struct {
	Type    string
	Members int
	Topics  []string
}

var groupTopicsQuery = query.Query[string, *groupTopics]{Name: "group-topics", Answer: topicsOfGroup}

func topicsOfGroup(_ context.Context, n *query.Node, name string) (*groupTopics, error) {
	g, err := groupSnapshot(n, name)
	if g == nil {
		return nil, err
	}
	answer := &groupTopics{Type: g.Type, Members: g.MemberCount}
	for _, t := range g.Topics {
		answer.Topics = append(answer.Topics, t.Name)
	}
	return answer, nil
}

// FindGroup is an [admin.GroupFinder].
func (c *Cluster) FindGroup(ctx context.Context, name string) (admin.Group, error) {
	g, coordinator, err := askCoordinator(ctx, c, name, groupTopicsQuery, name)
	return admin.Group{Type: g.Type, Coordinator: coordinator, Members: g.Members, Topics: g.Topics}, err
}
