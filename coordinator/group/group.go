package group

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// consumerProtocolType is the protocol type of consumers, as opposed to Connect's workers and others.
const consumerProtocolType = "consumer"

// group is a group of any type. Code outside a type's own files knows it only by this interface and by [classicProtocolGroup].
type group interface {
	// summary describes the group for ListGroups and the metrics.
	summary() Summary
	// snapshot describes the group's members and its assignor. The shard fills in the rest.
	snapshot(*metadata.Image) *Snapshot
	// wantedTopics names the topics that the members subscribe to.
	wantedTopics(*metadata.Image) []string
	// empty reports whether the group has no members, and so may be deleted.
	empty() bool
	// yieldsToClassic reports whether a JoinGroup is to replace the group with a new classic group.
	yieldsToClassic() bool
	// A type gets these two methods by embedding [formerTopics].
	formerTopicNames(*metadata.Image) []string
	forgetTopic(*metadata.Topic)

	// validateCommit says whether offsets may be committed. If only some may, it returns a check too.
	validateCommit(e *coordinator.Event, by Committer) (partitionCheck, error)
	// validateFetch says whether offsets may be read. Only a member of the consumer protocol gives
	// an id and an epoch. Every other client gives nil and -1.
	validateFetch(memberID *string, epoch int32) error
	// validateOffsetDelete says whether offsets of topics without a subscriber may be deleted.
	validateOffsetDelete() error
	// subscribedTo reports whether a member may be reading a topic, whose offsets then stay.
	subscribedTo(topic string) bool
	// retainedFrom returns the time from which the retention of an offset counts, given when it was
	// committed, or false if no offset expires in the group's present state.
	retainedFrom(committed time.Time) (time.Time, bool)

	// resume starts the timers of a group that replay has made.
	resume(e *coordinator.Event)
	// tombstones returns the records that delete the group, once it is empty.
	tombstones() []coordinator.Record
	// retire stops the timers of a group that has left its shard, and answers its waiting requests.
	retire(e *coordinator.Event)
}

// externalStateGroup is a group that has state outside its shard. That state would be left behind if the group expired, so
// the group stays until it is deleted.
type externalStateGroup interface {
	group
	// dropDeletedTopics forgets the state of topics that no longer exist.
	dropDeletedTopics(e *coordinator.Event)
	// deleteState begins to delete the state of an empty group. Unless it fails, a later event calls ended. The group stays
	// empty until then.
	deleteState(e *coordinator.Event, ended func(*coordinator.Event, error)) error
}

// groupAs returns a group as its own type, or GROUP_ID_NOT_FOUND if it is nil or of another type.
func groupAs[G group](g group, id, typeName string) (G, error) {
	typed, ok := g.(G)
	switch {
	case g == nil:
		return typed, errcode.New(kerr.GroupIDNotFound, "Group %s not found.", id)
	case !ok:
		return typed, errcode.New(kerr.GroupIDNotFound, "Group %s is not a %s group.", id, typeName)
	}
	return typed, nil
}

// partitionCheck refuses a whole commit on account of one of its partitions.
type partitionCheck func(metadata.PartitionID) error

// Listing is a group as ListGroups shows it.
type Listing struct {
	ID, ProtocolType string
	// State is spelled as in "PreparingRebalance", and Type as in "classic".
	State, Type string
}

// Identity is who a request claims to come from.
type Identity struct {
	Group, MemberID string
	// InstanceID is empty unless the member is static.
	InstanceID string
	// Generation is the member epoch under the consumer protocol, and -1 from outside the group.
	Generation int32
}

// Committer is who commits offsets, and how.
type Committer struct {
	Identity
	Transactional bool
	// Version is that of the OffsetCommit or TxnOffsetCommit request.
	Version int16
}
