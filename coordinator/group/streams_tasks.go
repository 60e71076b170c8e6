package group

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/coordinator/group/topology"
)

// taskRole is what a member does with a task.
type taskRole int8

const (
	activeRole  taskRole = iota // It processes the task's records.
	standbyRole                 // It keeps a copy of the task's state up to date.
	warmupRole                  // The protocol has this role, but Kafka 4.4 assigns no such task, and neither does kserve.
	taskRoles
)

// heldTask is a task in a role.
type heldTask struct {
	role taskRole
	topology.Task
	// since is the member epoch in which the member got an active task. It is 0 outside a current assignment.
	since int32
}

func (t heldTask) compare(other heldTask) int {
	return cmp.Or(cmp.Compare(t.role, other.role), t.Compare(other.Task))
}

// taskList is sorted by role and then by task. It never changes once it is made.
type taskList []heldTask

// sorted sorts the list in place, and drops its duplicates.
func (list taskList) sorted() taskList {
	slices.SortFunc(list, heldTask.compare)
	return slices.CompactFunc(list, sameTask)
}

func sameTask(a, b heldTask) bool { return a.role == b.role && a.Task == b.Task }

func (list taskList) find(role taskRole, task topology.Task) (heldTask, bool) {
	i, found := slices.BinarySearchFunc(list, heldTask{role: role, Task: task}, heldTask.compare)
	if !found {
		return heldTask{}, false
	}
	return list[i], true
}

func (list taskList) has(role taskRole, task topology.Task) bool {
	_, found := list.find(role, task)
	return found
}

func (list taskList) includes(t heldTask) bool { return list.has(t.role, t.Task) }

func (list taskList) in(role taskRole) (tasks []topology.Task) {
	for _, t := range list {
		if t.role == role {
			tasks = append(tasks, t.Task)
		}
	}
	return tasks
}

func (list taskList) add(role taskRole, tasks []topology.Task) taskList {
	for _, task := range tasks {
		list = append(list, heldTask{role: role, Task: task})
	}
	return list
}

// ids returns the tasks in one role as the protocol lists them. The result is never nil.
func (list taskList) ids(role taskRole) []kmsg.TaskIDs {
	ids := []kmsg.TaskIDs{}
	for i, task := range list.in(role) {
		if i == 0 || task.Subtopology != ids[len(ids)-1].SubtopologyID {
			ids = append(ids, kmsg.TaskIDs{SubtopologyID: task.Subtopology})
		}
		last := &ids[len(ids)-1]
		last.Partitions = append(last.Partitions, task.Partition)
	}
	return ids
}

func (list taskList) assignment() kmsg.StreamsAssignment {
	return kmsg.StreamsAssignment{ActiveTasks: list.ids(activeRole), StandbyTasks: list.ids(standbyRole), WarmupTasks: list.ids(warmupRole)}
}

// ownedTasks is what a member says that it has. If it says nothing, it may have whatever it was given.
type ownedTasks struct {
	stated bool
	tasks  taskList
}

func tasksOwnedIn(req *kmsg.StreamsGroupHeartbeatRequest) ownedTasks {
	var tasks taskList
	for role, list := range [taskRoles][]kmsg.TaskIDs{req.ActiveTasks, req.StandbyTasks, req.WarmupTasks} {
		for _, ids := range list {
			for _, partition := range ids.Partitions {
				task := topology.Task{Subtopology: ids.SubtopologyID, Partition: partition}
				tasks = append(tasks, heldTask{role: taskRole(role), Task: task})
			}
		}
	}
	return ownedTasks{stated: req.ActiveTasks != nil, tasks: tasks.sorted()}
}

func (o ownedTasks) mayInclude(list taskList) bool {
	return len(list) > 0 && (!o.stated || slices.ContainsFunc(list, o.tasks.includes))
}

func (o ownedTasks) within(list taskList) bool {
	return o.stated && !slices.ContainsFunc(o.tasks, func(t heldTask) bool { return !list.includes(t) })
}

func (o ownedTasks) are(list taskList) bool {
	return o.stated && slices.EqualFunc(o.tasks, list, sameTask)
}
