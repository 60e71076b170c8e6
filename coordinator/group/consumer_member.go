package group

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
)

// The member epochs with a meaning of their own.
const (
	joinEpoch  = 0
	leaveEpoch = -1
	// staticLeaveEpoch is that of a static member that has left, and whose partitions wait for its return.
	staticLeaveEpoch = -2
)

// consumerMember is a member of a consumer group. Each of its two parts is a record, which replay
// replaces as a whole.
type consumerMember struct {
	id string
	memberMetadata
	currentAssignment
	// profileBytes is the size of the profile's record, and 0 while there is none.
	profileBytes int
	hasHolding   bool

	// session removes a silent member. deadline removes one that does not do its part in a
	// rebalance, and is nil while nothing is asked of it.
	session, deadline *coordinator.Timer
}

// memberMetadata is what a member has said of itself. An empty string stands for nothing said.
type memberMetadata struct {
	instanceID, rack string
	client           Client
	topics           []string // sorted and distinct
	pattern          string
	rebalanceTimeout time.Duration
	assignor         string
	// classic is nil unless the member speaks the classic protocol.
	classic *classicMemberMetadata
}

type classicMemberMetadata struct {
	sessionTimeout time.Duration
	protocols      []Protocol
}

// asksSame reports whether two profiles subscribe to the same.
func (p *memberMetadata) asksSame(other *memberMetadata) bool {
	return p.view() == other.view() && slices.Equal(p.topics, other.topics)
}

func (p *memberMetadata) equal(other *memberMetadata) bool {
	return p.asksSame(other) && p.assignor == other.assignor && p.instanceID == other.instanceID && p.rack == other.rack &&
		p.client == other.client && p.rebalanceTimeout == other.rebalanceTimeout && p.classic == other.classic
}

// wrongEpoch returns the code by which the member's protocol refuses an epoch.
func (p *memberMetadata) wrongEpoch() error {
	if p.classic != nil {
		return kerr.IllegalGeneration
	}
	return kerr.StaleMemberEpoch
}

// memberState is how far a member is on the way to its target. The values are stored.
type memberState int8

const (
	memberStable     memberState = 0
	memberUnrevoked  memberState = 1 // it must give up partitions before its epoch can rise
	memberUnreleased memberState = 2 // others have yet to give up some of its target
)

// currentAssignment is the partitions that a member may be consuming.
type currentAssignment struct {
	epoch, previousEpoch int32
	progress             memberState
	assigned, revoking   assignedPartitions
}

// assignedPartition is a partition, with the member epoch in which the member got it.
type assignedPartition struct {
	metadata.PartitionID
	since int32
}

// assignedPartitions are sorted by partition.
type assignedPartitions []assignedPartition

func assignedSince(partitions []metadata.PartitionID, since int32) (list assignedPartitions) {
	for _, id := range partitions {
		list = append(list, assignedPartition{id, since})
	}
	return list
}

func (list assignedPartitions) find(id metadata.PartitionID) (since int32, found bool) {
	i, found := slices.BinarySearchFunc(list, id, assignedPartition.Compare)
	if !found {
		return 0, false
	}
	return list[i].since, true
}

func (list assignedPartitions) has(id metadata.PartitionID) bool {
	_, found := list.find(id)
	return found
}

func (list assignedPartitions) partitions() []metadata.PartitionID {
	ids := make([]metadata.PartitionID, len(list))
	for i, g := range list {
		ids[i] = g.PartitionID
	}
	return ids
}

func (h *currentAssignment) heldSince(id metadata.PartitionID) (int32, bool) {
	if since, found := h.assigned.find(id); found {
		return since, true
	}
	return h.revoking.find(id)
}

// ownership is what a member says that it is consuming. If it says nothing, it may be consuming
// whatever it was given.
type ownership struct {
	stated     bool
	partitions []metadata.PartitionID
}

func (o ownership) mayInclude(list assignedPartitions) bool {
	return len(list) > 0 && (!o.stated || slices.ContainsFunc(o.partitions, list.has))
}

func (o ownership) within(list assignedPartitions) bool {
	return o.stated && !slices.ContainsFunc(o.partitions, func(id metadata.PartitionID) bool { return !list.has(id) })
}

// step returns the holding that comes next on the way to a target, and whether that is a change.
// holders counts, for each partition, the members that hold it.
func (h *currentAssignment) step(epoch int32, target []metadata.PartitionID, owned ownership, holders map[metadata.PartitionID]int) (currentAssignment, bool) {
	if h.progress == memberStable && h.epoch == epoch || owned.mayInclude(h.revoking) {
		return *h, false
	}
	var kept, lost assignedPartitions
	for _, g := range h.assigned {
		if _, stays := slices.BinarySearchFunc(target, g.PartitionID, metadata.PartitionID.Compare); stays {
			kept = append(kept, g)
		} else {
			lost = append(lost, g)
		}
	}
	if owned.mayInclude(lost) {
		return currentAssignment{epoch: h.epoch, previousEpoch: h.epoch, progress: memberUnrevoked, assigned: kept, revoking: lost}, true
	}

	next := currentAssignment{epoch: epoch, previousEpoch: h.epoch}
	for _, id := range target {
		switch since, has := kept.find(id); {
		case has:
			next.assigned = append(next.assigned, assignedPartition{id, since})
		case h.canTake(id, holders):
			next.assigned = append(next.assigned, assignedPartition{id, epoch})
		default:
			next.progress = memberUnreleased
		}
	}
	// A waiting member that has used its new epoch can no longer claim to have missed it.
	confirmed := next.progress == memberUnreleased && next.previousEpoch != h.previousEpoch
	return next, confirmed || next.epoch != h.epoch || next.progress != h.progress || !slices.Equal(next.assigned, h.assigned)
}

// narrow adds to a revocation that is under way the partitions of topics that the member no longer
// wants, and reports whether there are any.
func (h *currentAssignment) narrow(wanted func(topic metadata.UUID) bool) (currentAssignment, bool) {
	next := currentAssignment{epoch: h.epoch, previousEpoch: h.epoch, progress: memberUnrevoked, revoking: slices.Clone(h.revoking)}
	for _, g := range h.assigned {
		if wanted(g.Topic) {
			next.assigned = append(next.assigned, g)
		} else {
			next.revoking = append(next.revoking, g)
		}
	}
	slices.SortFunc(next.revoking, func(a, b assignedPartition) int { return a.Compare(b.PartitionID) })
	return next, len(next.assigned) < len(h.assigned)
}

// canTake reports whether no other member holds a partition that is not assigned to this one.
func (h *currentAssignment) canTake(id metadata.PartitionID, holders map[metadata.PartitionID]int) bool {
	return holders[id] == 0 || holders[id] == 1 && h.revoking.has(id)
}
