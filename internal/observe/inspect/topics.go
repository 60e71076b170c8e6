package inspect

import (
	"context"
	"slices"
	"sync"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/admin"
)

// TopicList is a page of topics, in the order of their names with the internal ones last.
type TopicList struct {
	Total  int     `json:"total"`
	Topics []Topic `json:"topics"`
}

// Topic is a topic in brief. A sum over brokers is nil if none has answered, and is marked as partial if only some have.
type Topic struct {
	Name       string `json:"name"`
	ID         string `json:"id"`
	Internal   bool   `json:"internal"`
	Deletable  bool   `json:"deletable"`
	Partitions int32  `json:"partitions"`
	Factor     int    `json:"replication_factor"`
	MinISR     int    `json:"min_insync_replicas"`

	// These three count partitions by the metadata, which takes a while to show a failure, and never does without a controller.
	UnderReplicated int `json:"under_replicated"`
	BelowMinimum    int `json:"below_minimum"`
	Offline         int `json:"offline"`
	// SilentLeaders counts the partitions whose leader has not answered for them.
	SilentLeaders int `json:"silent_leaders"`
	// Waiting counts the partitions whose leader has answered, and whose high watermark waits for an overdue follower.
	Waiting int `json:"waiting"`

	// OffsetSpan sums the high watermarks less the log starts. It is no count of records, since transaction
	// markers, aborted records and those that compaction has removed all have offsets.
	OffsetSpan        *int64 `json:"offset_span"`
	OffsetSpanPartial bool   `json:"offset_span_partial"`
	// Records is a deprecated name of OffsetSpan.
	Records     *int64 `json:"records"`
	Size        *int64 `json:"size_bytes"`
	SizePartial bool   `json:"size_partial"`
	Tiered      bool   `json:"tiered"`
	TierSize    *int64 `json:"tier_size_bytes"`
	TierBacklog *int64 `json:"tier_backlog_bytes"`
	TierPartial bool   `json:"tier_partial"`
}

// healthy reports whether every replica is in sync, has answered, and keeps up.
func (t Topic) healthy() bool {
	return t.Offline+t.UnderReplicated+t.SilentLeaders+t.Waiting == 0 && !t.SizePartial
}

// TopicFilter picks topics.
type TopicFilter struct {
	Search string
	// Internal includes the internal topics, and Unhealthy leaves out those whose replicas all answer, are in sync and keep up.
	Internal, Unhealthy bool
}

// Topics lists topics.
func (c *Cluster) Topics(ctx context.Context, filter TopicFilter, page Page) TopicList {
	image := c.Metadata()
	var found []*metadata.Topic
	for t := range image.Topics() {
		if matches(t.Name, filter.Search) && (filter.Internal || !metadata.IsInternal(t.Name)) {
			found = append(found, t)
		}
	}
	slices.SortFunc(found, func(a, b *metadata.Topic) int { return usersFirst(a.Name, b.Name) })
	if !filter.Unhealthy {
		return TopicList{len(found), c.describeTopics(ctx, image, pageOf(found, page))}
	}
	// The metadata alone does not show a broker that has just failed, so the brokers are asked about every topic.
	unhealthy := slices.DeleteFunc(c.describeTopics(ctx, image, found), Topic.healthy)
	return TopicList{len(unhealthy), pageOf(unhealthy, page)}
}

// Topic describes one topic.
func (c *Cluster) Topic(ctx context.Context, name string) (Topic, error) {
	image := c.Metadata()
	t, err := admin.FindTopic(image, name)
	if err != nil {
		return Topic{}, err
	}
	return c.describeTopics(ctx, image, []*metadata.Topic{t})[0], nil
}

func (c *Cluster) describeTopics(ctx context.Context, image *metadata.Image, topics []*metadata.Topic) []Topic {
	var (
		asking    sync.WaitGroup
		deletable bool
	)
	asking.Go(func() { deletable = c.allowsDeletion(ctx) })
	usage := c.usageByBroker(ctx, topics)
	asking.Wait()

	described := make([]Topic, len(topics))
	for i, t := range topics {
		described[i] = describeTopic(image, t, sumUsage(t, usage))
		described[i].Deletable = deletable && !described[i].Internal
	}
	return described
}

func describeTopic(image *metadata.Image, t *metadata.Topic, sum topicUsage) Topic {
	health := HealthOf(image, t.Partitions())
	d := Topic{
		Name: t.Name, ID: t.ID.String(), Internal: metadata.IsInternal(t.Name), Partitions: t.Len(), MinISR: image.TopicMinISR(t),
		UnderReplicated: health.UnderReplicated, BelowMinimum: health.BelowMinimum, Offline: health.Offline,
		SilentLeaders: int(t.Len()) - health.Offline - sum.Led.Count, Waiting: sum.Waiting, Tiered: t.Tiered(),
	}
	if p := t.Partition(0); p != nil {
		d.Factor = p.Factor()
	}
	replicas := 0
	for p := range t.Partitions() {
		replicas += len(p.Replicas)
	}

	d.SizePartial = sum.Replicas < replicas
	if sum.Replicas > 0 {
		d.Size = &sum.Size
	}
	d.OffsetSpanPartial = sum.Led.Count < int(t.Len())
	if sum.Led.Count > 0 {
		d.OffsetSpan = &sum.Span
	}
	d.Records = d.OffsetSpan
	d.TierPartial = d.Tiered && d.OffsetSpanPartial
	if sum.Led.Count > 0 || !d.Tiered {
		d.TierSize = &sum.Tiered
		d.TierBacklog = &sum.Backlog
	}
	return d
}
