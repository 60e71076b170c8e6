package group

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// firstGroupEpoch is that of a consumer group in which nothing has happened. It is above 0, which
// a member sends to join.
const firstGroupEpoch = 1

// consumerGroup is a group of the consumer protocol (KIP-848). Three kinds of epoch drive it.
//
// The group epoch rises when the members, their subscriptions or their topics change. The next
// heartbeat then computes a target for every member, and the assignment epoch catches up. Each
// member moves to its target by itself: it first revokes what it is to lose, and only then takes
// the assignment epoch as its member epoch, with those of its new partitions that nobody holds.
type consumerGroup struct {
	shard                  *shard
	id                     string
	epoch, assignmentEpoch int32
	// topicsHash stands for the ids and sizes of the subscribed topics in the group epoch.
	topicsHash int64
	members    map[string]*consumerMember
	targets    map[string][]metadata.PartitionID // by member id, sorted

	// Replay derives these from the members. Counts do not depend on the order of the records.
	static      map[string]*consumerMember   // by instance id
	holders     map[metadata.PartitionID]int // members that have the partition or have yet to revoke it
	subscribers map[string]int               // by topic name
	patterns    map[string]*topicPattern     // by expression
	protocols   map[string]int               // members of the classic protocol, by what they support
	classics    int                          // members of the classic protocol

	// topicsSeen is the shard's topicsVersion when topicsHash was last found to be right, and
	// aclsSeen the ACLs then.
	topicsSeen uint64
	aclsSeen   metadata.ACLs

	lastRead formerTopics
}

func newConsumerGroup(s *shard, id string) *consumerGroup {
	return &consumerGroup{
		shard: s, id: id, assignmentEpoch: firstGroupEpoch,
		members: map[string]*consumerMember{}, targets: map[string][]metadata.PartitionID{},
		static: map[string]*consumerMember{}, holders: map[metadata.PartitionID]int{},
		subscribers: map[string]int{}, patterns: map[string]*topicPattern{}, protocols: map[string]int{},
	}
}

// consumerGroup returns a group of the consumer protocol, or GROUP_ID_NOT_FOUND.
func (s *shard) consumerGroup(id string) (*consumerGroup, error) {
	if g := s.consumers.groups[id]; g != nil {
		return g, nil
	}
	if s.groups[id] != nil {
		return nil, errcode.New(kerr.GroupIDNotFound, "Group %s is not a consumer group.", id)
	}
	return nil, errcode.New(kerr.GroupIDNotFound, "Group %s not found.", id)
}

// member returns the member that a request comes from.
func (g *consumerGroup) member(id, instanceID string) (*consumerMember, error) {
	if instanceID == "" {
		if m := g.members[id]; m != nil {
			return m, nil
		}
		return nil, errcode.New(kerr.UnknownMemberID, "Member %s is not in group %s: join again.", id, g.id)
	}
	switch m := g.static[instanceID]; {
	case m == nil:
		return nil, errcode.New(kerr.UnknownMemberID, "No member of group %s has the instance id %s: join again.", g.id, instanceID)
	case m.id != id:
		return nil, errcode.New(kerr.FencedInstanceID, "Member %s has taken over the instance id %s.", m.id, instanceID)
	default:
		return m, nil
	}
}

func (g *consumerGroup) state() string {
	switch {
	case g.empty():
		return "Empty"
	case g.epoch > g.assignmentEpoch:
		return "Assigning"
	case !g.reconciled():
		return "Reconciling"
	}
	return "Stable"
}

// reconciled reports whether every member has reached its target in the group epoch.
func (g *consumerGroup) reconciled() bool {
	for _, m := range g.members {
		if m.epoch != g.epoch || m.progress != memberStable {
			return false
		}
	}
	return true
}

func (g *consumerGroup) listing() Listing {
	return Listing{ID: g.id, ProtocolType: consumerProtocolType, State: g.state(), Type: "consumer"}
}

func (g *consumerGroup) empty() bool { return len(g.members) == 0 }

// validateCommit takes an older epoch for the partitions that the member has held ever since (KIP-1251),
// so that a commit does not fail merely for crossing a heartbeat.
func (g *consumerGroup) validateCommit(_ *coordinator.Event, by Committer) (partitionCheck, error) {
	const firstWithEpoch, firstTransactionalWithEpoch = 9, 6
	anonymous := by.Transactional && by.Identity == Identity{Group: g.id, Generation: -1}
	if anonymous || by.Generation < 0 && g.empty() {
		return nil, nil
	}
	m := g.members[by.MemberID]
	switch {
	case m == nil:
		return nil, kerr.UnknownMemberID
	case !by.Transactional && m.classic == nil && by.Version < firstWithEpoch:
		return nil, kerr.UnsupportedVersion
	case by.Generation == m.epoch:
		return nil, nil
	}
	stale := m.wrongEpoch()
	if by.Transactional && by.Version < firstTransactionalWithEpoch {
		stale = kerr.IllegalGeneration
	}
	if by.Generation > m.epoch {
		return nil, stale
	}
	return func(id metadata.PartitionID) error {
		if since, held := m.heldSince(id); !held || by.Generation < since {
			return stale
		}
		return nil
	}, nil
}

func (g *consumerGroup) validateFetch(memberID *string, epoch int32) error {
	switch m := g.members[orEmpty(memberID)]; {
	case memberID == nil && epoch < 0:
		return nil
	case m == nil:
		return kerr.UnknownMemberID
	case epoch != m.epoch:
		return m.wrongEpoch()
	}
	return nil
}

func (g *consumerGroup) validateOffsetDelete() error { return nil }

func (g *consumerGroup) subscribedTo(topic string) bool {
	for _, p := range g.patterns {
		if p.matches(topic) {
			return true
		}
	}
	return g.subscribers[topic] > 0
}

func (g *consumerGroup) retainedFrom(committed time.Time) (time.Time, bool) { return committed, true }

func (g *consumerGroup) tombstones() (records []coordinator.Record) {
	for _, id := range slices.Sorted(maps.Keys(g.members)) {
		records = append(records, memberTombstones(g.id, id)...)
	}
	return append(records,
		coordinator.Record{Key: consumerKey(targetMetadataRecord, g.id)},
		coordinator.Record{Key: consumerKey(groupMetadataRecord, g.id)})
}

// retire has nothing to do: a member's timers end when its tombstones are replayed.
func (g *consumerGroup) retire(*coordinator.Event) {}
