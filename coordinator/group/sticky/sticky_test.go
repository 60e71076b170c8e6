package sticky_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/coordinator/group/sticky"
	"github.com/kserve-broker/kserve/coordinator/group/topology"
)

// tasks reads a list such as "a0 b1", in which the letter is the subtopology.
func tasks(text string) (list []topology.Task) {
	for word := range strings.FieldsSeq(text) {
		list = append(list, topology.Task{Subtopology: word[:1], Partition: int32(word[1] - '0')})
	}
	return list
}

// assignment reads active tasks and, after a slash, standby tasks.
func assignment(text string) sticky.Assignment {
	active, standby, _ := strings.Cut(text, "/")
	return sticky.Assignment{Active: tasks(active), Standby: tasks(standby)}
}

func member(process, has string) sticky.Member {
	return sticky.Member{Process: process, Current: assignment(has)}
}

func TestAssignments(t *testing.T) {
	stateful := []sticky.Subtopology{{ID: "a", Tasks: 2, Stateful: true}}
	mixed := []sticky.Subtopology{stateful[0], {ID: "b", Tasks: 2}}
	single := []sticky.Subtopology{{ID: "a", Tasks: 1, Stateful: true}}
	leftBehind := func(process string, offset int64) sticky.Member {
		return sticky.Member{Process: process, Offsets: map[topology.Task]int64{{Subtopology: "a"}: offset}}
	}
	for name, tc := range map[string]struct {
		subtopologies []sticky.Subtopology
		members       []sticky.Member
		standbys      int
		want          []string
	}{
		"each subtopology is spread": {mixed, []sticky.Member{member("p", ""), member("q", "")}, 0, []string{"a0 b0", "a1 b1"}},
		"processes are filled evenly": {
			stateful, []sticky.Member{member("p", ""), member("p", ""), member("q", ""), member("q", "")}, 0, []string{"a0", "", "a1", ""},
		},
		"the old owner stands by for the stateful task that it gives up": {
			mixed, []sticky.Member{member("p", "a0 a1 b0 b1"), member("q", "")}, 1, []string{"a0 b0/a1", "a1 b1/a0"},
		},
		"one process has no standby tasks": {stateful, []sticky.Member{member("p", ""), member("p", "")}, 2, []string{"a0", "a1"}},
		"a standby task is preferred to state that was left behind": {
			single, []sticky.Member{leftBehind("p", 9), member("q", "/a0")}, 0, []string{"", "a0"},
		},
		"the most recent state is preferred": {
			single, []sticky.Member{member("p", ""), leftBehind("q", 5), leftBehind("r", 9)}, 1, []string{"", "/a0", "a0"},
		},
		"tasks that no longer exist are dropped": {single, []sticky.Member{member("p", "a1 b0/a2")}, 1, []string{"a0"}},
	} {
		var want []sticky.Assignment
		for _, text := range tc.want {
			want = append(want, assignment(text))
		}
		if got := sticky.Assign(tc.subtopologies, tc.members, tc.standbys); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestThePromisesHoldWhileMembersComeAndGo(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		subtopologies := []sticky.Subtopology{{ID: "a", Tasks: random.Int32N(12), Stateful: true}, {ID: "b", Tasks: random.Int32N(12)}}
		standbys := random.IntN(3)
		var members []sticky.Member
		for range 20 {
			if len(members) > 1 && random.IntN(3) == 0 {
				i := random.IntN(len(members))
				members = slices.Delete(members, i, i+1)
			} else {
				members = append(members, sticky.Member{Process: fmt.Sprint(random.IntN(4))})
			}
			result := sticky.Assign(subtopologies, members, standbys)
			if err := checkPromises(subtopologies, members, standbys, result); err != nil {
				t.Fatalf("seed %d: %v:\nfrom %v\n  to %v", seed, err, members, result)
			}
			for i := range members {
				members[i].Current = result[i]
			}
		}
	}
}

func checkPromises(subtopologies []sticky.Subtopology, members []sticky.Member, standbys int, result []sticky.Assignment) error {
	owners, copies, processes := map[topology.Task]int{}, map[topology.Task][]string{}, map[string]bool{}
	share := int(subtopologies[0].Tasks+subtopologies[1].Tasks) / len(members)
	for i, m := range members {
		processes[m.Process] = true
		kept := 0
		for _, task := range result[i].Active {
			owners[task]++
			if slices.Contains(m.Current.Active, task) {
				kept++
			}
		}
		if n := len(result[i].Active); n < share || n > share+1 || kept < min(n, len(m.Current.Active)) {
			return fmt.Errorf("member %d has %d active tasks, of which it kept %d", i, n, kept)
		}
		for _, task := range slices.Concat(result[i].Active, result[i].Standby) {
			if slices.Contains(copies[task], m.Process) {
				return fmt.Errorf("process %s has %v twice", m.Process, task)
			}
			copies[task] = append(copies[task], m.Process)
		}
	}
	for _, s := range subtopologies {
		want := 1
		if s.Stateful {
			want = min(1+standbys, len(processes))
		}
		for partition := range s.Tasks {
			if task := (topology.Task{Subtopology: s.ID, Partition: partition}); owners[task] != 1 || len(copies[task]) != want {
				return fmt.Errorf("%v has %d owners and %d copies", task, owners[task], len(copies[task]))
			}
		}
	}
	return nil
}
