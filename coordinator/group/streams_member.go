package group

import (
	"slices"
	"time"

	"github.com/kserve-broker/kserve/coordinator/group/topology"
)

// streamsMember is a member of a streams group. Its metadata and its current assignment are
// each a record, which replay replaces as a whole.
type streamsMember struct {
	memberCore
	streamsMetadata
	taskAssignment

	// These fields are in no record. confirmed says that the tasks which the member last said it has are those assigned to it.
	confirmed bool
	report    taskReport
}

// streamsMetadata is what a member has said of itself. A string is empty if the member has not given it.
type streamsMetadata struct {
	instanceID, rack string
	client           Client
	rebalanceTimeout time.Duration
	topologyEpoch    int32
	process          string
	// endpoint is where the member's process answers interactive queries, or nil.
	endpoint *endpoint
	tags     []topology.KeyValue // sorted by key
}

type endpoint struct {
	host string
	port uint16
}

// samePlace reports whether an assignor cannot tell two members apart.
func (p *streamsMetadata) samePlace(other *streamsMetadata) bool {
	return p.topologyEpoch == other.topologyEpoch && p.rack == other.rack && p.process == other.process && slices.Equal(p.tags, other.tags)
}

func (p *streamsMetadata) sameEndpoint(other *streamsMetadata) bool {
	return p.endpoint == other.endpoint || p.endpoint != nil && other.endpoint != nil && *p.endpoint == *other.endpoint
}

func (p *streamsMetadata) equal(other *streamsMetadata) bool {
	return p.samePlace(other) && p.sameEndpoint(other) && p.instanceID == other.instanceID && p.client == other.client &&
		p.rebalanceTimeout == other.rebalanceTimeout
}

// missingTags returns those of the keys for which the member has no tag.
func (p *streamsMetadata) missingTags(keys []string) (missing []string) {
	for _, key := range keys {
		if !slices.ContainsFunc(p.tags, func(tag topology.KeyValue) bool { return tag.Key == key }) {
			missing = append(missing, key)
		}
	}
	return missing
}

// taskAssignment is the tasks that a member may have.
type taskAssignment struct {
	memberEpochs
	assigned, revoking taskList
}

// activeSince returns the epoch from which the member has run a task, which it may be revoking.
func (a *taskAssignment) activeSince(task topology.Task) (int32, bool) {
	t, found := a.assigned.find(activeRole, task)
	if !found {
		t, found = a.revoking.find(activeRole, task)
	}
	return t.since, found
}

// step returns the assignment that comes next on the way to a target, and whether that is a change.
// isFree says whether nothing stands in the way of a task that is not assigned to the member in that role.
//
// A member that is to swap the role of a task never goes without it, so it keeps its state open: an active task that is revoked
// becomes a standby task at once, and a standby task stays until it can become active.
func (a *taskAssignment) step(epoch int32, target taskList, owned ownedTasks, isFree func(heldTask) bool) (taskAssignment, bool) {
	if a.isReconciledTo(epoch) || owned.mayInclude(a.revoking) {
		return *a, false
	}
	var kept, lost taskList
	for _, t := range a.assigned {
		demoted := heldTask{role: standbyRole, Task: t.Task}
		switch {
		case target.includes(t), target.has(activeRole, t.Task):
			kept = append(kept, t)
		case target.includes(demoted) && isFree(demoted):
			kept, lost = append(kept, demoted), append(lost, t)
		default:
			lost = append(lost, t)
		}
	}
	if owned.mayInclude(lost) {
		next := taskAssignment{memberEpochs{a.epoch, a.epoch, memberUnrevoked}, kept.sorted(), lost}
		if a.state == memberUnrevoked {
			next.epoch++ // As in Kafka, each further revocation has an epoch of its own.
		}
		return next, true
	}

	next := taskAssignment{memberEpochs: memberEpochs{epoch, a.epoch, memberStable}}
	for _, t := range target {
		switch held, has := a.assigned.find(t.role, t.Task); {
		case has:
			next.assigned = append(next.assigned, held)
		case isFree(t):
			if t.role == activeRole {
				t.since = epoch
			}
			next.assigned = append(next.assigned, t)
		default:
			next.state = memberUnreleased
			if waiting, has := a.assigned.find(standbyRole, t.Task); has {
				next.assigned = append(next.assigned, waiting)
			}
		}
	}
	next.assigned = next.assigned.sorted()
	return next, next.memberEpochs != a.memberEpochs || !slices.Equal(next.assigned, a.assigned)
}

// away returns the assignment of a static member that has left. The member that returns with its instance id
// may commit for the active tasks in any epoch.
func (a *taskAssignment) away() taskAssignment {
	kept := slices.Clone(a.assigned)
	for i := range kept {
		kept[i].since = 0
	}
	return taskAssignment{memberEpochs: memberEpochs{staticLeaveEpoch, a.previousEpoch, memberStable}, assigned: kept}
}
