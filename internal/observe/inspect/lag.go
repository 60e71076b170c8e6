package inspect

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/internal/observe/lag"
	"github.com/kserve-broker/kserve/internal/observe/query"
	"github.com/kserve-broker/kserve/protocol/record"
)

// watermarks are the bounds of a partition's log.
type watermarks struct {
	Start, High record.Offset
	// End is 0 in the answer of a node of an earlier release.
	End record.Offset
}

// watermarkQuery answers with nil for a partition that the broker does not lead.
var watermarkQuery = query.AboutEach("watermarks", func(n *query.Node, id metadata.PartitionID) *watermarks {
	if s, ok := n.Replicas.Stats(id); ok && s.Leads && !s.Offline {
		return &watermarks{Start: s.Start, High: s.HighWatermark, End: s.End}
	}
	return nil
})

// logBounds has an entry for each partition whose leader has answered.
type logBounds map[metadata.PartitionID]*lag.Log

// boundsOf asks the leaders of all partitions of the topics that some groups read. Before that, it adds the start offsets
// to the share groups among them.
func boundsOf(ctx context.Context, c query.Process, n *query.Node, groups ...group.Progress) logBounds {
	brief, cancel := context.WithTimeout(ctx, query.Timeout/2) // The leaders have the rest of the query's time.
	defer cancel()
	n.Groups.AddShareOffsets(brief, groups...)

	seen := map[metadata.UUID]bool{}
	led := map[ids.Node][]metadata.PartitionID{}
	image := c.Metadata()
	for _, g := range groups {
		for _, read := range g.Topics {
			t := image.Topic(read.ID)
			if t == nil || seen[t.ID] {
				continue
			}
			seen[t.ID] = true
			for p := range t.Partitions() {
				if p.Leader != ids.NoNode {
					led[p.Leader] = append(led[p.Leader], p.ID)
				}
			}
		}
	}
	bounds := logBounds{}
	for _, answers := range query.Gather(ctx, c, watermarkQuery, led) {
		for id, w := range answers {
			if w != nil {
				bounds[id] = &lag.Log{Start: int64(w.Start), HighWatermark: int64(w.High), End: int64(w.End)}
			}
		}
	}
	return bounds
}

// position returns where a group stands in a partition.
func (b logBounds) position(g group.Progress, id metadata.PartitionID) lag.Position {
	switch offset, committed := g.Committed[id]; {
	case g.Shared != nil && g.Shared.Unknown[id]:
		return lag.Unknown(b[id])
	case g.Shared != nil && committed:
		return lag.InShared(b[id], offset, g.Shared.Completed[id])
	case committed:
		return lag.In(b[id], &offset)
	}
	return lag.In(b[id], nil)
}

// total adds up a group's positions in all partitions of some topics.
func (b logBounds) total(g group.Progress, topics ...*metadata.Topic) (total lag.Total) {
	for _, t := range topics {
		for p := range t.Partitions() {
			total.Add(b.position(g, p.ID))
		}
	}
	return total
}

// progressOf returns the progress of the named groups, and the bounds of the logs that they read.
// It leaves out a group that the broker does not coordinate any more.
func progressOf(ctx context.Context, c query.Process, n *query.Node, names []string) (map[string]group.Progress, logBounds) {
	groups := map[string]group.Progress{}
	for _, name := range names {
		if g, _ := n.Groups.Snapshot(name); g != nil {
			groups[name] = g.Progress
		}
	}
	return groups, boundsOf(ctx, c, n, slices.Collect(maps.Values(groups))...)
}

// GroupLag is how far a group is behind in a topic.
type GroupLag struct {
	Group, Topic string
	// Members counts those that are assigned a partition of the topic.
	Members int
	lag.Total
}

// GroupLags returns the lag of the groups that some local brokers coordinate, by group and topic.
// It leaves out a topic unless all its leaders have answered. If there are more than the limit, it keeps
// the largest lags and counts the others as omitted.
func (c *Cluster) GroupLags(ctx context.Context, coordinators []ids.Node, limit int) (lags []GroupLag, omitted int) {
	ctx, cancel := context.WithTimeout(ctx, query.FanOutTimeout)
	defer cancel()
	byName := func(a, b GroupLag) int { return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Topic, b.Topic)) }
	keepLargest := func(lags []GroupLag) []GroupLag {
		slices.SortFunc(lags, func(a, b GroupLag) int { return cmp.Or(cmp.Compare(b.Sum, a.Sum), byName(a, b)) })
		return lags[:min(limit, len(lags))]
	}
	nodes := map[ids.Node]*query.Node{}
	for _, id := range coordinators {
		if n := c.Awake(id); n != nil && n.Config.IsBroker {
			nodes[id] = n
		}
	}
	type brokerLags struct {
		lags  []GroupLag
		found int
	}
	image := c.Metadata()
	answers := query.InParallel(nodes, func(_ ids.Node, n *query.Node) (s brokerLags, _ error) {
		groups, bounds := progressOf(ctx, c, n, coordinatedBy(n, image))
		for name, g := range groups {
			for _, t := range g.Topics {
				if total := bounds.total(g, t); !total.Partial() {
					s.lags = append(s.lags, GroupLag{Group: name, Topic: t.Name, Members: g.Readers[t.ID], Total: total})
					s.found++
				}
			}
			if len(s.lags) > 2*limit {
				s.lags = keepLargest(s.lags)
			}
		}
		return s, nil
	})
	for _, s := range answers {
		lags = append(lags, s.lags...)
		omitted += s.found
	}
	lags = keepLargest(lags)
	omitted -= len(lags)
	slices.SortFunc(lags, byName)
	return lags, omitted
}

// coordinatedBy names the groups that a broker coordinates. A broker that is cut off believes that it still coordinates
// its groups, although its offsets are stale. A group therefore counts only if the image agrees.
func coordinatedBy(n *query.Node, image *metadata.Image) (names []string) {
	t := image.TopicNamed(metadata.OffsetsTopic)
	if t == nil {
		return nil
	}
	summaries, _ := n.Groups.Summaries()
	for _, g := range summaries {
		if t.Partition(int32(coordinator.ShardAmong(g.ID, t.Len()))).Leader == n.Config.ID {
			names = append(names, g.ID)
		}
	}
	return names
}
