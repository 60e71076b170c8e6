package group

import (
	"hash/fnv"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/group/assignor"
)

func (g *consumerGroup) resolveTopics(image *metadata.Image) (int64, func() []coordinator.Record) {
	views := g.views(image)
	names := slices.Collect(maps.Keys(g.subscribers))
	for _, shown := range views {
		names = append(names, shown...)
	}
	topics := existingTopics(image, names)
	return hashTopics(topics) + hashAuthorized(views), func() []coordinator.Record { return g.assign(topics, views) }
}

// hashTopics returns a hash of all that an assignor learns of topics. It is 0 if there are none.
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
	for i, m := range sortedValues(g.members) {
		members[i] = assignor.Member{ID: m.id, InstanceID: m.instanceID, Previous: g.targets[m.id]}
		for _, name := range slices.Concat(m.topics, views[m.view()]) {
			if t := named[name]; t != nil && (len(t.Subscribers) == 0 || t.Subscribers[len(t.Subscribers)-1] != i) {
				t.Subscribers = append(t.Subscribers, i)
			}
		}
	}
	for i, target := range assignor.Named(g.assignorName())(members, topics) {
		if !slices.Equal(target, members[i].Previous) {
			records = append(records, g.targetRecord(members[i].ID, target))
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

// reconcile moves a member one step towards its target, and reports whether its current assignment changed.
func (g *consumerGroup) reconcile(e *coordinator.Event, m *consumerMember, owned ownership) (bool, error) {
	if err := g.updateTarget(e); err != nil {
		return false, err
	}
	next, changed := m.step(g.assignmentEpoch, g.targets[m.id], owned, g.owners)
	if !changed && m.state == memberUnrevoked {
		next, changed = m.revokeUnwanted(func(id metadata.UUID) bool {
			t := e.Image.Topic(id)
			return t == nil || g.subscribes(m, t.Name) // A deleted topic is revoked in the next step.
		})
	}
	if !changed {
		return false, nil
	}
	if err := e.Append(g.assignmentRecord(m.id, next)); err != nil {
		return false, explainTooLarge(err)
	}
	m.clearDeadline()
	if m.state == memberUnrevoked {
		g.setDeadline(e, m)
	}
	return true, nil
}

func (g *consumerGroup) subscribes(m *consumerMember, topic string) bool {
	_, named := slices.BinarySearch(m.topics, topic)
	return named || m.pattern != "" && g.patterns[m.pattern].matches(topic)
}
