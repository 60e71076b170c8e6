package group

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// firstGroupEpoch is the epoch of a group in which nothing has happened. It is above 0, which a member sends to join.
const firstGroupEpoch = 1

// modernGroup is the core of every type of group whose assignment the coordinator computes, as KIP-848 introduced it.
// Kafka calls these groups modern. A type embeds the core, with its members as M and one member's target assignment as T.
//
// Three kinds of epoch drive the group. The group epoch rises when the members, their subscriptions or their topics change.
// The next heartbeat then computes a target for every member, and the assignment epoch catches up. Each member moves to
// its target by itself, and takes the assignment epoch as its member epoch once it has revoked what it is to lose.
type modernGroup[M modernMember, T any] struct {
	shard *shard
	id    string
	// outer is the group that embeds this core.
	outer       modernType[M]
	recordTypes modernRecordTypes

	epoch, assignmentEpoch int32
	// topicsHash stands for the ids and sizes of the subscribed topics in the group epoch.
	topicsHash int64
	members    map[string]M
	targets    map[string]T // by member id
	// subscribers counts the members that subscribe to each topic name.
	subscribers map[string]int

	// topicsSeen and aclsSeen are the shard's topicsVersion and the ACLs when topicsHash was last found to be right.
	topicsSeen uint64
	aclsSeen   metadata.ACLs

	formerTopics
}

// modernType is what a [modernGroup] leaves to the type that embeds it.
type modernType[M modernMember] interface {
	group
	// newMember returns a member that has no records yet.
	newMember(id string) M
	// timeouts returns how long a member may be silent, and how long it may take to do its part in a rebalance.
	timeouts(e *coordinator.Event, m M) (session, rebalance time.Duration)
	// remove takes a member out of the group. The core has this method, and a type may wrap it.
	remove(e *coordinator.Event, m M) error
	// epochRecord returns the record that stores a group epoch.
	epochRecord(epoch int32, topicsHash int64) coordinator.Record
	// resolveTopics returns the hash of the topics that the members subscribe to in an image. The function
	// runs the assignor on those topics, and returns the records of the targets that change.
	resolveTopics(image *metadata.Image) (topicsHash int64, assign func() []coordinator.Record)
}

func newModernGroup[M modernMember, T any](s *shard, id string, outer modernType[M], types modernRecordTypes) modernGroup[M, T] {
	return modernGroup[M, T]{
		shard: s, id: id, outer: outer, recordTypes: types, assignmentEpoch: firstGroupEpoch,
		members: map[string]M{}, targets: map[string]T{}, subscribers: map[string]int{},
	}
}

// member returns the member with an id, or UNKNOWN_MEMBER_ID.
func (g *modernGroup[M, T]) member(id string) (M, error) {
	m, found := g.members[id]
	if !found {
		return m, errcode.New(kerr.UnknownMemberID, "Member %s is not in group %s: join again.", id, g.id)
	}
	return m, nil
}

func (g *modernGroup[M, T]) empty() bool { return len(g.members) == 0 }

func (g *modernGroup[M, T]) state() string {
	switch {
	case g.empty():
		return "Empty"
	case g.epoch > g.assignmentEpoch:
		return "Assigning"
	}
	for _, m := range g.members {
		if !m.epochs().isReconciledTo(g.epoch) {
			return "Reconciling"
		}
	}
	return "Stable"
}

func (g *modernGroup[M, T]) retainedFrom(committed time.Time) (time.Time, bool) {
	return committed, true
}

// nextEpoch returns the record that calls for a new target assignment.
func (g *modernGroup[M, T]) nextEpoch() coordinator.Record {
	return g.outer.epochRecord(g.epoch+1, g.topicsHash)
}

// updateTarget brings the target assignment up to date with the members, their topics and the ACLs. While none of
// these has changed, it costs nothing.
func (g *modernGroup[M, T]) updateTarget(e *coordinator.Event) error {
	if g.epoch <= g.assignmentEpoch && g.topicsSeen == g.shard.topicsVersion && g.aclsSeen == e.Image.ACLs {
		return nil
	}
	hash, assign := g.outer.resolveTopics(e.Image)
	epoch := g.epoch
	var records []coordinator.Record
	if hash != g.topicsHash {
		epoch = max(epoch, g.assignmentEpoch+1)
		records = append(records, g.outer.epochRecord(epoch, hash))
	}
	if epoch > g.assignmentEpoch {
		// The assignment epoch comes last. Until it is written, no member acts on the targets and the next
		// heartbeat computes them again. So the records need not fit into one batch.
		records = append(append(records, assign()...), g.assignmentEpochRecord(epoch, e.Now))
	}
	if err := appendInParts(e, records); err != nil {
		return err
	}
	g.topicsSeen, g.aclsSeen = g.shard.topicsVersion, e.Image.ACLs
	return nil
}

// remove takes a member out of the group, which frees what was assigned to it.
func (g *modernGroup[M, T]) remove(e *coordinator.Event, m M) error {
	records := append(g.memberTombstones(m.core().id), g.nextEpoch())
	if len(g.members) == 1 { // No heartbeat will come to compute the next target, and there is nobody to assign to.
		records = append(records, g.assignmentEpochRecord(g.epoch+1, e.Now))
		g.rememberTopics(e.Image, g.outer.wantedTopics(e.Image))
	}
	return e.Append(records...)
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

// explainTooLarge replaces MESSAGE_TOO_LARGE, which members do not expect of a coordinator.
func explainTooLarge(err error) error {
	if errors.Is(err, kerr.MessageTooLarge) {
		return errcode.New(kerr.UnknownServerError,
			"A subscription, topology or assignment exceeds max.message.bytes of __consumer_offsets: raise that, or subscribe to less.")
	}
	return err
}
