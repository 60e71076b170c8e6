package inspect

import (
	"context"
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/observe/query"
)

// topicUsage is what one broker stores of a topic, or the sum over several brokers.
type topicUsage struct {
	// Replicas counts the logs that can be read, and Size is their size in bytes.
	Replicas int
	Size     int64

	// Counted says that Replicas and Led are filled in. The release before format 2 sends none of the three.
	Counted bool

	// The remaining fields cover the partitions that the broker leads.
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

var usageQuery = query.AboutEach("holding", func(n *query.Node, id metadata.UUID) (h topicUsage) {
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

// usageByBroker asks each broker that has replicas of some topics what it stores of them.
func (c *Cluster) usageByBroker(ctx context.Context, topics []*metadata.Topic) map[ids.Node]map[metadata.UUID]topicUsage {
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

// sumUsage adds up what the brokers store of a topic. Of Led, only the count is filled in.
func sumUsage(t *metadata.Topic, usage map[ids.Node]map[metadata.UUID]topicUsage) (sum topicUsage) {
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
	for id, byTopic := range usage {
		h, answered := byTopic[t.ID]
		if answered && !h.Counted { // A broker of the older release must not be shown as silent.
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
