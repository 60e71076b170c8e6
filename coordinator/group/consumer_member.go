package group

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

// consumerMember is a member of a consumer group. Its metadata and its current assignment are
// each a record, which replay replaces as a whole.
type consumerMember struct {
	memberCore
	memberMetadata
	currentAssignment
}

// memberMetadata is what a member has said of itself. A string is empty if the member has not given it.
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

// sameSubscription reports whether two members subscribe to the same topics.
func (p *memberMetadata) sameSubscription(other *memberMetadata) bool {
	return p.view() == other.view() && slices.Equal(p.topics, other.topics)
}

func (p *memberMetadata) equal(other *memberMetadata) bool {
	return p.sameSubscription(other) && p.assignor == other.assignor && p.instanceID == other.instanceID && p.rack == other.rack &&
		p.client == other.client && p.rebalanceTimeout == other.rebalanceTimeout && p.classic == other.classic
}

// wrongEpoch returns the code by which the member's protocol refuses an epoch.
func (p *memberMetadata) wrongEpoch() error {
	if p.classic != nil {
		return kerr.IllegalGeneration
	}
	return kerr.StaleMemberEpoch
}

// currentAssignment is the partitions that a member may be consuming.
type currentAssignment struct {
	memberEpochs
	assigned, revoking assignedPartitions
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

func (list assignedPartitions) partitions() (ids []metadata.PartitionID) {
	for _, p := range list {
		ids = append(ids, p.PartitionID)
	}
	return ids
}

// sorted sorts the list in place.
func (list assignedPartitions) sorted() assignedPartitions {
	slices.SortFunc(list, func(a, b assignedPartition) int { return a.Compare(b.PartitionID) })
	return list
}

// owned returns the partitions that the member may be consuming, sorted. They include those that it has yet to revoke.
func (a *currentAssignment) owned() []metadata.PartitionID {
	return sortedPartitions(slices.Concat(a.assigned, a.revoking).partitions())
}

func (a *currentAssignment) heldSince(id metadata.PartitionID) (int32, bool) {
	if since, found := a.assigned.find(id); found {
		return since, true
	}
	return a.revoking.find(id)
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

// step returns the assignment that comes next on the way to a target, and whether that is a change.
// owners counts, for each partition, the members that own it.
func (a *currentAssignment) step(epoch int32, target []metadata.PartitionID, owned ownership,
	owners map[metadata.PartitionID]int,
) (currentAssignment, bool) {
	if a.isReconciledTo(epoch) || owned.mayInclude(a.revoking) {
		return *a, false
	}
	var kept, lost assignedPartitions
	for _, p := range a.assigned {
		if _, stays := slices.BinarySearchFunc(target, p.PartitionID, metadata.PartitionID.Compare); stays {
			kept = append(kept, p)
		} else {
			lost = append(lost, p)
		}
	}
	if owned.mayInclude(lost) {
		return currentAssignment{memberEpochs{a.epoch, a.epoch, memberUnrevoked}, kept, lost}, true
	}

	next := currentAssignment{memberEpochs: memberEpochs{epoch, a.epoch, memberStable}}
	for _, id := range target {
		switch since, has := kept.find(id); {
		case has:
			next.assigned = append(next.assigned, assignedPartition{id, since})
		case a.canTake(id, owners):
			next.assigned = append(next.assigned, assignedPartition{id, epoch})
		default:
			next.state = memberUnreleased
		}
	}
	// A waiting member that has sent its new epoch can no longer claim to have missed the answer that gave it that epoch.
	confirmed := next.state == memberUnreleased && next.previousEpoch != a.previousEpoch
	return next, confirmed || next.epoch != a.epoch || next.state != a.state || !slices.Equal(next.assigned, a.assigned)
}

// revokeUnwanted adds to a revocation that is under way the partitions of topics that the member no longer subscribes to. It
// reports whether there are any.
func (a *currentAssignment) revokeUnwanted(wanted func(topic metadata.UUID) bool) (currentAssignment, bool) {
	next := currentAssignment{memberEpochs: memberEpochs{a.epoch, a.epoch, memberUnrevoked}, revoking: slices.Clone(a.revoking)}
	for _, p := range a.assigned {
		if wanted(p.Topic) {
			next.assigned = append(next.assigned, p)
		} else {
			next.revoking = append(next.revoking, p)
		}
	}
	next.revoking = next.revoking.sorted()
	return next, len(next.assigned) < len(a.assigned)
}

// canTake reports whether no other member owns a partition that is not assigned to this one.
func (a *currentAssignment) canTake(id metadata.PartitionID, owners map[metadata.PartitionID]int) bool {
	return owners[id] == 0 || owners[id] == 1 && a.revoking.has(id)
}
