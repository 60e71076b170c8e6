package sticky

import (
	"cmp"
	"container/heap"

	"github.com/kserve-broker/kserve/coordinator/group/topology"
)

type role int8

const (
	active role = iota
	standby
)

// member is a member with the tasks that it has been given so far.
type member struct {
	Assignment
	order   int
	process *process
}

func (m *member) load() int { return len(m.Active) + len(m.Standby) }

func (m *member) take(task topology.Task, as role) {
	if as == active {
		m.Active = append(m.Active, task)
	} else {
		m.Standby = append(m.Standby, task)
	}
	m.process.has[task] = true
}

func (m *member) Compare(other *member) int {
	return cmp.Or(cmp.Compare(m.load(), other.load()), cmp.Compare(m.order, other.order))
}

type process struct {
	order   int
	members queue[*member]
	has     map[topology.Task]bool
}

// Compare puts first the process with the idlest member, and among those the one with the fewest tasks for each member.
func (p *process) Compare(other *process) int {
	return cmp.Or(
		cmp.Compare(p.members.items[0].load(), other.members.items[0].load()),
		cmp.Compare(len(p.has)*other.members.Len(), len(other.has)*p.members.Len()),
		cmp.Compare(p.order, other.order))
}

// quota says how many tasks a member may keep: every member its even share, and as many as the division leaves over one more.
type quota struct {
	share, spare int
}

func newQuota(tasks int, members []*member) *quota {
	q := &quota{share: tasks / len(members), spare: tasks % len(members)}
	for _, m := range members {
		if m.load() > q.share {
			q.spare--
		}
	}
	return q
}

// offer gives a task to a member, which may be nil, if that is within the quota and its process lacks the task.
func (q *quota) offer(m *member, task topology.Task, as role) bool {
	switch {
	case m == nil || m.process.has[task]:
		return false
	case m.load() == q.share && q.spare > 0:
		q.spare--
	case m.load() >= q.share:
		return false
	}
	m.take(task, as)
	return true
}

// loadQueue finds the idlest member. While it is in use, tasks may be given only through it.
type loadQueue struct {
	processes queue[*process]
}

func newLoadQueue(processes []*process) *loadQueue {
	q := new(loadQueue)
	for _, p := range processes {
		heap.Init(&p.members)
		heap.Push(&q.processes, p)
	}
	return q
}

// deal gives a task to the idlest member whose process lacks it. There must be such a process.
func (q *loadQueue) deal(task topology.Task, as role) {
	var passed []*process
	for q.processes.items[0].has[task] {
		passed = append(passed, heap.Pop(&q.processes).(*process))
	}
	p := q.processes.items[0]
	p.members.items[0].take(task, as)
	heap.Fix(&p.members, 0)
	heap.Fix(&q.processes, 0)
	for _, p := range passed {
		heap.Push(&q.processes, p)
	}
}

// queue is a [heap.Interface] with the least item first.
type queue[T interface{ Compare(T) int }] struct{ items []T }

func (q *queue[T]) Len() int           { return len(q.items) }
func (q *queue[T]) Less(i, j int) bool { return q.items[i].Compare(q.items[j]) < 0 }
func (q *queue[T]) Swap(i, j int)      { q.items[i], q.items[j] = q.items[j], q.items[i] }
func (q *queue[T]) Push(item any)      { q.items = append(q.items, item.(T)) }

func (q *queue[T]) Pop() any {
	last := q.items[len(q.items)-1]
	q.items = q.items[:len(q.items)-1]
	return last
}
