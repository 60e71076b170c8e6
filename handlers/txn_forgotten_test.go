package handlers_test

import (
	"testing"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/sim"
)

// forgetfulLayout compacts __transaction_state within seconds.
var forgetfulLayout = sim.Layout{Brokers: 3, Controllers: 1, Settings: []string{"log.cleaner.backoff.ms=100"}}

// loseMarker has broker 2 lose the marker of a transaction that wrote "a" to the topic t. Before the broker
// returns, later transactions on the topic u end the other way, and compaction removes the decision.
func loseMarker(t *testing.T, c *sim.Cluster, flow txnFlow, commit bool) {
	c.CreateTopic(metadata.TransactionsTopic, []int32{1}, "cleanup.policy=compact", "segment.ms=1000", "min.cleanable.dirty.ratio=0")
	c.CreateTopic("u", []int32{3})
	p := newTxnClient(c, flow, "p")
	p.write("a", "t")
	writeBack(t, c.Node(2), "t")
	p.finish(commit)
	c.Node(2).LosePower(nil)
	for range 3 {
		time.Sleep(2 * time.Second)
		p.write("later", "u")
		p.finish(!commit)
	}
	time.Sleep(2 * time.Second)
	c.Node(2).Start()
	c.AwaitReady()
	time.Sleep(15 * time.Second)
}

func TestReplicatedCommitNeedsNoRecordOfItsDecision(t *testing.T) {
	inBothFlows(t, forgetfulLayout, func(t *testing.T, c *sim.Cluster, flow txnFlow) {
		c.CreateTopic("t", []int32{2, 3})
		loseMarker(t, c, flow, true)
		wantStable(t, c, "t", "a")
		equal(t, "the log that lost the marker", txnLog(t, c.Node(2), "t"), "a commit")
	})
}

func TestForgottenAbortDoesNotTakeALaterCommit(t *testing.T) {
	inBothFlows(t, forgetfulLayout, func(t *testing.T, c *sim.Cluster, flow txnFlow) {
		c.CreateTopic("t", []int32{2})
		loseMarker(t, c, flow, false)
		equal(t, "the log", txnLog(t, c.Node(2), "t"), "a abort")
	})
}
