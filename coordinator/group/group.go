package group

import (
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
)

// consumerProtocolType is the protocol type of consumers, as opposed to Connect's workers and others.
const consumerProtocolType = "consumer"

// group is what offsets, listing and deletion need to know of a group of either protocol.
type group interface {
	// listing describes the group for ListGroups.
	listing() Listing
	// empty reports whether the group has no members, and so may be deleted.
	empty() bool
	// former returns what the last member read, which counts only while the group is empty.
	former() *formerTopics

	// validateCommit says whether offsets may be committed. If only some may, it returns a check too.
	validateCommit(e *coordinator.Event, by Committer) (partitionCheck, error)
	// validateFetch says whether offsets may be read. All but members of the consumer protocol give no
	// id and the epoch -1.
	validateFetch(memberID *string, epoch int32) error
	// validateOffsetDelete says whether offsets of topics without a subscriber may be deleted.
	validateOffsetDelete() error
	// subscribedTo reports whether a member may be reading a topic, whose offsets then stay.
	subscribedTo(topic string) bool
	// retainedFrom returns the time from which the retention of an offset counts, given when it was
	// committed, or false if no offset expires in the group's present state.
	retainedFrom(committed time.Time) (time.Time, bool)

	// tombstones returns the records that delete the group, once it is empty.
	tombstones() []coordinator.Record
	// retire stops the timers of a group that has left its shard, and answers its waiting requests.
	retire(e *coordinator.Event)
}

// partitionCheck refuses a whole commit on account of one of its partitions.
type partitionCheck func(metadata.PartitionID) error

// Listing is a group as ListGroups shows it.
type Listing struct {
	ID, ProtocolType string
	// State is spelled as in "PreparingRebalance", and Type is "classic" or "consumer".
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
