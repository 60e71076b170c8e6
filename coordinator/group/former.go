package group

import (
	"slices"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
)

// formerTopics is what a group's last member read. Without it, a topic would drop out of a stopped group's lag, and out
// of a reset, unless the group had committed there. It is in no record, so a new coordinator does not know it.
// It has at most one id for each topic of the cluster, and goes with its group.
type formerTopics struct{ ids []metadata.UUID }

// remember replaces the topics with those of the names that exist.
func (f *formerTopics) remember(image *metadata.Image, names []string) {
	f.ids = nil
	for _, t := range existingTopics(image, names) {
		f.ids = append(f.ids, t.ID)
	}
}

// forget drops a topic, if it is among them.
func (f *formerTopics) forget(t *metadata.Topic) {
	f.ids = slices.DeleteFunc(f.ids, func(id metadata.UUID) bool { return id == t.ID })
}

// names leaves out the topics that have been deleted, even if they were made again.
func (f *formerTopics) names(image *metadata.Image) (names []string) {
	for _, id := range f.ids {
		if t := image.Topic(id); t != nil {
			names = append(names, t.Name)
		}
	}
	return names
}

func (g *classicGroup) former() *formerTopics  { return &g.lastRead }
func (g *consumerGroup) former() *formerTopics { return &g.lastRead }

// FormerTopics names the topics that the last member of an empty group read, as far as this coordinator has seen.
func (c *Coordinator) FormerTopics(id string) (names []string) {
	coordinator.Peek(c.Runtime, c.ShardOf(id), func(s *shard, e *coordinator.Event) {
		if g := s.find(id); g != nil && g.empty() {
			names = g.former().names(e.Image)
		}
	})
	return names
}
