package handlers_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/sim"
)

// strandLayout leaves every sync to the test.
var strandLayout = sim.Layout{Brokers: 3, Controllers: 1}

// writeBack makes all that a broker has written of the given topics' first partitions durable, as a kernel may.
func writeBack(t *testing.T, m *sim.Machine, topics ...string) {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range topics {
		dir := sim.DataDir + "/" + name + "-0"
		entries, err := m.Disk.List(dir)
		check(err)
		for _, e := range entries {
			f, err := m.Disk.Open(dir + "/" + e.Name)
			check(err)
			check(f.Sync())
			f.Close()
		}
		check(m.Disk.SyncDir(dir))
	}
	check(m.Disk.SyncDir(sim.DataDir))
}

func powerCycle(c *sim.Cluster, id ids.Node) {
	c.Node(id).LosePower(nil)
	c.Node(id).Start()
	c.AwaitReady()
	time.Sleep(5 * time.Second) // far less than a transaction's timeout
}

// wantStable checks what a read_committed consumer gets, and that nothing holds it back.
func wantStable(t *testing.T, c *sim.Cluster, name, want string) {
	t.Helper()
	leader := c.Node(ids.Node(leaderOf(t, c.AnyBroker(), name)))
	equal(t, "the last stable offset of "+name, stableEnd(leader, 11, name), listOffsets(leader, 11, name, timeIn(0, latest)).offset)
	equal(t, "the records of "+name, readCommitted(c, name), want)
}

// spreadOut has broker 1 coordinate, and puts "t" on broker 2 and "u" on broker 3.
func spreadOut(c *sim.Cluster, flow txnFlow) *txnClient {
	coordinateOn(c, 1)
	c.CreateTopic("t", []int32{2})
	c.CreateTopic("u", []int32{3})
	return newTxnClient(c, flow, "p")
}

func TestTransactionThatItsCoordinatorLostIsAborted(t *testing.T) {
	for name, tc := range map[string]struct {
		// kept is the step after which the coordinator's log is written back.
		kept int
		lose func(*sim.Cluster)
	}{
		"its beginning":           {kept: 2},
		"the end of the last too": {kept: 1},
		"all but its start":       {kept: 0},
		"its only replica":        {lose: func(c *sim.Cluster) { c.Node(1).Wipe() }},
	} {
		t.Run(name, func(t *testing.T) {
			inBothFlows(t, strandLayout, func(t *testing.T, c *sim.Cluster, flow txnFlow) {
				p := spreadOut(c, flow)
				for i, step := range []func(){txnSettle, func() { p.write("a", "t") }, func() { p.finish(true) }} {
					step()
					if i == tc.kept {
						writeBack(t, c.Node(1), metadata.TransactionsTopic)
					}
				}
				p.write("x", "u")
				if tc.kept != 1 || flow != olderFlow { // where the two would be one transaction to the coordinator
					p.write("x", "t")
				}
				if tc.lose != nil {
					tc.lose(c)
				}
				powerCycle(c, 1)
				wantStable(t, c, "t", "a")
				wantStable(t, c, "u", "")

				equal(t, "whether its producer can write on", p.send(flow.produce, "u", "y") == 0, false)
				equal(t, "whether it can commit", p.end(flow.end, true) == 0, false)
				next := newTxnClient(c, flow, "p")
				next.write("b", "t", "u")
				next.finish(true)
				wantStable(t, c, "t", "a b")
				wantStable(t, c, "u", "b")
			})
		})
	}
}

func TestLostMarkerIsWrittenAgainAsDecided(t *testing.T) {
	for _, commit := range []bool{true, false} {
		for _, later := range []int{0, 3} {
			t.Run(fmt.Sprintf("commit %v, %d later ones the other way", commit, later), func(t *testing.T) {
				inBothFlows(t, strandLayout, func(t *testing.T, c *sim.Cluster, flow txnFlow) {
					p := spreadOut(c, flow)
					p.write("earlier", "t")
					p.finish(!commit)
					p.write("a", "t")
					writeBack(t, c.Node(2), "t")
					p.finish(commit)
					for range later {
						p.write("later", "t")
						p.finish(!commit)
					}
					p.write("live", "u")
					powerCycle(c, 2)
					wantStable(t, c, "t", map[bool]string{true: "a", false: "earlier"}[commit])
					p.finish(true)
					wantStable(t, c, "u", "live")
				})
			})
		}
	}
}

