package group

import (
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

// Glance is a group of either protocol.
type Glance struct {
	Summary
	Assignor string
	// Members is in the order of their ids.
	Members []GlancedMember
}

// GlancedMember is a member of a group of either protocol.
type GlancedMember struct {
	ID, InstanceID string
	Client         Client
	// Assignment is sorted. It is empty in a group of others than consumers.
	Assignment []metadata.PartitionID
}

// Committed is a group's offset in a partition.
type Committed struct {
	Partition metadata.PartitionID
	Offset    int64
}

// Summaries lists the groups of the shards that are loaded, in no order, and says how many those are.
func (c *Coordinator) Summaries() (all []Summary, shards int) {
	for _, at := range c.Shards() {
		if coordinator.Peek(c.Runtime, at, func(s *shard, _ *coordinator.Event) {
			for _, id := range s.ids() {
				all = append(all, summarize(s.find(id)))
			}
		}) {
			shards++
		}
	}
	return all, shards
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

// Glance returns a group, or nil if there is none. It reports false unless the group's shard is loaded.
func (c *Coordinator) Glance(id string) (glance *Glance, loaded bool) {
	loaded = coordinator.Peek(c.Runtime, c.ShardOf(id), func(s *shard, e *coordinator.Event) {
		switch g := s.find(id).(type) {
		case *classicGroup:
			glance = g.glance(e.Image)
		case *consumerGroup:
			glance = g.glance()
		}
	})
	return glance, loaded
}

func (g *classicGroup) glance(image *metadata.Image) *Glance {
	glance := &Glance{Summary: summarize(g), Assignor: g.protocol}
	for _, m := range g.describe().Members {
		member := GlancedMember{ID: m.ID, InstanceID: m.InstanceID, Client: m.Client}
		if g.protocolType == consumerProtocolType {
			member.Assignment, _ = decodeClassicAssignment(image, m.Assignment)
		}
		glance.Members = append(glance.Members, member)
	}
	return glance
}

func (g *consumerGroup) glance() *Glance {
	d := g.describe()
	glance := &Glance{Summary: summarize(g), Assignor: d.Assignor}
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

// AppendCommitted appends a group's offsets, in no order. It reports false unless the group's shard is
// loaded. An offset's topic may just have been deleted.
func (c *Coordinator) AppendCommitted(list []Committed, id string) (_ []Committed, loaded bool) {
	loaded = coordinator.Peek(c.Runtime, c.ShardOf(id), func(s *shard, _ *coordinator.Event) {
		for p, stored := range s.offsets.of(id).committed {
			if stored.Offset >= 0 { // committing -1 is how some clients clear an offset
				list = append(list, Committed{metadata.PartitionID{Topic: stored.topicID, Index: p.Index}, stored.Offset})
			}
		}
	})
	return list, loaded
}
