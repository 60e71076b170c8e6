package controller

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

// newInherited has a broker for each rack, and a topic of transactions as format 1 left it.
func newInherited(t *testing.T, placed assignment, racks ...string) *world {
	t.Helper()
	w := newWorld(t, racks...)
	w.emit(&metadata.FormatSet{Format: metadata.Format2})
	w.id.Topic = metadata.NewUUID()
	w.emit(&metadata.TopicSet{ID: w.id.Topic, Name: metadata.TransactionsTopic, Overrides: overrides([]string{"min.insync.replicas=1"})})
	w.addPartitions(w.id.Topic, placed)
	return w
}

// tell has brokers say what their settings are.
func (w *world) tell(factor, minISR int, brokers ...ids.Node) {
	for _, id := range brokers {
		w.do(&Heartbeat{Sender: w.as(id), Applied: 1, InternalTopics: []InternalTopicSettings{{metadata.TransactionsTopic, factor, minISR}}})
	}
}

// wantGrown runs the controller's pass, and checks the brokers of each partition, as in "[1 2] [1 3]".
func (w *world) wantGrown(want string) {
	w.t.Helper()
	w.growInternalTopics()
	var got []string
	for p := range w.TopicNamed(metadata.TransactionsTopic).Partitions() {
		got = append(got, fmt.Sprint(slices.Sorted(slices.Values(p.Replicas))))
	}
	if strings.Join(got, " ") != want {
		w.t.Fatalf("the partitions are on %v, want %s", got, want)
	}
}

func TestWhichInheritedTopicsGrow(t *testing.T) {
	three := []string{"", "", ""}
	for name, tc := range map[string]struct {
		placed assignment
		racks  []string
		// factor is set on the last broker only, and other is where another topic is.
		factor int
		other  nodeList
		want   string
	}{
		"one replica":                   {placed: assignment{{1}, {1}}, racks: three, want: "[1 2 3] [1 2 3]"},
		"as far as there are brokers":   {placed: assignment{{1}}, racks: three[:2], want: "[1 2]"},
		"over racks, and evenly":        {placed: assignment{{1}, {1}}, racks: []string{"a", "a", "b", "b", "c"}, want: "[1 3 5] [1 4 5]"},
		"a broker has the factor 1":     {placed: assignment{{1}}, racks: three, factor: 1, want: "[1]"},
		"a broker has the factor 2":     {placed: assignment{{1}}, racks: three, factor: 2, want: "[1 2]"},
		"spread by somebody":            {placed: assignment{{1}, {2}}, racks: three, want: "[1] [2]"},
		"two, beside an empty broker":   {placed: assignment{{1, 2}, {2, 1}}, racks: three, want: "[1 2] [1 2]"},
		"two, beside a broker in use":   {placed: assignment{{1, 2}, {2, 1}}, racks: three, other: nodeList{3}, want: "[1 2 3] [1 2 3]"},
		"three, beside a fourth broker": {placed: assignment{{1, 2, 3}}, racks: []string{"", "", "", ""}, other: nodeList{4}, want: "[1 2 3]"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newInherited(t, tc.placed, tc.racks...)
			if tc.other != nil {
				id := metadata.NewUUID()
				w.emit(&metadata.TopicSet{ID: id, Name: "other"})
				w.addPartitions(id, assignment{tc.other})
			}
			for _, b := range w.Brokers() {
				w.tell(0, 0, b.ID)
			}
			w.tell(tc.factor, 0, ids.Node(len(tc.racks)))
			w.wantGrown(tc.want)
			emitted := len(w.records)
			w.wantGrown(tc.want)
			if len(w.records) > emitted {
				t.Errorf("a second pass emits %d records", len(w.records)-emitted)
			}
		})
	}
}

func TestGrowthWaitsForTheSettingsOfEveryLiveBroker(t *testing.T) {
	w := newInherited(t, assignment{{1}}, "", "", "")
	w.tell(0, 0, 1, 2)
	w.wantGrown("[1]")
	w.fence(3)
	w.wantGrown("[1 2]")
	w.tell(0, 0, 3)
	w.wantGrown("[1 2 3]")
	w.wantReplicas("[1 2 3] +[2 3] -[]")
}

func TestGrowthSpreadsThePreferredLeaders(t *testing.T) {
	w := newInherited(t, assignment{{1}, {1}, {1}}, "", "", "")
	w.tell(0, 0, 1, 2, 3)
	w.growInternalTopics()
	for _, b := range w.Brokers() {
		if got := topicLoad(w.Topic(w.id.Topic), b.ID).Leads; got != 1 {
			t.Errorf("broker %d is preferred for %d partitions, want 1", b.ID, got)
		}
	}
}

func TestMinimumISRRisesOnlyWithTheReplicasInSync(t *testing.T) {
	for set, want := range map[int]int{0: 2, 1: 1} {
		w := newInherited(t, assignment{{1}}, "", "", "")
		w.tell(0, set, 1, 2, 3)
		for _, isr := range []nodeList{{1}, {1, 2}, {1, 2, 3}} {
			w.wantGrown("[1 2 3]")
			if got := w.MinISR(w.Partition(w.id)); got != 1 {
				t.Fatalf("before the ISR is %v, the minimum is %d", isr, got)
			}
			w.setISR(isr...)
		}
		w.wantGrown("[1 2 3]")
		if got := w.MinISR(w.Partition(w.id)); got != want {
			t.Errorf("with the setting at %d, the minimum is %d, want %d", set, got, want)
		}
	}
}

func TestOperatorsPlacementStays(t *testing.T) {
	for name, choose := range map[string]func(*world){
		"a move": func(w *world) {
			w.move(1)
		},
		"a cancellation": func(w *world) {
			w.wantGrown("[1 2 3] [1 2 3]")
			w.wantErr(w.cancel(), nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newInherited(t, assignment{{1}, {1}}, "", "", "")
			w.tell(0, 0, 1, 2, 3)
			choose(w)
			w.wantGrown("[1] [1 2 3]")
		})
	}
}

func TestMoveFromBeforeFormat2IsNotUndone(t *testing.T) {
	w := newInherited(t, assignment{{1}}, "", "", "")
	moving := *w.Partition(w.id)
	moving.Replicas, moving.Adding, moving.Removing = nodeList{2, 1}, nodeList{2}, nodeList{1}
	w.emit(&moving)
	w.tell(0, 0, 1, 2, 3)
	w.wantGrown("[1 2]")
	w.setISR(1, 2)
	w.wantGrown("[2]")
}

func TestGrowthGivesUpOnAnUnregisteredBroker(t *testing.T) {
	w := newInherited(t, assignment{{1}}, "", "", "")
	w.tell(0, 0, 1, 2, 3)
	w.wantGrown("[1 2 3]")
	w.setISR(1, 2)
	w.wantErr(w.unregister(3), nil)
	w.wantGrown("[1 2]")
	w.wantReplicas("[1 2] +[] -[]")
}

func TestOnlyATopicCreatedWithoutAFactorGrows(t *testing.T) {
	for unset, want := range map[bool]string{true: "[1 2 3]", false: "[1]"} {
		w := newWorld(t, "", "", "")
		w.emit(&metadata.FormatSet{Format: metadata.Format2})
		w.tell(0, 0, 1, 2, 3)
		topic := kmsg.CreateTopicsRequestTopic{Topic: metadata.TransactionsTopic, NumPartitions: 1, ReplicationFactor: 1}
		if unset {
			MarkFactorUnset(&topic)
		}
		w.wantErr(w.createTopic(topic, new(partitionBudget(1)), new(mutationQuota)), nil)
		w.wantGrown(want)
	}
}