func TestLiveTransactionOutlastsEveryInquiry(t *testing.T) {
	secured := sim.Layout{Brokers: 3, Controllers: 1, Secured: true}
	inBothFlows(t, secured, func(t *testing.T, c *sim.Cluster, flow txnFlow) {
		coordinateOn(c, 1)
		c.CreateTopic("t", []int32{2, 3})
		p := newTxnClient(c, flow, "p")
		p.write("a", "t")
		c.Node(1).Kill()
		c.Node(2).Kill()
		time.Sleep(txnTimeout / 3)
		equal(t, "the log while no coordinator can be asked", txnLog(t, c.Node(3), "t"), "a")
		c.Node(1).Start()
		c.AwaitReady()
		time.Sleep(txnTimeout / 3)
		equal(t, "the log after one has been", txnLog(t, c.Node(3), "t"), "a")
		p.write("b", "t")
		p.finish(true)
		wantStable(t, c, "t", "a b")
	})
}

func TestPartitionThatTheCoordinatorLostSharesTheOutcome(t *testing.T) {
	inBothFlows(t, strandLayout, func(t *testing.T, c *sim.Cluster, flow txnFlow) {
		p := spreadOut(c, flow)
		p.write("a", "t")
		writeBack(t, c.Node(1), metadata.TransactionsTopic)
		p.write("a", "u")
		powerCycle(c, 1)
		// Only the newer flow's epoch shows that the two writes are of one transaction.
		equal(t, "whether the commit succeeds", p.end(flow.end, true) == 0, flow == newerFlow)
		want := map[txnFlow]string{newerFlow: "a"}[flow]
		wantStable(t, c, "t", want)
		wantStable(t, c, "u", want)
	})
}

// Inquiries travel through the controller's node, so a slow link lets the producer's next transaction come first.
func TestNextTransactionDoesNotDecideTheStrandedOne(t *testing.T) {
	sim.Run(t, strandLayout, func(t *testing.T, c *sim.Cluster) {
		p := spreadOut(c, newerFlow)
		p.write("a", "t")
		writeBack(t, c.Node(2), "t")
		p.finish(true)
		c.Net.Delay(c.Node(2).Host, c.Node(sim.FirstController).Host, 600*time.Millisecond)
		c.Node(2).LosePower(nil)
		txnSettle()
		c.Node(2).Start()
		c.Node(1).AwaitState("t", 2, 2)

		wantCode(t, "the next one's write", p.send(newerFlow.produce, "t", "x"), kerr.ConcurrentTransactions)
		p.finish(false)
		equal(t, "the log meanwhile", txnLog(t, c.Node(2), "t"), "a")
		p.awaitState("CompleteAbort")
		wantStable(t, c, "t", "a")
	})
}

func TestProducerThatIsGivenALostEpochCommitsNothingOfItsPredecessor(t *testing.T) {
	sim.Run(t, strandLayout, func(t *testing.T, c *sim.Cluster) {
		p := spreadOut(c, newerFlow)
		p.write("a", "t")
		p.finish(true)
		p.write("x", "t")
		c.Node(1).LosePower(nil)
		txnSettle()
		c.Cut(2, sim.FirstController)
		c.Node(1).Start()
		next := newTxnClient(c, newerFlow, "p")
		equal(t, "the new producer's epoch", next.epoch, p.epoch)
		next.write("b", "u")
		next.finish(true)
		c.Heal()
		time.Sleep(5 * time.Second)
		wantStable(t, c, "t", "a")
		wantStable(t, c, "u", "b")
	})
}

func TestEpochOfAStartSurvivesAPowerLoss(t *testing.T) {
	sim.Run(t, strandLayout, func(t *testing.T, c *sim.Cluster) {
		spreadOut(c, olderFlow)
		writeBack(t, c.Node(1), metadata.TransactionsTopic)
		for _, value := range []string{"a", "b"} {
			p := newTxnClient(c, olderFlow, "p")
			p.write(value, "t")
			p.finish(true)
			powerCycle(c, 1)
		}
		wantStable(t, c, "t", "a b")
	})
}

func TestStrandedOffsetsAreDecided(t *testing.T) {
	for lost, want := range map[string]string{metadata.TransactionsTopic: "t/0=1", metadata.OffsetsTopic: "t/0=2"} {
		t.Run(lost+" loses its tail", func(t *testing.T) {
			runGroup(t, offsetTxnLayout(), func(t *testing.T, g *testGroup) {
				m := g.outsider()
				wantCode(t, "the plain commit", m.commit(g.topic, 1), nil)
				x := m.transaction("p").pend(2)
				writeBack(t, g.m, metadata.OffsetsTopic)
				x.end(5, true)
				if lost == metadata.OffsetsTopic {
					writeBack(t, g.m, metadata.TransactionsTopic)
				}
				powerCycle(g.c, g.m.ID)
				equal(t, "the stable offset", g.fetch(9, true, g.topic, 0), []string{want})
			})
		})
	}
}
