// Package sticky assigns the tasks of a streams group to its members (KIP-1071). In order of importance:
//
//  1. Every task is active on one member, and no process has two copies of a task.
//  2. The members' numbers of active tasks differ by at most one.
//  3. An active task stays where it is, or else goes to a member that has its state.
//  4. Standby tasks even out the members' loads, and stay where the state is as far as that allows.
//
// The same input always gives the same result. The package is part of the broker's insides and may change in any release.
package sticky

import (
	"cmp"
	"slices"

	"github.com/kserve-broker/kserve/coordinator/group/topology"
)

// Name is what settings and descriptions call this assignor.
const Name = "sticky"

// Subtopology is what the assignor needs to know of one.
type Subtopology struct {
	ID    string
	Tasks int32
	// Stateful says that the subtopology has changelogs. Only then do its tasks get standby tasks.
	Stateful bool
}

// Member is one thread of the application.
type Member struct {
	// Process is the same for the members that share a directory of state.
	Process string
	Current Assignment
	// Offsets says how far the member's copy of a task's state has come. It may name tasks that are not assigned.
	Offsets map[topology.Task]int64
}

// Assignment is a member's tasks. In a result, both lists are sorted.
type Assignment struct {
	Active, Standby []topology.Task
}

// Assign returns an assignment for each member, in the members' order. Each stateful task gets the given number of standby
// tasks, or fewer if there are too few processes.
func Assign(subtopologies []Subtopology, members []Member, standbyReplicas int) []Assignment {
	if len(members) == 0 {
		return nil
	}
	var all, stateful []topology.Task
	for _, s := range subtopologies {
		first := len(all)
		for partition := range s.Tasks {
			all = append(all, topology.Task{Subtopology: s.ID, Partition: partition})
		}
		if s.Stateful {
			stateful = append(stateful, all[first:]...)
		}
	}
	a := newAssignor(members)
	a.assignActive(all)
	a.assignStandby(stateful, min(standbyReplicas, len(a.processes)-1), len(all))

	result := make([]Assignment, len(members))
	for i, m := range a.members {
		slices.SortFunc(m.Active, topology.Task.Compare)
		slices.SortFunc(m.Standby, topology.Task.Compare)
		result[i] = m.Assignment
	}
	return result
}

type assignor struct {
	members   []*member
	processes []*process
	// owners has the member on which each task is active now, and keepers the others that have its state, the best first.
	owners  map[topology.Task]*member
	keepers map[topology.Task][]keeper
}

// keeper is a member that has a copy of a task's state.
type keeper struct {
	*member
	// staleness is 0 for a standby task, which follows the changelog, and 1 for state that was left behind.
	staleness int
	offset    int64
}

func newAssignor(members []Member) *assignor {
	a := &assignor{owners: map[topology.Task]*member{}, keepers: map[topology.Task][]keeper{}}
	named := map[string]*process{}
	for i, given := range members {
		p := named[given.Process]
		if p == nil {
			p = &process{order: len(a.processes), has: map[topology.Task]bool{}}
			named[given.Process] = p
			a.processes = append(a.processes, p)
		}
		m := &member{order: i, process: p}
		p.members.items = append(p.members.items, m)
		a.members = append(a.members, m)
		for _, task := range given.Current.Active {
			a.owners[task] = m
		}
		for _, task := range given.Current.Standby {
			a.keepers[task] = append(a.keepers[task], keeper{m, 0, given.Offsets[task]})
		}
		for task, offset := range given.Offsets {
			a.keepers[task] = append(a.keepers[task], keeper{m, 1, offset})
		}
	}
	for _, keepers := range a.keepers {
		slices.SortStableFunc(keepers, func(a, b keeper) int {
			return cmp.Or(cmp.Compare(a.staleness, b.staleness), cmp.Compare(b.offset, a.offset))
		})
	}
	return a
}

// byPartition orders tasks so that a member which keeps only some of its tasks keeps some of every subtopology.
func byPartition(a, b topology.Task) int {
	return cmp.Or(cmp.Compare(a.Partition, b.Partition), a.Compare(b))
}

func (a *assignor) assignActive(tasks []topology.Task) {
	q := newQuota(len(tasks), a.members)
	slices.SortFunc(tasks, byPartition)
	left := slices.DeleteFunc(slices.Clone(tasks), func(task topology.Task) bool { return q.offer(a.owners[task], task, active) })
	left = slices.DeleteFunc(left, func(task topology.Task) bool { return a.offerToKeepers(q, task, active) })

	// Dealing out one subtopology after another spreads each over the members.
	slices.SortFunc(left, topology.Task.Compare)
	idlest := newLoadQueue(a.processes)
	for _, task := range left {
		idlest.deal(task, active)
	}
}

func (a *assignor) assignStandby(tasks []topology.Task, replicas, activeTasks int) {
	if replicas == 0 {
		return
	}
	q := newQuota(activeTasks+replicas*len(tasks), a.members)
	// A member that has too many active tasks gives up those of the highest partitions, so it is offered those first.
	slices.SortFunc(tasks, func(a, b topology.Task) int { return byPartition(b, a) })
	var left []topology.Task
	for _, task := range tasks {
		for range replicas {
			if !q.offer(a.owners[task], task, standby) && !a.offerToKeepers(q, task, standby) {
				left = append(left, task)
			}
		}
	}
	slices.SortFunc(left, topology.Task.Compare)
	idlest := newLoadQueue(a.processes)
	for _, task := range left {
		idlest.deal(task, standby)
	}
}

func (a *assignor) offerToKeepers(q *quota, task topology.Task, as role) bool {
	return slices.ContainsFunc(a.keepers[task], func(k keeper) bool { return q.offer(k.member, task, as) })
}
