package group

import (
	"iter"
	"maps"
	"slices"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
)

// Summaries and snapshots are for the console and the metrics, which are needed most while replication stalls.
// So they do not wait for a commit, and may include a change that is not committed yet.

// Summary is a group of any type, in brief.
type Summary struct {
	Listing
	MemberCount int
}

// Snapshot is a group of any type.
type Snapshot struct {
	Summary
	Assignor string
	// Problem says why the tasks of a streams group cannot run, and is otherwise empty.
	Problem string
	// Members is in the order of their ids.
	Members []MemberSnapshot
	Progress
}

// Progress is what a group reads, and how far it has come.
type Progress struct {
	// Topics are the existing topics in which the group has an offset, an assignment or a subscription.
	// An empty group also has the topics that its last member read. They are in the order of their names.
	Topics []*metadata.Topic
	// Committed may hold offsets of a topic that has just been deleted.
	// A share group's start offsets are here once [Coordinator.AddShareOffsets] has run.
	Committed map[metadata.PartitionID]int64
	// Readers counts the members that are assigned a partition of each topic.
	Readers map[metadata.UUID]int
	// Shared is nil unless the group is a share group.
	Shared *SharedProgress
}

// MemberSnapshot is a member of a group of any type.
type MemberSnapshot struct {
	ID, InstanceID string
	Client         Client
	// Assignment is sorted. It is empty if the members are not consumers.
	Assignment []metadata.PartitionID
	// Thread is nil unless the group is a streams group.
	Thread *ThreadSnapshot
}

// Summaries lists the groups of the shards that are loaded, and returns those shards too.
func (c *Coordinator) Summaries() (all []Summary, loaded []coordinator.Shard) {
	for _, at := range c.Shards() {
		if coordinator.Peek(c.Runtime, at, func(s *shard, _ *coordinator.Event) {
			for _, id := range s.ids() {
				all = append(all, s.find(id).summary())
			}
		}) {
			loaded = append(loaded, at)
		}
	}
	return all, loaded
}

// Snapshot returns a group, or nil if there is none. It reports false unless the group's shard is loaded.
func (c *Coordinator) Snapshot(id string) (snapshot *Snapshot, loaded bool) {
	loaded = coordinator.Peek(c.Runtime, c.ShardOf(id), func(s *shard, e *coordinator.Event) {
		if g := s.find(id); g != nil {
			snapshot = g.snapshot(e.Image)
			snapshot.Summary = g.summary()
			s.addProgress(e.Image, snapshot)
		}
	})
	return snapshot, loaded
}

// addProgress fills in what every type of group has.
func (s *shard) addProgress(image *metadata.Image, snapshot *Snapshot) {
	id, committed, readers := snapshot.ID, map[metadata.PartitionID]int64{}, map[metadata.UUID]int{}
	for p, stored := range s.offsets.of(id).committed {
		if stored.Offset >= 0 { // Some clients clear an offset by committing -1.
			committed[metadata.PartitionID{Topic: stored.topicID, Index: p.Index}] = stored.Offset
		}
	}
	g := s.find(id)
	names := appendTopicNames(g.wantedTopics(image), image, maps.Keys(committed))
	for _, m := range snapshot.Members {
		names = appendTopicNames(names, image, slices.Values(m.Assignment))
		for _, t := range byTopic(m.Assignment) {
			readers[t.ID]++
		}
	}
	if g.empty() {
		names = append(names, g.formerTopicNames(image)...)
	}
	snapshot.Topics, snapshot.Committed, snapshot.Readers = existingTopics(image, names), committed, readers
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
