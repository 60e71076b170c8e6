package handlers_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/sim"
)

// Broker 1 coordinates, 2 and 3 stand by, and the transaction writes to 4 and 5.
func TestCoordinatorKilledAtEachStepOfACommit(t *testing.T) {
	for name, tc := range map[string]struct {
		// cut are the brokers that the coordinator cannot reach as the commit begins. If laterCut
		// is set, that replaces it once the commit has got as far as it can.
		cut, laterCut []ids.Node
		acknowledged  bool
		logs          []string // of the two partitions, at the kill
		outcome       string
	}{
		"before the prepare record is replicated": {cut: []ids.Node{2, 3}, logs: []string{"a", "a"}, outcome: "CompleteAbort"},
		"when one follower has it":                {cut: []ids.Node{3}, logs: []string{"a", "a"}, outcome: "CompleteCommit"},
		"after it is committed":                   {cut: []ids.Node{4, 5}, acknowledged: true, logs: []string{"a", "a"}, outcome: "CompleteCommit"},
		"between the markers":                     {cut: []ids.Node{5}, acknowledged: true, logs: []string{"a commit", "a"}, outcome: "CompleteCommit"},
		"before the complete record is replicated": {
			cut: []ids.Node{5}, laterCut: []ids.Node{2, 3}, acknowledged: true, logs: []string{"a commit", "a commit"}, outcome: "CompleteCommit",
		},
		"after it": {acknowledged: true, logs: []string{"a commit", "a commit"}, outcome: "CompleteCommit"},
	} {
		t.Run(name, func(t *testing.T) {
			inBothFlows(t, sim.Layout{Brokers: 5, Controllers: 1}, func(t *testing.T, c *sim.Cluster, flow txnFlow) {
				coordinateOn(c, 1, 2, 3)
				c.CreateTopic("t", []int32{4})
				c.CreateTopic("u", []int32{5})
				records := func() []string { return []string{readCommitted(c, "t"), readCommitted(c, "u")} }
				p := newTxnClient(c, flow, "p")
				p.write("a", "t", "u")

				for _, id := range tc.cut {
					c.Cut(1, id)
				}
				resp, err := sim.Try[*kmsg.EndTxnResponse](c.Node(1), p.endRequest(flow.end, true), time.Second)
				equal(t, "whether the commit was acknowledged", err == nil && resp.ErrorCode == 0, tc.acknowledged)
				txnSettle()
				if tc.laterCut != nil {
					for _, id := range tc.laterCut {
						c.Cut(1, id)
					}
					c.Net.Heal("n1", "n5")
					c.Net.Heal("n5", "n1")
					txnSettle()
				}
				equal(t, "the logs at the kill", []string{txnLog(t, c.Node(4), "t"), txnLog(t, c.Node(5), "u")}, tc.logs)
				c.Node(1).Kill()

				c.Node(2).AwaitState(metadata.TransactionsTopic, 2, 2, 3)
				p.awaitState(tc.outcome) // with no word from the producer
				want := map[string]string{"CompleteCommit": "a"}[tc.outcome]
				equal(t, "the records", records(), []string{want, want})
				for m, name := range map[*sim.Machine]string{c.Node(4): "t", c.Node(5): "u"} {
					equal(t, "the last stable offset of "+name, stableEnd(m, 11, name), listOffsets(m, 11, name, timeIn(0, latest)).offset)
				}
				equal(t, "whether a repeated commit succeeds", p.end(flow.end, true) == 0, want != "")

				// What the dead coordinator had sent arrives only now, and must not end the next one.
				if want == "" {
					wantCode(t, "recovering", p.init(5), nil)
				}
				p.write("b", "t", "u")
				c.Heal()
				c.Node(1).Start()
				c.AwaitReady()
				p.finish(false)
				p.write("c", "t", "u")
				p.finish(true)
				want = strings.TrimSpace(want + " c")
				equal(t, "the records in the end", records(), []string{want, want})
			})
		})
	}
}

func TestMarkersOutlastWhatHappensToAPartition(t *testing.T) {
	for name, tc := range map[string]struct {
		mishap func(*txnClient)
		log    string
	}{
		"its leader dies": {func(p *txnClient) { p.c.Node(2).Kill() }, "a commit"},
		"it is deleted":   {func(p *txnClient) { deleteNamed(p.c.Node(1), 5, "t") }, ""},
		"it has seen a later epoch": {func(p *txnClient) {
			later := *p
			later.epoch++
			wantCode(p.c.T, "aborting by hand", later.mark(p.c.Node(2), 1, kmsg.WriteTxnMarkersRequestMarker{}, "t", 0), nil)
			p.c.Heal()
		}, "a abort"},
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
				coordinateOn(c, 1)
				c.CreateTopic("t", []int32{2, 3})
				c.CreateTopic("u", []int32{3})
				p := newTxnClient(c, newerFlow, "p")
				p.write("a", "t", "u")
				c.Cut(1, 2)
				p.finish(true)
				equal(t, "the partition that is well", txnLog(t, c.Node(3), "u"), "a commit")
				tc.mishap(p)
				p.awaitState("CompleteCommit")
				if tc.log != "" {
					equal(t, "the other", txnLog(t, c.Node(3), "t"), tc.log)
				}
			})
		})
	}
}

func TestStuckPartitionDoesNotHoldUpOtherTransactions(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		coordinateOn(c, 1)
		c.CreateTopic("stuck", []int32{2, 3})
		c.CreateTopic("well", []int32{2})
		var stuck []*txnClient
		for i := range 20 { // more than there are connections
			stuck = append(stuck, newTxnClient(c, newerFlow, fmt.Sprint("p", i)))
			stuck[i].write("a", "stuck")
		}
		p := newTxnClient(c, newerFlow, "p")
		c.Cut(2, 3)
		passes := func(when string) {
			equal(t, "a transaction's time "+when, timed(func() {
				p.write("b", "well")
				p.finish(true)
			}), timed(txnSettle))
			equal(t, "its state "+when, p.status().State, "CompleteCommit")
		}
		stuck[0].finish(true)
		passes("beside one that is stuck")
		for _, q := range stuck[1:] {
			q.finish(true)
		}
		time.Sleep(15 * time.Second) // by when each has had its first try
		equal(t, "the state of one that is stuck", stuck[0].status().State, "PrepareCommit")
		passes("beside many")
		c.Heal()
		for _, q := range stuck {
			q.awaitState("CompleteCommit")
		}
	})
}
