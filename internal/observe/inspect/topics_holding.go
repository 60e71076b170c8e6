package inspect

import (
	"context"
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/observe/query"
)

// holding is a broker's share of a topic, or the sum of several.
type holding struct {
	// Replicas counts the logs that can be read, and Size is theirs.
	Replicas int
	Size     int64

	// Counted is missing from the answer of the release before format 2, which tells neither Replicas nor Led.
	Counted bool

	// The rest are of the partitions that the broker leads.
	Led             leaderships
	Span            int64 `json:"Records"`
	Tiered, Backlog int64
	Waiting         int
}

// leaderships is a checksum of some partitions of a topic and their leader epochs. It has the same size for any number of them.
type leaderships struct {
	Count           int
	Indexes, Epochs int64
}

func (l *leaderships) add(p *metadata.Partition) {
	l.Count++
	l.Indexes += int64(p.ID.Index)
	l.Epochs += int64(p.LeaderEpoch)
}

var usageQuery = query.AboutEach("holding", func(n *query.Node, id metadata.UUID) (h holding) {
	h.Counted = true
	t := n.Image().Topic(id)
	if t == nil {
		return h
	}
	for p := range t.Partitions() {
		s, ok := n.Replicas.Stats(p.ID)
		if !ok || s.Offline {
			continue
		}
		h.Replicas++
		h.Size += s.Size
		if !s.Leads || p.Leader != n.Config.ID {
			continue
		}
		h.Led.add(p)
		h.Span += int64(s.HighWatermark - s.Start)
		h.Tiered += s.Tiered
		h.Backlog += s.Backlog
		if slices.ContainsFunc(s.Followers, isOverdue) {
			h.Waiting++
		}
	}
	return h
})

// holdings asks each broker that has replicas of some topics for its share of them.
func (c *Cluster) holdings(ctx context.Context, topics []*metadata.Topic) map[ids.Node]map[metadata.UUID]holding {
	hosted := map[ids.Node][]metadata.UUID{}
	for _, t := range topics {
		for p := range t.Partitions() {
			for _, id := range p.Replicas {
				if list := hosted[id]; len(list) == 0 || list[len(list)-1] != t.ID {
					hosted[id] = append(list, t.ID)
				}
			}
		}
	}
	return query.Gather(ctx, c, usageQuery, hosted)
}

// sumHoldings adds up the brokers' shares of a topic. Of Led, only the count is filled in.
func sumHoldings(t *metadata.Topic, holdings map[ids.Node]map[metadata.UUID]holding) (sum holding) {
	expected := map[ids.Node]leaderships{}
	assigned := map[ids.Node]int{}
	for p := range t.Partitions() {
		led := expected[p.Leader]
		led.add(p)
		expected[p.Leader] = led
		for _, id := range p.Replicas {
			assigned[id]++
		}
	}
	for id, shares := range holdings {
		h, answered := shares[t.ID]
		if answered && !h.Counted { // A broker that has yet to be upgraded is not silent.
			h.Replicas = assigned[id]
			h.Led = expected[id]
		}
		sum.Replicas += h.Replicas
		sum.Size += h.Size
		// A broker that is cut off believes that it still leads what others have taken over, which would count twice.
		if h.Led != expected[id] || h.Led.Count == 0 {
			continue
		}
		sum.Led.Count += h.Led.Count
		sum.Span += h.Span
		sum.Tiered += h.Tiered
		sum.Backlog += h.Backlog
		sum.Waiting += h.Waiting
	}
	return sum
}
