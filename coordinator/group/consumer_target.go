package group

import (
	"errors"
	"hash/fnv"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/group/assignor"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// nextEpoch returns the record that calls for a new target.
func (g *consumerGroup) nextEpoch() coordinator.Record {
	return encodeGroupEpoch(g.id, g.epoch+1, g.topicsHash)
}

// updateTarget brings the targets up to date with the members, their topics and the ACLs. While none has
// changed, it costs nothing.
func (g *consumerGroup) updateTarget(e *coordinator.Event) error {
	version, due := g.shard.consumers.topicsVersion, g.epoch > g.assignmentEpoch
	if !due && g.topicsSeen == version && g.aclsSeen == e.Image.ACLs {
		return nil
	}
	views := g.views(e.Image)
	topics := g.subscribedTopics(e.Image, views)
	epoch, hash := g.epoch, hashTopics(topics)+hashAuthorized(views)
	var records []coordinator.Record
	if hash != g.topicsHash {
		epoch = max(epoch, g.assignmentEpoch+1)
		records = append(records, encodeGroupEpoch(g.id, epoch, hash))
	}
	if epoch > g.assignmentEpoch {
		// The assignment epoch comes last. Until it is written no member acts on the targets, and
		// they are computed again, so they need not fit into one batch.
		records = append(append(records, g.assign(topics, views)...), encodeAssignmentEpoch(g.id, epoch, e.Now))
	}
	if err := appendInParts(e, records); err != nil {
		return err
	}
	g.topicsSeen, g.aclsSeen = version, e.Image.ACLs
	return nil
}

// subscribedTopics returns those that exist, sorted by name.
func (g *consumerGroup) subscribedTopics(image *metadata.Image, views map[patternView][]string) []*metadata.Topic {
	names := slices.Collect(maps.Keys(g.subscribers))
	for _, shown := range views {
		names = append(names, shown...)
	}
	return existingTopics(image, names)
}

func existingTopics(image *metadata.Image, names []string) (topics []*metadata.Topic) {
	for _, name := range sortedNames(names) {
		if t := image.TopicNamed(name); t != nil {
			topics = append(topics, t)
		}
	}
	return topics
}

// hashTopics stands for all that an assignor learns of topics. It is 0 for none.
func hashTopics(topics []*metadata.Topic) int64 {
	if len(topics) == 0 {
		return 0
	}
	hash := fnv.New64a()
	for _, t := range topics {
		hash.Write(kbin.AppendInt32(kbin.AppendUuid(nil, t.ID), t.Len()))
	}
	return int64(hash.Sum64())
}

// assign runs the group's assignor, and returns the records of the targets that change.
func (g *consumerGroup) assign(subscribed []*metadata.Topic, views map[patternView][]string) (records []coordinator.Record) {
	topics := make([]assignor.Topic, len(subscribed))
	named := make(map[string]*assignor.Topic, len(subscribed))
	for i, t := range subscribed {
		topics[i] = assignor.Topic{ID: t.ID, Partitions: t.Len()}
		named[t.Name] = &topics[i]
	}
	members := make([]assignor.Member, len(g.members))
	for i, id := range slices.Sorted(maps.Keys(g.members)) {
		m := g.members[id]
		members[i] = assignor.Member{ID: id, InstanceID: m.instanceID, Previous: g.targets[id]}
		for _, names := range [][]string{m.topics, views[m.view()]} {
			for _, name := range names {
				if t := named[name]; t != nil && (len(t.Subscribers) == 0 || t.Subscribers[len(t.Subscribers)-1] != i) {
					t.Subscribers = append(t.Subscribers, i)
				}
			}
		}
	}
	for i, target := range assignor.Named(g.assignorName())(members, topics) {
		if !slices.Equal(target, members[i].Previous) {
			records = append(records, encodeTarget(g.id, members[i].ID, target))
		}
	}
	return records
}

// assignorName returns the assignor that most members ask for.
func (g *consumerGroup) assignorName() string { return g.elect(g.assignorVotes()) }

// changesAssignor reports whether the group gets another assignor if one member changes its vote.
func (g *consumerGroup) changesAssignor(from, to string) bool {
	votes := g.assignorVotes()
	before := g.elect(votes)
	votes[from]--
	votes[to]++
	return g.elect(votes) != before
}

func (g *consumerGroup) assignorVotes() map[string]int {
	votes := map[string]int{}
	for _, m := range g.members {
		votes[m.assignor]++
	}
	return votes
}

// elect returns the assignor with the most votes. In a tie, the settings' order decides.
func (g *consumerGroup) elect(votes map[string]int) string {
	return slices.MaxFunc(g.shard.config.ConsumerGroups.Assignors, func(a, b string) int { return votes[a] - votes[b] })
}

// appendInParts appends records in order, in as many batches as they need. After an error, some of
// them may have been appended.
func appendInParts(e *coordinator.Event, records []coordinator.Record) error {
	err := e.Append(records...)
	if !errors.Is(err, kerr.MessageTooLarge) || len(records) == 1 {
		return explainTooLarge(err)
	}
	half := len(records) / 2
	if err := appendInParts(e, records[:half]); err != nil {
		return err
	}
	return appendInParts(e, records[half:])
}

// explainTooLarge replaces MESSAGE_TOO_LARGE, which consumers do not expect of a coordinator.
func explainTooLarge(err error) error {
	if errors.Is(err, kerr.MessageTooLarge) {
		return errcode.New(kerr.UnknownServerError, "One member's subscription or assignment exceeds max.message.bytes of __consumer_offsets: raise that, or subscribe to less.")
	}
	return err
}

// reconcile moves a member one step towards its target, and reports whether its holding changed.
func (g *consumerGroup) reconcile(e *coordinator.Event, m *consumerMember, owned ownership) (bool, error) {
	if err := g.updateTarget(e); err != nil {
		return false, err
	}
	next, changed := m.step(g.assignmentEpoch, g.targets[m.id], owned, g.holders)
	if !changed && m.progress == memberUnrevoked {
		next, changed = m.narrow(func(id metadata.UUID) bool {
			t := e.Image.Topic(id)
			return t == nil || g.subscribes(m, t.Name) // a deleted topic goes with the next step
		})
	}
	if !changed {
		return false, nil
	}
	if err := e.Append(encodeHolding(g.id, m.id, &next)); err != nil {
		return false, explainTooLarge(err)
	}
	m.clearDeadline()
	if m.progress == memberUnrevoked {
		g.setDeadline(e, m)
	}
	return true, nil
}

func (g *consumerGroup) subscribes(m *consumerMember, topic string) bool {
	_, named := slices.BinarySearch(m.topics, topic)
	return named || m.pattern != "" && g.patterns[m.pattern].matches(topic)
}
