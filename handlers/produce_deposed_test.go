package handlers_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol/record"
)

func produceInSequence(m *sim.Machine, to topic, sequence int32) int16 {
	return produce(m, produceRequest(9, -1, to, 0, batch(record.BatchHeader{ProducerID: 7, BaseSequence: sequence}, "v"))).ErrorCode
}

func TestDeposedLeaderReportsNoGapInASequence(t *testing.T) {
	for name, depose := range map[string]func(*sim.Cluster){
		"cut off from all":            func(c *sim.Cluster) { cutOff(c, 1, 2, 3, sim.FirstController) },
		"cut off from the controller": func(c *sim.Cluster) { c.Cut(1, sim.FirstController) },
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, noRebalance, func(t *testing.T, c *sim.Cluster) {
				c.CreateTopic("t", []int32{1, 2})
				to := topic{name: "t"}
				wantCode(t, "the first batch", produceInSequence(c.Node(1), to, 0), nil)
				depose(c)
				c.Node(2).AwaitState("t", 2, 2)
				wantCode(t, "the second, at the successor", produceInSequence(c.Node(2), to, 1), nil)
				equal(t, "the leader, as broker 1 has it", leaderOf(t, c.Node(1), "t"), 1)
				wantCode(t, "the third, at broker 1", produceInSequence(c.Node(1), to, 2), kerr.NotLeaderForPartition)
				wantCode(t, "its retry at the successor", produceInSequence(c.Node(2), to, 2), nil)
			})
		})
	}
}

func TestLeaderReportsAGapInASequence(t *testing.T) {
	for name, mishap := range map[string]func(*sim.Cluster){
		"a follower is silent": func(c *sim.Cluster) { c.Cut(1, 2) },
		"the quorum is dead":   func(c *sim.Cluster) { c.Node(sim.FirstController).Kill() },
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, noRebalance, func(t *testing.T, c *sim.Cluster) {
				c.CreateTopic("t", []int32{1, 2})
				to := topic{name: "t"}
				wantCode(t, "the first batch", produceInSequence(c.Node(1), to, 0), nil)
				mishap(c)
				wantCode(t, "the third", produceInSequence(c.Node(1), to, 2), kerr.OutOfOrderSequenceNumber)
			})
		})
	}
}
