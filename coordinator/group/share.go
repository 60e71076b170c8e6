package group

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/group/assignor"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

const (
	// ShareType is both the type and the protocol type of a share group.
	ShareType     = "share"
	shareAssignor = "simple"
)

// ErrShareGroup refuses to change the committed offsets of a share group. Unlike for a missing group, every version of an
// API has this code.
var ErrShareGroup = errcode.New(kerr.GroupIDNotFound, "A share group has no committed offsets: use another group id.")

// shareGroup is a share group (KIP-932). Several members may have one partition, so a member takes its target at once and
// never revokes. The group commits no offsets. How far it has come in a partition is kept by the share coordinator, and a
// partition is assigned only once its state there is initialized. A member's target is sorted.
type shareGroup struct {
	modernGroup[*shareMember, []metadata.PartitionID]

	states shareStates
	// statesBytes is the size of the record that holds states, and 0 while there is none.
	statesBytes int
	calls       stateCalls
}

// shareMember is a member of a share group.
type shareMember struct {
	memberCore
	shareMemberMetadata
	shareAssignment
}

// shareMemberMetadata is what a member has said of itself.
type shareMemberMetadata struct {
	rack   string
	client Client
	topics []string // sorted
}

// shareAssignment is a member's current assignment.
type shareAssignment struct {
	memberEpochs
	assigned []metadata.PartitionID // sorted
}

func newShareGroup(s *shard, id string) *shareGroup {
	g := new(shareGroup)
	g.modernGroup = newModernGroup[*shareMember, []metadata.PartitionID](s, id, g, modernRecordTypes{
		groupMetadata: shareGroupMetadataRecord, targetMetadata: shareTargetMetadataRecord,
		memberMetadata: shareMemberMetadataRecord, targetAssignment: shareTargetAssignmentRecord,
		currentAssignment: shareCurrentAssignmentRecord,
	})
	return g
}

// shareGroup returns a share group, or GROUP_ID_NOT_FOUND.
func (s *shard) shareGroup(id string) (*shareGroup, error) {
	return groupAs[*shareGroup](s.find(id), id, ShareType)
}

// shareGroupOrNew creates the group if its id is free. No group of another type ever becomes a share group, not even an empty one.
func (s *shard) shareGroupOrNew(e *coordinator.Event, id string) (*shareGroup, error) {
	if s.find(id) == nil {
		if err := s.admitGroup(e, id); err != nil {
			return nil, err
		}
		if err := e.Append(newShareGroup(s, id).epochRecord(firstGroupEpoch, 0)); err != nil {
			return nil, err
		}
	}
	return s.shareGroup(id)
}

func (g *shareGroup) newMember(id string) *shareMember {
	return &shareMember{memberCore: memberCore{id: id}}
}

func (g *shareGroup) settings(e *coordinator.Event) config.ShareGroup {
	return g.shard.config.ShareGroups.Of(e.Image.GroupOverrides(g.id))
}

func (g *shareGroup) timeouts(e *coordinator.Event, _ *shareMember) (session, rebalance time.Duration) {
	return g.settings(e).SessionTimeout, 0
}

// resolveTopics adds the number of initialized partitions to the hash, so that the group epoch rises when more can be assigned.
func (g *shareGroup) resolveTopics(image *metadata.Image) (int64, func() []coordinator.Record) {
	topics := g.subscribedTopics(image)
	hash := hashTopics(topics)
	for _, t := range topics {
		hash += int64(len(partitionsOfTopic(g.states.initialized, t.ID)))
	}
	return hash, func() []coordinator.Record { return g.assign(topics) }
}

// assign runs the assignor, and returns the records of the targets that change.
func (g *shareGroup) assign(subscribed []*metadata.Topic) (records []coordinator.Record) {
	topics := make([]assignor.SharedTopic, len(subscribed))
	named := make(map[string]*assignor.SharedTopic, len(subscribed))
	for i, t := range subscribed {
		topics[i].Partitions = partitionsOfTopic(g.states.initialized, t.ID)
		named[t.Name] = &topics[i]
	}
	members := make([]assignor.Member, len(g.members))
	for i, m := range sortedValues(g.members) {
		members[i] = assignor.Member{ID: m.id, Previous: g.targets[m.id]}
		for _, name := range m.topics {
			if t := named[name]; t != nil {
				t.Subscribers = append(t.Subscribers, i)
			}
		}
	}
	for i, target := range assignor.Simple(members, topics) {
		if !slices.Equal(target, members[i].Previous) {
			records = append(records, g.targetRecord(members[i].ID, target))
		}
	}
	return records
}

func (g *shareGroup) subscribedTopics(image *metadata.Image) []*metadata.Topic {
	return existingTopics(image, slices.Collect(maps.Keys(g.subscribers)))
}

// state has none of the states of a rebalance, because no member ever waits for another.
func (g *shareGroup) state() string {
	if g.empty() {
		return "Empty"
	}
	return "Stable"
}

func (g *shareGroup) summary() Summary {
	return Summary{Listing{ID: g.id, ProtocolType: ShareType, State: g.state(), Type: ShareType}, len(g.members)}
}

// wantedTopics includes the topics in which the group has state.
func (g *shareGroup) wantedTopics(image *metadata.Image) []string {
	return appendTopicNames(slices.Collect(maps.Keys(g.subscribers)), image, slices.Values(g.states.initialized))
}

func (g *shareGroup) subscribedTo(topic string) bool { return g.subscribers[topic] > 0 }

func (g *shareGroup) yieldsToClassic() bool { return false }

func (g *shareGroup) validateCommit(*coordinator.Event, Committer) (partitionCheck, error) {
	return nil, ErrShareGroup
}

// validateFetch lets anybody find that there are no committed offsets.
func (g *shareGroup) validateFetch(*string, int32) error { return nil }

func (g *shareGroup) validateOffsetDelete() error { return ErrShareGroup }

// resume also takes up the calls that the last coordinator may not have finished.
func (g *shareGroup) resume(e *coordinator.Event) {
	g.modernGroup.resume(e)
	g.calls.spentEpoch = g.epoch
	g.maintainStates(e)
}

func (g *shareGroup) retire(*coordinator.Event) { g.calls.retry.Stop() }
