package handlers_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/sim"
)

func TestAddPartitionsToTxnAtEveryVersion(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		newTopic(t, c.Node(1), "t", 3)
		eachVersion(c.Node(1), kmsg.AddPartitionsToTxn, func(v int16) {
			p := newTxnClient(c, olderFlow, fmt.Sprint("p", v))
			want := func(what string, got []*kerr.Error, want ...*kerr.Error) {
				t.Helper()
				equal(t, at(v, what), got, want)
			}
			want("an unknown partition", p.add(v, false, "t", 0, 3, -1), kerr.OperationNotAttempted, kerr.UnknownTopicOrPartition, kerr.UnknownTopicOrPartition)
			want("an unknown topic", p.add(v, false, "unknown", 0), kerr.UnknownTopicOrPartition)
			other := *p
			other.epoch++
			want("another epoch", other.add(v, false, "t", 0), since(v, 2, kerr.ProducerFenced, kerr.InvalidProducerEpoch))
			other.id++
			want("another producer id", other.add(v, false, "t", 0), kerr.InvalidProducerIDMapping)
			other.name = "unknown"
			want("an unknown transactional id", other.add(v, false, "t", 0), kerr.InvalidProducerIDMapping)
			if v < 4 {
				want("an internal topic", p.add(v, false, metadata.TransactionsTopic, 0), kerr.TopicAuthorizationFailed)
			} else {
				want("verifying before it has begun", p.add(v, true, "t", 0), kerr.TransactionAbortable)
			}
			equal(t, at(v, "the state after refusals"), p.status().State, "Empty")

			want("the first", p.add(v, false, "t", 2, 2), nil, nil)
			want("one old and one new", p.add(v, false, "t", 2, 0), nil, nil)
			if v >= 4 {
				want("verifying", p.add(v, true, "t", 0, 1), nil, kerr.TransactionAbortable)
			}
			equal(t, at(v, "the partitions"), p.status().Topics, []kmsg.DescribeTransactionsResponseTransactionStateTopic{{Topic: "t", Partitions: []int32{0, 2}}})
		})
	})
}

func TestProduceReportsTheRefusalsOfAnotherBrokersCoordinator(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		coordinateOn(c, 1)
		c.CreateTopic("far", []int32{2})
		c.CreateTopic("t", []int32{3})
		p := newTxnClient(c, newerFlow, "p")
		fenced, unknown := *p, *p
		unknown.name = "unknown"
		p.write("a", "far")
		c.Cut(1, 2)
		p.finish(true)

		wantCode(t, "an earlier epoch", fenced.send(13, "t", "x"), kerr.InvalidProducerEpoch)
		wantCode(t, "an unknown transactional id", unknown.send(13, "t", "x"), kerr.InvalidProducerIDMapping)
		equal(t, "the wait for markers that do not arrive", timed(func() {
			wantCode(t, "the next transaction", p.send(13, "t", "b"), kerr.ConcurrentTransactions)
		}), txnParkTime)
		time.AfterFunc(txnParkTime/2, c.Heal)
		equal(t, "the wait for markers that arrive", timed(func() { p.write("b", "t") }), txnParkTime/2)
	})
}

func TestBatchOutsideItsTransactionIsRefused(t *testing.T) {
	inBothFlows(t, threeBrokers, func(t *testing.T, c *sim.Cluster, flow txnFlow) {
		coordinateOn(c, 1)
		for _, m := range c.Brokers()[:2] { // the coordinator's own partition, and another broker's
			name := fmt.Sprint("t", m.ID)
			c.CreateTopic(name, []int32{int32(m.ID)})
			p := newTxnClient(c, flow, name)
			wantCode(t, "a partition never added, version 10", p.send(10, name, "x"), kerr.InvalidTxnState)
			wantCode(t, "a partition never added, version 11", p.send(11, name, "x"), kerr.TransactionAbortable)
			p.write("a", name)
			late := *p
			p.finish(true)
			wantCode(t, "a batch after the marker", late.send(flow.produce, name, "x"), since(flow.end, 5, kerr.InvalidProducerEpoch, kerr.TransactionAbortable))
			equal(t, "the log", txnLog(t, m, name), "a commit")
			equal(t, "the last stable offset", stableEnd(m, 11, name), 2)
		}
	})
}

func TestBatchThatCannotBeVerifiedIsToBeSentAgain(t *testing.T) {
	inBothFlows(t, threeBrokers, func(t *testing.T, c *sim.Cluster, flow txnFlow) {
		coordinateOn(c, 1)
		c.CreateTopic("t", []int32{2})
		p := newTxnClient(c, flow, "p")
		p.add(3, false, "t", 0)
		c.Cut(1, 2)
		equal(t, "the wait", timed(func() { wantCode(t, "writing", p.send(flow.produce, "t", "a"), kerr.NotEnoughReplicas) }), 3*time.Second)
		c.Heal()
		p.write("a", "t")
		c.Cut(1, 2)
		equal(t, "a second batch, which needs no coordinator", timed(func() { p.write("b", "t") }), 0)
	})
}
