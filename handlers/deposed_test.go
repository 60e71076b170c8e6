package handlers_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/sim"
)

var coordinatorTopics = []string{metadata.OffsetsTopic, metadata.TransactionsTopic}

// coordinated is a group with a member and the offset 1, and an open transaction, all on broker 1.
type coordinated struct {
	*testGroup
	member   *testMember
	producer *txnClient
}

func coordinateAllOn(t *testing.T, c *sim.Cluster, replicas ...int32) coordinated {
	for _, name := range coordinatorTopics {
		c.CreateTopic(name, replicas, "cleanup.policy=compact")
	}
	c.CreateTopic("t", []int32{3})
	g := &testGroup{t: t, c: c, m: c.Node(1), id: "g", topic: topic{"t", describe(t, c.Node(1), "t").TopicID}}
	wantCode(t, "the first commit", g.outsider().commit(g.topic, 1), nil)
	member := g.named("live").outsider()
	member.form(member)
	p := newTxnClient(c, olderFlow, "p")
	p.write("a", "t")
	return coordinated{g, member, p}
}

// answered lists the reads that broker 1 answers, out of all that write nothing.
func (s coordinated) answered() (reads []string) {
	verify := &kmsg.AddPartitionsToTxnRequest{Version: 5, Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{{
		TransactionalID: "p", ProducerID: s.producer.id, ProducerEpoch: s.producer.epoch, VerifyOnly: true,
		Topics: []kmsg.AddPartitionsToTxnRequestTransactionTopic{{Topic: "t", Partitions: []int32{0}}},
	}}}
	note := func(read string, succeeded bool) {
		if succeeded {
			reads = append(reads, read)
		}
	}
	note("Heartbeat", s.member.heartbeat(4) == 0)
	note("OffsetFetch", s.fetch(9, true, s.topic, 0)[0] == "t/0=1")
	note("DescribeGroups", s.describe(5).ErrorCode == 0)
	note("ListGroups", len(sim.Ask[*kmsg.ListGroupsResponse](s.m, &kmsg.ListGroupsRequest{Version: 4}).Groups) > 0)
	note("a refusal", s.named("none").delete(2) == kerr.GroupIDNotFound.Code)
	note("DescribeTransactions", describeTxns(s.m, "p")[0].ErrorCode == 0)
	listing := &kmsg.ListTransactionsRequest{DurationFilterMillis: -1}
	note("ListTransactions", len(sim.Ask[*kmsg.ListTransactionsResponse](s.m, listing).TransactionStates) > 0)
	note("a verification", sim.Ask[*kmsg.AddPartitionsToTxnResponse](s.m, verify).Transactions[0].Topics[0].Partitions[0].ErrorCode == 0)
	return reads
}

const coordinatorReads = 8

func cutOff(c *sim.Cluster, id ids.Node, from ...ids.Node) {
	for _, other := range from {
		c.Cut(id, other)
	}
}

// electOnBoth holds an election for both coordinators, until broker 2 leads.
func electOnBoth(c *sim.Cluster, kind int8) {
	for _, name := range coordinatorTopics {
		c.Eventually(func() error {
			elect(c.Node(3), 2, kind, name)
			if leader := leaderOf(c.T, c.Node(3), name); leader != 2 {
				return fmt.Errorf("broker %d leads %s", leader, name)
			}
			return nil
		})
	}
}

func moveBoth(c *sim.Cluster, target ...int32) {
	for _, name := range coordinatorTopics {
		wantCode(c.T, "moving "+name, reassign(c.Node(3), moveRequest(1, name, target)), nil)
	}
}

// shrinkToBroker1 takes broker 2 out of both ISRs, and leaves it running but cut off from broker 1.
func shrinkToBroker1(c *sim.Cluster) {
	c.Node(2).Kill()
	for _, name := range coordinatorTopics {
		c.Node(1).AwaitState(name, 1, 1)
	}
	c.Cut(1, 2)
	c.Node(2).Start()
	c.AwaitReady()
}

func TestDeposedCoordinatorAnswersNoRead(t *testing.T) {
	for name, depose := range map[string]func(*sim.Cluster){
		"fenced while cut off from all":            func(c *sim.Cluster) { cutOff(c, 1, 2, 3, sim.FirstController) },
		"fenced while cut off from the controller": func(c *sim.Cluster) { c.Cut(1, sim.FirstController) },
		"by a preferred election": func(c *sim.Cluster) {
			c.Cut(1, sim.FirstController)
			moveBoth(c, 2, 1)
			electOnBoth(c, 0)
		},
		"by a reassignment": func(c *sim.Cluster) {
			c.Cut(1, sim.FirstController)
			moveBoth(c, 2)
		},
		"by an unclean election, alone in its ISR": func(c *sim.Cluster) {
			shrinkToBroker1(c)
			c.Cut(1, sim.FirstController)
			electOnBoth(c, 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, noRebalance, func(t *testing.T, c *sim.Cluster) {
				s := coordinateAllOn(t, c, 1, 2)
				equal(t, "the reads answered before", len(s.answered()), coordinatorReads)
				depose(c)
				successor := s.named("g")
				successor.m = c.Node(2)
				for _, name := range coordinatorTopics {
					c.Node(2).AwaitState(name, 2, 2)
				}
				wantCode(t, "committing to the successor", successor.outsider().commit(s.topic, 2), nil)
				equal(t, "the leader, as broker 1 has it", leaderOf(t, c.Node(1), metadata.OffsetsTopic), 1)
				equal(t, "the reads that it answers", s.answered(), nil)
				successor.wantOffsets("at the successor", "t/0=2")
			})
		})
	}
}

func TestCoordinatorThatStillLeadsAnswersReads(t *testing.T) {
	for name, tc := range map[string]struct {
		mishap func(*sim.Cluster)
		delay  time.Duration
	}{
		"a follower is silent": {mishap: func(c *sim.Cluster) { c.Cut(1, 2) }},
		"the quorum is dead":   {mishap: func(c *sim.Cluster) { c.Node(sim.FirstController).Kill() }},
		"the quorum is silent": {func(c *sim.Cluster) { cutOff(c, sim.FirstController, 1, 2, 3) }, 50 * time.Millisecond},
		"a follower died, and then the quorum": {mishap: func(c *sim.Cluster) {
			c.Node(2).Kill()
			c.Node(1).AwaitState(metadata.OffsetsTopic, 1, 1, 3)
			c.Node(sim.FirstController).Kill()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, noRebalance, func(t *testing.T, c *sim.Cluster) {
				s := coordinateAllOn(t, c, 1, 2, 3)
				tc.mishap(c)
				txnSettle()
				took := timed(func() { equal(t, "the reads answered", len(s.answered()), coordinatorReads) })
				equal(t, "the simulated time that they took", took, coordinatorReads*tc.delay)
			})
		})
	}
}
