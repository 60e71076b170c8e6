package group

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/group/sticky"
	"github.com/kserve-broker/kserve/coordinator/group/topology"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// streamsLayout is a topology on the topics of one image.
type streamsLayout struct {
	*topology.Configured
	topicsHash int64
	// topicsVersion is the shard's when the layout was made.
	topicsVersion uint64
	// standbyReplicas is the setting that the group epoch stands for.
	standbyReplicas int
}

// layoutIn fits a topology to the present topics. While those have not changed, it costs nothing.
func (g *streamsGroup) layoutIn(image *metadata.Image, t *topology.Topology) (streamsLayout, error) {
	if g.layout != nil && g.layout.topicsVersion == g.shard.topicsVersion {
		return *g.layout, nil
	}
	topics, partitions := existingTopics(image, t.Topics()), map[string]int32{}
	for _, topic := range topics {
		partitions[topic.Name] = topic.Len()
	}
	configured, err := t.Configure(partitions)
	return streamsLayout{Configured: configured, topicsHash: hashTopics(topics), topicsVersion: g.shard.topicsVersion}, err
}

// checkOwned refuses a member that claims a task which a ready topology does not have.
func (l streamsLayout) checkOwned(owned ownedTasks) error {
	for _, t := range owned.tasks {
		if l.Problem == nil && (t.Partition < 0 || t.Partition >= l.Tasks[t.Subtopology]) {
			return errcode.New(kerr.InvalidRequest, "The topology has no task %d in subtopology %.100q.", t.Partition, t.Subtopology)
		}
	}
	return nil
}

// resolveTopics does not look at the image, because a heartbeat stores any change of the topics before it comes here.
func (g *streamsGroup) resolveTopics(*metadata.Image) (int64, func() []coordinator.Record) {
	return g.topicsHash, g.assign
}

// assign runs the assignor, and returns the records of the targets that change. While the topology is not ready, every target is empty.
func (g *streamsGroup) assign() (records []coordinator.Record) {
	var subtopologies []sticky.Subtopology
	for _, s := range g.topology.Subtopologies {
		subtopologies = append(subtopologies, sticky.Subtopology{ID: s.ID, Tasks: g.layout.Tasks[s.ID], Stateful: len(s.Changelogs) > 0})
	}
	members, specs := sortedValues(g.members), make([]sticky.Member, len(g.members))
	for i, m := range members {
		current := sticky.Assignment{Active: m.assigned.in(activeRole), Standby: m.assigned.in(standbyRole)}
		specs[i] = sticky.Member{Process: m.process, Current: current, Offsets: m.report.offsets}
	}
	for i, a := range sticky.Assign(subtopologies, specs, g.layout.standbyReplicas) {
		id, target := members[i].id, taskList{}.add(activeRole, a.Active).add(standbyRole, a.Standby)
		if !slices.Equal(target, g.targets[id]) {
			records = append(records, g.targetRecord(id, target))
		}
	}
	return records
}

// delayFirstAssignment has a group that was empty wait for further members, so that tasks need not move as soon as they have started.
func (g *streamsGroup) delayFirstAssignment(e *coordinator.Event) {
	delay := g.settings(e).InitialRebalanceDelay
	if delay == 0 || g.initialDelay != nil {
		return
	}
	g.initialDelay = e.After(delay, func(e *coordinator.Event) {
		g.initialDelay = nil
		_, _ = g.assignIfDue(e) // After a failure, the next heartbeat tries again.
	})
}

// assignIfDue brings the target assignment up to date, or returns the status that says why that must wait.
func (g *streamsGroup) assignIfDue(e *coordinator.Event) (*topology.Status, error) {
	if g.initialDelay != nil {
		const detail = "The group waits streams.initial.rebalance.delay.ms for further members."
		return topology.NewStatus(topology.AssignmentDelayed, detail), nil
	}
	if g.epoch <= g.assignmentEpoch {
		return nil, nil
	}
	node := g.shard.config
	interval := node.StreamsAssignmentInterval(e.Image.Dynamic(node.ID), e.Image.GroupOverrides(g.id))
	if e.Now.Sub(g.assignedAt) < interval {
		return topology.NewStatus(topology.AssignmentDelayed, "The next assignment waits for streams.assignment.interval.ms to pass."), nil
	}
	if err := g.updateTarget(e); err != nil {
		return nil, err
	}
	g.assignedAt = e.Now
	return nil, nil
}

// reconcile moves a member one step towards its target.
func (g *streamsGroup) reconcile(e *coordinator.Event, m *streamsMember, owned ownedTasks) error {
	next, changed := m.step(g.assignmentEpoch, g.targets[m.id], owned, func(t heldTask) bool { return g.isFreeFor(m, t) })
	if !changed {
		return nil
	}
	if err := e.Append(g.assignmentRecord(m.id, next)); err != nil {
		return explainTooLarge(err)
	}
	m.clearDeadline()
	if m.state == memberUnrevoked {
		g.setDeadline(e, m)
	}
	return nil
}

// isFreeFor reports whether a member may start a task. An active task must be running nowhere. In either role, the
// member's process may have no copy but the one that is assigned to the member itself.
func (g *streamsGroup) isFreeFor(m *streamsMember, t heldTask) bool {
	if t.role == activeRole && g.activeOwners[t.Task] > 0 {
		return false
	}
	own := 0
	if m.assigned.has(activeRole, t.Task) || m.assigned.has(standbyRole, t.Task) {
		own = 1
	}
	return g.copies[processTask{m.process, t.Task}] == own
}
