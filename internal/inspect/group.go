package inspect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/internal/config"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/protocol/record"
)

// maxAssigned is how many of its partitions are listed with a member. Each partition names its member too.
const maxAssigned = 100

// Group is a group with a page of its members and a page of its partitions.
type Group struct {
	GroupSummary
	Assignor string `json:"assignor"`
	// Members is in the order of their ids.
	Members []Member `json:"members"`
	// Total counts the partitions in which the group has an offset or a member.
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
}

// Assignment is some partitions of a topic.
type Assignment struct {
	Topic      string  `json:"topic"`
	Partitions []int32 `json:"partitions"`
}

// GroupPartition is where a group stands in a partition. A figure that is not known is -1.
type GroupPartition struct {
	Topic         string        `json:"topic"`
	Index         int32         `json:"partition"`
	Committed     int64         `json:"committed"`
	Start         record.Offset `json:"log_start"`
	HighWatermark record.Offset `json:"high_watermark"`
	Lag           int64         `json:"lag"`
	// Member is the id of the member that is assigned the partition, or empty.
	Member string `json:"member"`
}

// GroupView picks a group, and the pages of its two lists.
type GroupView struct {
	Name                string
	Members, Partitions Page
}

// Group describes a group.
func (c *Cluster) Group(ctx context.Context, view GroupView) (Group, error) {
	g, _, err := askCoordinator(ctx, c, view.Name, groupErrand.from(c), view)
	return g, err
}

// askCoordinator puts a question to a group's coordinator, whose answer is nil if there is no such group.
func askCoordinator[Q, A any](ctx context.Context, c *Cluster, name string, q query[Q, *A], question Q) (none A, at config.NodeID, _ error) {
	notFound := fault.Refusal(fault.ErrNotFound, "there is no group %.250q: /api/v1/groups lists them", name)
	t := c.Metadata().TopicNamed(metadata.OffsetsTopic)
	if t == nil {
		return none, at, notFound
	}
	shard := t.Partition(int32(coordinator.ShardAmong(name, t.Len())))
	if at = shard.Leader; at == metadata.NoNode {
		return none, at, unavailable("the group has no coordinator, as %s has no leader: see /api/v1/cluster for what is wrong", t.Describe(shard.ID.Index))
	}
	ctx, cancel := context.WithTimeout(ctx, errandPatience)
	defer cancel()
	switch answer, err := q.ask(ctx, c, at, question); {
	case err != nil:
		return none, at, unavailable("the group's coordinator has not answered: %v: try again in a moment", err)
	case answer == nil:
		return none, at, notFound
	default:
		return *answer, at, nil
	}
}

// glance returns a group, or nil if there is none, with its offsets.
func (n *Node) glance(name string) (*group.Glance, []group.Committed, error) {
	g, loaded := n.Groups.Glance(name)
	offsets, stillLoaded := n.Groups.AppendCommitted(nil, name)
	if !loaded || !stillLoaded {
		return nil, nil, fmt.Errorf("broker %d has not loaded the group", n.Config.ID)
	}
	return g, offsets, nil
}

var groupErrand = errand[GroupView, *Group]{"group", func(ctx context.Context, c *Cluster, n *Node, view GroupView) (*Group, error) {
	glance, offsets, err := n.glance(view.Name)
	if glance == nil {
		return nil, err
	}
	image, m := c.Metadata(), marks{}
	m.want(offsets)
	for _, member := range glance.Members {
		for _, id := range member.Assignment {
			m[id] = nil
		}
	}
	m.fill(ctx, c, image)

	g := &Group{GroupSummary: summaryOf(glance.Summary, n.Config.ID), Assignor: glance.Assignor, Members: []Member{}}
	for _, member := range cut(glance.Members, view.Members) {
		g.Members = append(g.Members, describeMember(image, member))
	}
	partitions, topics := groupPartitions(image, glance.Members, offsets, m), map[string]bool{}
	for _, p := range partitions {
		if p.Committed != unknown {
			topics[p.Topic], g.Lag, g.LagPartial = true, g.Lag+max(p.Lag, 0), g.LagPartial || p.Lag == unknown
		}
	}
	g.TopicCount, g.Total, g.Partitions = len(topics), len(partitions), cut(partitions, view.Partitions)
	return g, nil
}}

func describeMember(image *metadata.Image, m group.GlancedMember) Member {
	return Member{
		ID: m.ID, InstanceID: m.InstanceID, ClientID: m.Client.ID, Host: m.Client.Host,
		PartitionCount: len(m.Assignment), Assignments: byTopic(image, cut(m.Assignment, Page{Limit: maxAssigned})),
	}
}

// byTopic sorts partitions under the names of their topics, and leaves out those of deleted ones.
func byTopic(image *metadata.Image, ids []metadata.PartitionID) []Assignment {
	indexes, list := map[string][]int32{}, []Assignment{}
	for _, id := range ids {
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

// groupPartitions describes each partition that has an entry in the marks.
func groupPartitions(image *metadata.Image, members []group.GlancedMember, offsets []group.Committed, m marks) []GroupPartition {
	committed, owners := map[metadata.PartitionID]group.Committed{}, map[metadata.PartitionID]string{}
	for _, o := range offsets {
		committed[o.Partition] = o
	}
	for _, member := range members {
		for _, id := range member.Assignment {
			owners[id] = member.ID
		}
	}
	list := make([]GroupPartition, 0, len(m))
	for id, w := range m {
		t := image.Topic(id.Topic)
		if t == nil {
			continue
		}
		p := GroupPartition{Topic: t.Name, Index: id.Index, Committed: unknown, Start: unknown, HighWatermark: unknown, Lag: unknown, Member: owners[id]}
		if w != nil {
			p.Start, p.HighWatermark = w.Start, w.High
		}
		if o, ok := committed[id]; ok {
			p.Committed = o.Offset
			if lag, known := m.lag(o); known {
				p.Lag = lag
			}
		}
		list = append(list, p)
	}
	slices.SortFunc(list, func(a, b GroupPartition) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index))
	})
	return list
}
