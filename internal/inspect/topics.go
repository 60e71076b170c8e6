package inspect

import (
	"context"
	"slices"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/config"
	"github.com/kserve-broker/kserve/internal/fault"
)

// TopicList is a page of topics, in the order of their names with the internal ones last.
type TopicList struct {
	Total  int     `json:"total"`
	Topics []Topic `json:"topics"`
}

// Topic is a topic in brief. Records and Size leave out what is on brokers that have not answered.
type Topic struct {
	Name            string `json:"name"`
	ID              string `json:"id"`
	Internal        bool   `json:"internal"`
	Partitions      int32  `json:"partitions"`
	Factor          int    `json:"replication_factor"`
	MinISR          int    `json:"min_insync_replicas"`
	UnderReplicated int    `json:"under_replicated"`
	BelowMinimum    int    `json:"below_minimum"`
	Offline         int    `json:"offline"`
	Records         int64  `json:"records"`
	Size            int64  `json:"size_bytes"`
	Tiered          bool   `json:"tiered"`
	TierSize        int64  `json:"tier_size_bytes"`
	TierBacklog     int64  `json:"tier_backlog_bytes"`
}

// TopicFilter picks topics.
type TopicFilter struct {
	Search string
	// Internal includes the internal topics, and Unhealthy leaves out those with every replica in sync.
	Internal, Unhealthy bool
}

// holding is a broker's share of a topic: the offsets in the partitions that it leads, and the bytes in all.
type holding struct {
	Records, Size, Tiered, Backlog int64
}

var holdingQuery = aboutEach("holding", func(n *Node, id metadata.UUID) (h holding) {
	t := n.Image().Topic(id)
	if t == nil {
		return h
	}
	for p := range t.Partitions() {
		s, _ := n.Replicas.Stats(p.ID)
		if h.Size += s.Size; s.Leads && p.Leader == n.Config.ID {
			h.Records += int64(s.HighWatermark - s.Start)
			h.Tiered, h.Backlog = h.Tiered+s.Tiered, h.Backlog+s.Backlog
		}
	}
	return h
})

// Topics lists topics.
func (c *Cluster) Topics(ctx context.Context, filter TopicFilter, page Page) TopicList {
	image := c.Metadata()
	var found []*metadata.Topic
	for t := range image.Topics() {
		if !matches(t.Name, filter.Search) || metadata.IsInternal(t.Name) && !filter.Internal {
			continue
		}
		if filter.Unhealthy {
			if h := HealthOf(image, t.Partitions()); h.Offline+h.UnderReplicated == 0 {
				continue
			}
		}
		found = append(found, t)
	}
	slices.SortFunc(found, func(a, b *metadata.Topic) int { return usersFirst(a.Name, b.Name) })
	return TopicList{len(found), c.describeTopics(ctx, image, cut(found, page))}
}

// Topic describes one topic.
func (c *Cluster) Topic(ctx context.Context, name string) (Topic, error) {
	image := c.Metadata()
	t, err := findTopic(image, name)
	if err != nil {
		return Topic{}, err
	}
	return c.describeTopics(ctx, image, []*metadata.Topic{t})[0], nil
}

func findTopic(image *metadata.Image, name string) (*metadata.Topic, error) {
	if t := image.TopicNamed(name); t != nil {
		return t, nil
	}
	return nil, fault.Refusal(fault.ErrNotFound, "there is no topic %.250q: /api/v1/topics lists them", name)
}

func (c *Cluster) describeTopics(ctx context.Context, image *metadata.Image, topics []*metadata.Topic) []Topic {
	hosted := map[config.NodeID][]metadata.UUID{}
	for _, t := range topics {
		for p := range t.Partitions() {
			for _, id := range p.Replicas {
				if ids := hosted[id]; len(ids) == 0 || ids[len(ids)-1] != t.ID {
					hosted[id] = append(ids, t.ID)
				}
			}
		}
	}
	holdings, described := gather(ctx, c, holdingQuery, hosted), make([]Topic, len(topics))
	for i, t := range topics {
		health := HealthOf(image, t.Partitions())
		d := Topic{
			Name: t.Name, ID: t.ID.String(), Internal: metadata.IsInternal(t.Name), Partitions: t.Len(), MinISR: image.TopicMinISR(t),
			UnderReplicated: health.UnderReplicated, BelowMinimum: health.BelowMinimum, Offline: health.Offline, Tiered: t.Tiered(),
		}
		if p := t.Partition(0); p != nil {
			d.Factor = p.Factor()
		}
		for id := range holdings {
			h := holdings[id][t.ID]
			d.Size += h.Size
			if image.Load(id).Leads > 0 { // a broker that is cut off believes that it still leads
				d.Records += h.Records
				d.TierSize, d.TierBacklog = d.TierSize+h.Tiered, d.TierBacklog+h.Backlog
			}
		}
		described[i] = d
	}
	return described
}
