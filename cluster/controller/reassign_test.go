package controller

import (
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

// newMovable has five brokers, and a partition on the given ones with NAME=VALUE settings.
func newMovable(t *testing.T, replicas nodeList, settings ...string) *world {
	t.Helper()
	w := newWorld(t, "", "", "", "", "")
	w.id.Topic = metadata.NewUUID()
	w.emit(&metadata.TopicSet{ID: w.id.Topic, Name: "t", Overrides: overrides(settings)})
	w.addPartitions(w.id.Topic, assignment{replicas})
	return w
}

func (w *world) move(target ...int32) {
	w.t.Helper()
	w.wantErr(w.startReassignment(w.Partition(w.id), target, true), nil)
}

func (w *world) cancel() error { return w.cancelReassignment(w.Partition(w.id)) }

func (w *world) wantErr(got, want error) {
	w.t.Helper()
	if !errors.Is(got, want) {
		w.t.Fatalf("got the error %v, want %v", got, want)
	}
}

// wantReplicas checks the assignment, written as "replicas +adding -removing".
func (w *world) wantReplicas(state string) {
	w.t.Helper()
	p := w.Partition(w.id)
	if got := fmt.Sprintf("%v +%v -%v", p.Replicas, p.Adding, p.Removing); got != state {
		w.t.Fatalf("the assignment is %s, want %s", got, state)
	}
}

func TestMoveEndsWhenEveryNewReplicaIsInSync(t *testing.T) {
	w := newMovable(t, nodeList{1, 2, 3})
	w.move(1, 4, 5)
	w.setISR(1, 2, 3, 4)
	w.wantReplicas("[1 4 5 2 3] +[4 5] -[2 3]")
	w.want("1@0 [1 2 3 4] [] []")
	w.setISR(1, 2, 3, 4, 5)
	w.wantReplicas("[1 4 5] +[] -[]")
	w.want("1@1 [1 4 5] [] []") // a new epoch, though the leader stays
}

func TestRemovedLeaderHandsOverToTheTargetsFirstActiveReplica(t *testing.T) {
	w := newMovable(t, nodeList{1, 2, 3})
	w.restart(3, cleanly)
	w.move(3, 4, 2)
	w.setISR(1, 2, 3, 4)
	w.want("4@1 [2 3 4] [] []")
}

func TestMoveWaitsForAReplicaThatCanLead(t *testing.T) {
	w := newMovable(t, nodeList{1, 2})
	w.restart(2, cleanly)
	w.move(2)
	w.want("1@0 [1 2] [] []")
	w.beat(2)
	w.want("2@1 [2] [] []")
}

func TestMoveNeverLeavesFewerInSyncThanTheMinimum(t *testing.T) {
	w := newMovable(t, nodeList{1, 2, 3}, "min.insync.replicas=3")
	w.fence(2)
	w.move(1, 2, 4)
	w.setISR(1, 3, 4)
	w.wantReplicas("[1 2 4 3] +[4] -[3]")
	w.wantErr(w.alterTopic("t", setting("min.insync.replicas", "2")), nil)
	w.wantReplicas("[1 2 4] +[] -[]")
	w.want("1@1 [1 4] [] []")
}

func TestLoweringTheFactorWaitsForTheWholeTarget(t *testing.T) {
	w := newMovable(t, nodeList{1, 2, 3})
	w.setISR(1, 3)
	w.move(1, 2)
	w.wantReplicas("[1 2 3] +[] -[3]")
	w.setISR(1, 2, 3)
	w.wantReplicas("[1 2] +[] -[]")
}

func TestLoweringTheFactorBelowTheMinimumEndsEligibility(t *testing.T) {
	w := newMovable(t, nodeList{1, 2, 3}, "min.insync.replicas=3")
	w.fence(2, 3)
	w.restart(3, crashed)
	w.want("1@0 [1] [2] [3]")
	w.move(1)
	w.want("1@1 [1] [] []")
}

func TestRaisingTheFactorRaisesTheMinimumOnlyAtTheEnd(t *testing.T) {
	w := newMovable(t, nodeList{1}, "min.insync.replicas=2")
	w.move(1, 2, 3)
	w.setISR(1, 2)
	w.setISR(1)
	w.want("1@0 [1] [] []") // the high watermark moves on without 2, which is therefore not eligible
	w.setISR(1, 2, 3)
	w.fence(2, 3)
	w.want("1@0 [1] [3] []")
}

func TestReorderingAppliesAtOnce(t *testing.T) {
	w := newMovable(t, nodeList{1, 2, 3}, "min.insync.replicas=3")
	w.fence(3)
	w.move(3, 2, 1)
	w.wantReplicas("[3 2 1] +[] -[]")
	w.want("1@0 [1 2] [3] []")
}

func TestNewTargetReplacesTheOld(t *testing.T) {
	w := newMovable(t, nodeList{1, 2})
	w.move(1, 4)
	w.wantErr(w.startReassignment(w.Partition(w.id), []int32{1, 4, 5}, false), kerr.InvalidReplicationFactor)
	w.wantErr(w.startReassignment(w.Partition(w.id), []int32{1, 5}, false), nil)
	w.wantReplicas("[1 5 4 2] +[4 5] -[4 2]")
	listed := w.listReassignments(&kmsg.ListPartitionReassignmentsRequest{}).Topics[0].Partitions[0]
	if got := fmt.Sprint(listed.AddingReplicas, listed.RemovingReplicas); got != "[5] [4 2]" {
		t.Errorf("listed as %s", got)
	}
	w.setISR(1, 2, 5)
	w.wantReplicas("[1 5] +[] -[]")
}

func TestCancelDropsWhatEveryTargetAdded(t *testing.T) {
	w := newMovable(t, nodeList{1, 2})
	w.wantErr(w.cancel(), kerr.NoReassignmentInProgress)
	w.move(3, 4)
	w.setISR(1, 2, 3)
	w.move(3, 5)
	w.wantErr(w.electPreferred(w.Partition(w.id)), nil)
	w.wantErr(w.cancel(), nil)
	w.wantReplicas("[1 2] +[] -[]")
	w.want("1@2 [1 2] [] []")
}

func TestCancelKeepsTheLastCopy(t *testing.T) {
	onlyTheNewReplicaLeft := func(settings ...string) *world {
		w := newMovable(t, nodeList{1}, settings...)
		w.move(2, 3)
		w.setISR(1, 2)
		w.fence(1)
		w.want("2@1 [2] [] []")
		return w
	}
	w := onlyTheNewReplicaLeft()
	w.wantErr(w.cancel(), kerr.InvalidReplicaAssignment)
	w.fence(2)
	w.wantErr(w.cancel(), kerr.InvalidReplicaAssignment)
	w.restart(2, crashed)
	w.want("-1@2 [] [] [2]")
	w.wantErr(w.cancel(), kerr.InvalidReplicaAssignment)
	w.wantReplicas("[2 3 1] +[2 3] -[1]")

	w = onlyTheNewReplicaLeft("unclean.leader.election.enable=true")
	w.wantErr(w.cancel(), nil)
	w.beat(1)
	w.holds(1, 0)
	w.want("1@3 [1] [] []")
}

// Acknowledged records lie on brokers 1 and 3. Without 3, one power loss could lose them.
func TestCancelKeepsTheMinimumOfCopies(t *testing.T) {
	oneOriginalLeft := func(unclean string) *world {
		w := newMovable(t, nodeList{1, 2}, "min.insync.replicas=2", "unclean.leader.election.enable="+unclean)
		w.move(3, 4)
		w.setISR(1, 3)
		w.fence(1)
		w.beat(1)
		w.want("3@1 [3] [1] []")
		return w
	}
	w := oneOriginalLeft("false")
	w.wantErr(w.cancel(), kerr.InvalidReplicaAssignment)

	w = oneOriginalLeft("true")
	w.wantErr(w.cancel(), nil)
	w.want("1@2 [1] [] []")
}

func TestNewPartitionsTakeTheTargetsFactor(t *testing.T) {
	w := newMovable(t, nodeList{1})
	w.move(2, 3)
	w.wantErr(w.growTopic(kmsg.CreatePartitionsRequestTopic{Topic: "t", Count: 2}, new(partitionBudget(1)), new(mutationQuota)), nil)
	if got := w.TopicNamed("t").Partition(1).Replicas; len(got) != 2 {
		t.Errorf("the new partition is on %v", got)
	}
}
