package inspect

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/internal/config"
	"github.com/kserve-broker/kserve/protocol/record"
)

// watermarks bound what consumers may read of a partition.
type watermarks struct {
	Start, High record.Offset
}

// watermarkQuery answers with nil for a partition that the broker does not lead.
var watermarkQuery = aboutEach("watermarks", func(n *Node, id metadata.PartitionID) *watermarks {
	if s, ok := n.Replicas.Stats(id); ok && s.Leads && !s.Offline {
		return &watermarks{s.Start, s.HighWatermark}
	}
	return nil
})

// marks has an entry for each partition of interest, which is nil until its leader has answered.
type marks map[metadata.PartitionID]*watermarks

// want notes the partitions of some offsets.
func (m marks) want(offsets []group.Committed) {
	for _, o := range offsets {
		m[o.Partition] = nil
	}
}

// fill asks the leaders.
func (m marks) fill(ctx context.Context, c *Cluster, image *metadata.Image) {
	led := map[config.NodeID][]metadata.PartitionID{}
	for id := range m {
		if p := image.Partition(id); p != nil && p.Leader != metadata.NoNode {
			led[p.Leader] = append(led[p.Leader], id)
		}
	}
	for _, answers := range gather(ctx, c, watermarkQuery, led) {
		maps.Copy(m, answers)
	}
}

// lag is the high watermark less the offset, as Kafka's tools have it, but never negative.
func (m marks) lag(o group.Committed) (lag int64, known bool) {
	if w := m[o.Partition]; w != nil {
		return max(int64(w.High)-o.Offset, 0), true
	}
	return 0, false
}

// topicLag is a group's lag in a topic, as far as leaders have answered.
type topicLag struct {
	lag     int64
	partial bool
}

// lags works out how far some of a broker's groups are behind, and gives each to visit with its
// place in the list: by topic, or nil if the broker does not coordinate it any more. The offsets are
// read twice, so that no more than one group's are held at a time.
func (n *Node) lags(ctx context.Context, c *Cluster, groups []string, visit func(int, map[*metadata.Topic]topicLag)) {
	var offsets []group.Committed
	image, m := c.Metadata(), marks{}
	for _, name := range groups {
		offsets, _ = n.Groups.AppendCommitted(offsets[:0], name)
		m.want(offsets)
	}
	m.fill(ctx, c, image)
	for i, name := range groups {
		var loaded bool
		if offsets, loaded = n.Groups.AppendCommitted(offsets[:0], name); !loaded {
			visit(i, nil)
			continue
		}
		byTopic := map[*metadata.Topic]topicLag{}
		for _, o := range offsets {
			if t := image.Topic(o.Partition.Topic); t != nil {
				lag, known := m.lag(o)
				byTopic[t] = topicLag{byTopic[t].lag + lag, byTopic[t].partial || !known}
			}
		}
		visit(i, byTopic)
	}
}

// GroupLag is how many offsets of a topic a group has yet to commit.
type GroupLag struct {
	Group, Topic string
	Lag          int64
}

// GroupLags returns the lag of the groups that some local brokers coordinate, by group and topic.
// It leaves out what a leader has not answered for. Past the limit it keeps the largest, and counts the rest.
func (c *Cluster) GroupLags(ctx context.Context, coordinators []config.NodeID, limit int) (lags []GroupLag, omitted int) {
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	byName := func(a, b GroupLag) int { return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Topic, b.Topic)) }
	keepLargest := func(lags []GroupLag) []GroupLag {
		slices.SortFunc(lags, func(a, b GroupLag) int { return cmp.Or(cmp.Compare(b.Lag, a.Lag), byName(a, b)) })
		return lags[:min(limit, len(lags))]
	}
	nodes := map[config.NodeID]*Node{}
	for _, id := range coordinators {
		if n := c.Awake(id); n != nil && n.Config.IsBroker {
			nodes[id] = n
		}
	}
	type share struct {
		lags  []GroupLag
		found int
	}
	shares := inParallel(nodes, func(_ config.NodeID, n *Node) (s share, _ error) {
		summaries, _ := n.Groups.Summaries()
		names := make([]string, len(summaries))
		for i, g := range summaries {
			names[i] = g.ID
		}
		n.lags(ctx, c, names, func(i int, byTopic map[*metadata.Topic]topicLag) {
			for t, l := range byTopic {
				if !l.partial {
					s.lags, s.found = append(s.lags, GroupLag{names[i], t.Name, l.lag}), s.found+1
				}
			}
			if len(s.lags) > 2*limit {
				s.lags = keepLargest(s.lags)
			}
		})
		return s, nil
	})
	for _, s := range shares {
		lags, omitted = append(lags, s.lags...), omitted+s.found
	}
	lags = keepLargest(lags)
	omitted -= len(lags)
	slices.SortFunc(lags, byName)
	// A broker that is cut off believes that it still coordinates.
	return slices.CompactFunc(lags, func(a, b GroupLag) bool { return byName(a, b) == 0 }), omitted
}
