package group

import (
	"iter"
	"maps"
	"slices"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
)

// A glance is for the console and the metrics. It answers at once while replication stalls, which is
// when it is needed most, and so may include a change that is not committed yet.

// Summary is a group of either protocol, in brief.
type Summary struct {
	Listing
	MemberCount int
}

// Snapshot is a group of either protocol.
type Snapshot struct {
	Summary
	Assignor string
	// Members is in the order of their ids.
	Members []GlancedMember
	Progress
}

// Progress is what a group reads, and how far it has come.
type Progress struct {
	// Topics are those that exist and in which the group has an offset, an assignment or a subscription.
	// An empty group also has those that its last member read. They are in the order of their names.
	Topics []*metadata.Topic
	// Committed may hold offsets of a topic that has just been deleted.
	Committed map[metadata.PartitionID]int64
}

// GlancedMember is a member of a group of either protocol.
type GlancedMember struct {
	ID, InstanceID string
	Client         Client
	// Assignment is sorted. It is empty in a group of others than consumers.
	Assignment []metadata.PartitionID
}

// Summaries lists the groups of the shards that are loaded, in no order, and says which those are.
func (c *Coordinator) Summaries() (all []Summary, loaded []coordinator.Shard) {
	for _, at := range c.Shards() {
		if coordinator.Peek(c.Runtime, at, func(s *shard, _ *coordinator.Event) {
			for _, id := range s.ids() {
				all = append(all, summarize(s.find(id)))
			}
		}) {
			loaded = append(loaded, at)
		}
	}
	return all, loaded
}

func summarize(g group) Summary {
	s := Summary{Listing: g.listing()}
	switch g := g.(type) {
	case *classicGroup:
		s.MemberCount = len(g.members)
	case *consumerGroup:
		s.MemberCount = len(g.members)
	}
	return s
}

// Snapshot returns a group, or nil if there is none. It reports false unless the group's shard is loaded.
func (c *Coordinator) Snapshot(id string) (glance *Snapshot, loaded bool) {
	loaded = coordinator.Peek(c.Runtime, c.ShardOf(id), func(s *shard, e *coordinator.Event) {
		switch g := s.find(id).(type) {
		case *classicGroup:
			glance = g.snapshot(e.Image)
			glance.Progress = s.progress(e.Image, glance, g.wantedTopics())
		case *consumerGroup:
			glance = g.snapshot()
			glance.Progress = s.progress(e.Image, glance, g.wantedTopics(e.Image))
		}
	})
	return glance, loaded
}

func (g *classicGroup) snapshot(image *metadata.Image) *Snapshot {
	glance := &Snapshot{Summary: summarize(g), Assignor: g.protocol}
	for _, m := range g.describe().Members {
		member := GlancedMember{ID: m.ID, InstanceID: m.InstanceID, Client: m.Client}
		if g.protocolType == consumerProtocolType {
			member.Assignment, _ = decodeClassicAssignment(image, m.Assignment)
		}
		glance.Members = append(glance.Members, member)
	}
	return glance
}

func (g *consumerGroup) snapshot() *Snapshot {
	d := g.describe()
	glance := &Snapshot{Summary: summarize(g), Assignor: d.Assignor}
	for _, m := range d.Members {
		member := GlancedMember{ID: m.ID, InstanceID: m.InstanceID, Client: m.Client}
		for _, t := range m.Assignment {
			for _, index := range t.Partitions {
				member.Assignment = append(member.Assignment, metadata.PartitionID{Topic: t.ID, Index: index})
			}
		}
		glance.Members = append(glance.Members, member)
	}
	return glance
}

// wantedTopics names the topics that the members subscribe to.
func (g *classicGroup) wantedTopics() []string { return slices.Collect(maps.Keys(g.subscriptions())) }

// wantedTopics names the topics that the members subscribe to. What a pattern matches is taken from the
// target assignment, which leaves out the topics that the ACLs hide from a member.
func (g *consumerGroup) wantedTopics(image *metadata.Image) []string {
	names := slices.Collect(maps.Keys(g.subscribers))
	for _, target := range g.targets {
		names = appendTopicNames(names, image, slices.Values(target))
	}
	return names
}

func (s *shard) progress(image *metadata.Image, g *Snapshot, subscribed []string) Progress {
	committed := map[metadata.PartitionID]int64{}
	for p, stored := range s.offsets.of(g.ID).committed {
		if stored.Offset >= 0 { // committing -1 is how some clients clear an offset
			committed[metadata.PartitionID{Topic: stored.topicID, Index: p.Index}] = stored.Offset
		}
	}
	names := appendTopicNames(subscribed, image, maps.Keys(committed))
	for _, m := range g.Members {
		names = appendTopicNames(names, image, slices.Values(m.Assignment))
	}
	if found := s.find(g.ID); found.empty() {
		names = append(names, found.former().names(image)...)
	}
	return Progress{Topics: existingTopics(image, names), Committed: committed}
}

// appendTopicNames appends the name of each partition's topic, unless it is gone.
func appendTopicNames(names []string, image *metadata.Image, partitions iter.Seq[metadata.PartitionID]) []string {
	for id := range partitions {
		if t := image.Topic(id.Topic); t != nil {
			names = append(names, t.Name)
		}
	}
	return names
}
