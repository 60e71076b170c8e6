package group

import (
	"slices"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
)

// formerTopics is what a group's last member read. Without it, the lag and an offset reset of a stopped group would leave
// out every topic in which the group had not committed. It is in no record, so a new coordinator does not know it. It holds
// at most one id for each topic of the cluster, and is freed with its group.
type formerTopics struct{ formerIDs []metadata.UUID }

// rememberTopics replaces the former topics. It skips the names of topics that do not exist.
func (f *formerTopics) rememberTopics(image *metadata.Image, names []string) {
	f.formerIDs = nil
	for _, t := range existingTopics(image, names) {
		f.formerIDs = append(f.formerIDs, t.ID)
	}
}

// forgetTopic drops a topic, if it is among them.
func (f *formerTopics) forgetTopic(t *metadata.Topic) {
	f.formerIDs = slices.DeleteFunc(f.formerIDs, func(id metadata.UUID) bool { return id == t.ID })
}

// formerTopicNames leaves out a topic that has been deleted, even if another of its name has been created.
func (f *formerTopics) formerTopicNames(image *metadata.Image) (names []string) {
	for _, id := range f.formerIDs {
		if t := image.Topic(id); t != nil {
			names = append(names, t.Name)
		}
	}
	return names
}

// FormerTopics names the topics that the last member of an empty group read, as far as this coordinator has seen.
func (c *Coordinator) FormerTopics(id string) (names []string) {
	coordinator.Peek(c.Runtime, c.ShardOf(id), func(s *shard, e *coordinator.Event) {
		if g := s.find(id); g != nil && g.empty() {
			names = g.formerTopicNames(e.Image)
		}
	})
	return names
}
