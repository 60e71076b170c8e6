package leader_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol/record"
)

func TestAParkedFetchWakesWhenThereIsSomethingToAcquire(t *testing.T) {
	sim.Run(t, layoutOf(1), func(t *testing.T, c *sim.Cluster) {
		q := newQueue(c, []int32{1})
		a, b := q.consumer(1, "a"), q.consumer(1, "b")
		a.wantAfter(5, "")
		a.wait, b.wait = time.Minute, time.Minute

		after(t, 2*time.Second, func() { c.Node(1).Produce("t", -1, "x") })
		a.wantAfter(2, "x/1")
		after(t, 3*time.Second, func() { a.mustAcknowledge(0, release) })
		b.wantAfter(3, "x/2")
		after(t, 10*time.Second, func() { b.mustAcknowledge(0, renew) })
		a.wantAfter(40, "x/3")
		sim.Equal(t, "an acknowledgement after the lock has ended", b.acknowledge(0, accept), "INVALID_RECORD_STATE")
		after(t, 4*time.Second, a.client.Close)
		b.wantAfter(4, "x/4")
	})
}

func TestAFetchWaitsForItsMinimumOfBytes(t *testing.T) {
	sim.Run(t, layoutOf(1), func(t *testing.T, c *sim.Cluster) {
		a := newQueue(c, []int32{1}).consumer(1, "a")
		a.minBytes = 100
		c.Node(1).Produce("t", -1, "x")
		after(t, 2*time.Second, func() { c.Node(1).Produce("t", -1, "y") })
		a.wantAfter(2, "x/1 y/1")
		c.Node(1).Produce("t", -1, "z")
		a.wantAfter(5, "z/1")
	})
}

func TestAFullWindowOpensWhenItsFirstRecordIsAcknowledged(t *testing.T) {
	sim.Run(t, layoutOf(1), func(t *testing.T, c *sim.Cluster) {
		q := newQueue(c, []int32{1})
		q.configure("share.partition.max.record.locks=100")
		if _, err := c.Node(1).Send(sim.ProduceRequest("t", -1, time.Second, record.Plain(record.None), make([]string, 100)...)); err != nil {
			t.Fatal(err)
		}
		c.Node(1).Produce("t", -1, "x", "y")
		a, b := q.consumer(1, "a"), q.consumer(1, "b")
		sim.Equal(t, "the records acquired", len(strings.Fields(a.fetch())), "100")
		a.mustAcknowledge(2, accept)
		after(t, 2*time.Second, func() { a.mustAcknowledge(0, accept) })
		b.wantAfter(2, "x/1")
	})
}

func TestThePartitionsOfASessionTakeTurns(t *testing.T) {
	sim.Run(t, layoutOf(1), func(t *testing.T, c *sim.Cluster) {
		q := newQueue(c, []int32{1})
		q.ask(&kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "t", Count: 2}}})
		q.startAt(1, 0)
		a := q.consumer(1, "a")
		a.partitions, a.maxRecords = []int32{0, 1}, 1
		a.want("")
		for i := range int32(4) {
			req := sim.ProduceRequest("t", -1, time.Second, record.Plain(record.None), fmt.Sprint("p", i%2))
			req.Topics[0].Partitions[0].Partition = i % 2
			if _, err := c.Node(1).Send(req); err != nil {
				t.Fatal(err)
			}
		}
		sim.Equal(t, "four fetches", []string{a.fetch(), a.fetch(), a.fetch(), a.fetch()}, "[p0/1 p1/1 p0/1 p1/1]")
	})
}

func TestSessionsAreBoundedAndEndWithTheirConnections(t *testing.T) {
	sim.Run(t, layoutOf(1, "group.share.max.share.sessions=1", "group.share.max.size=1"), func(_ *testing.T, c *sim.Cluster) {
		q := newQueue(c, []int32{1})
		a, b := q.consumer(1, "a"), q.consumer(1, "b")
		c.Node(1).Produce("t", -1, "x")
		a.want("x/1")
		b.wantAfter(5, "SHARE_SESSION_LIMIT_REACHED")

		again := q.consumer(1, "a")
		again.want("")
		a.client.Close()
		time.Sleep(time.Second)
		again.mustAcknowledge(0, renew) // The session has moved to the new connection.
		again.client.Close()
		time.Sleep(time.Second)
		b.epoch = 0
		b.wantAfter(0, "x/2")
	})
}

func TestAResetIsNoticedAlthoughAHungConsumerKeepsItsSession(t *testing.T) {
	sim.Run(t, layoutOf(1), func(_ *testing.T, c *sim.Cluster) {
		q := newQueue(c, []int32{1})
		c.Node(1).Produce("t", -1, "x", "y")
		hung := q.consumer(1, "hung")
		hung.want("x/1 y/1")
		hung.mustAcknowledge(0, accept, accept)
		q.ask(&kmsg.DeleteGroupsRequest{Groups: []string{"g"}})
		q.startAt(0, 0)
		q.consumer(1, "second").want("x/1 y/1")
		q.startAt(0, 1)
		q.consumer(1, "third").want("y/1")
	})
}

func TestDeletedRecordsArePassedOver(t *testing.T) {
	sim.Run(t, layoutOf(1), func(t *testing.T, c *sim.Cluster) {
		q := newQueue(c, []int32{1})
		c.Node(1).Produce("t", -1, "w", "x", "y", "z")
		a := q.consumer(1, "a")
		a.maxRecords = 2
		a.want("w/1 x/1")
		a.mustAcknowledge(1, release)
		q.ask(&kmsg.DeleteRecordsRequest{TimeoutMillis: 1000, Topics: []kmsg.DeleteRecordsRequestTopic{
			{Topic: "t", Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 3}}},
		}})
		a.wantAfter(0, "z/1")
		a.mustAcknowledge(0, accept)

		if _, err := kadm.NewClient(q.client).DeleteTopic(t.Context(), "t"); err != nil {
			t.Fatal(err)
		}
		a.wantAfter(0, "UNKNOWN_TOPIC_ID")
	})
}

func TestAStartPastTheEndWaitsForTheLog(t *testing.T) {
	sim.Run(t, layoutOf(1), func(_ *testing.T, c *sim.Cluster) {
		q := newQueue(c, []int32{1})
		q.startAt(0, 1)
		a := q.consumer(1, "a")
		a.wantAfter(5, "")
		c.Node(1).Produce("t", -1, "x", "y")
		a.want("y/1")
	})
}

func TestRecordsAreAcquiredFromTheTier(t *testing.T) {
	layout := layoutOf(1)
	layout.Tiered = true
	sim.Run(t, layout, func(t *testing.T, c *sim.Cluster) {
		q := newQueue(c, []int32{1}, "remote.storage.enable=true", "segment.bytes=1048576", "local.retention.bytes=1")
		c.CreateTopic("dlq.t", []int32{1}, "errors.deadletterqueue.group.enable=true")
		q.configure("errors.deadletterqueue.topic.name=dlq.t", "errors.deadletterqueue.copy.record.enable=true")
		c.Node(1).Produce("t", -1, "w", "x", strings.Repeat("y", 900_000), strings.Repeat("z", 900_000))
		c.Eventually(func() error {
			if len(c.Node(1).Stored("t")) > 1 {
				return errors.New("the records are still on the disk")
			}
			return nil
		})
		c.Store.Suffer(sim.StoreFault{Delay: time.Second})
		a := q.consumer(1, "a")
		a.maxRecords, a.wait = 1, time.Minute
		sim.Equal(t, "four fetches", []string{a.fetch(), a.fetch(), a.fetch(), a.fetch()}, "[w/1 x/1 yyyyyyyy/1 zzzzzzzz/1]")
		a.mustAcknowledge(1, reject)
		time.Sleep(5 * time.Second)
		sim.Equal(t, "the dead letters", c.Node(1).Consume("dlq.t"), "[x]")
	})
}

func TestFranzGoReadsWhatCompactionAndTransactionsLeave(t *testing.T) {
	sim.Run(t, layoutOf(1, "transaction.state.log.num.partitions=1"), func(t *testing.T, c *sim.Cluster) {
		q := newQueue(c, []int32{1}, "cleanup.policy=compact", "segment.ms=1000", "min.cleanable.dirty.ratio=0")
		q.configure("share.isolation.level=read_committed")
		producer := c.Client(kgo.TransactionalID("x"), kgo.DefaultProduceTopic("t"))
		write := func(commit kgo.TransactionEndTry, pairs ...string) {
			err := producer.BeginTransaction()
			for _, pair := range pairs {
				err = errors.Join(err, producer.ProduceSync(t.Context(), kgo.KeyStringRecord(pair[:1], pair)).FirstErr())
			}
			if err = errors.Join(err, producer.EndTransaction(t.Context(), commit)); err != nil {
				t.Fatal(err)
			}
			time.Sleep(2 * time.Second)
		}
		write(kgo.TryCommit, "a1", "b1", "a2", "c1")
		write(kgo.TryCommit, "c2")
		write(kgo.TryCommit, "d1")
		time.Sleep(time.Minute)
		write(kgo.TryAbort, "e1", "f1")
		write(kgo.TryCommit, "g1")

		consumer := c.Client(kgo.ShareGroup("g"), kgo.ConsumeTopics("t"), kgo.ShareMaxRecords(1), kgo.ShareMaxRecordsStrict())
		var got []string
		for len(got) < 5 {
			for r := range consumer.PollFetches(t.Context()).RecordsAll() {
				got = append(got, string(r.Value))
				r.Ack(kgo.AckAccept)
			}
		}
		sim.Equal(t, "the records", got, "[b1 a2 c2 d1 g1]")
	})
}

func TestTheByteQuotaHoldsFetchesBackWithoutCostingDeliveries(t *testing.T) {
	sim.Run(t, layoutOf(1), func(t *testing.T, c *sim.Cluster) {
		q := newQueue(c, []int32{1})
		q.ask(&kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{
			Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "client-id"}},
			Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "consumer_byte_rate", Value: 10_000}},
		}}})
		const records = 100
		for range records {
			c.Node(1).Produce("t", -1, strings.Repeat("v", 5000))
		}
		a, start := q.consumer(1, "a"), time.Now()
		for next := 0; next < records; {
			for word := range strings.FieldsSeq(a.fetch()) {
				sim.Equal(t, "a record", word, "vvvvvvvv/1")
				a.mustAcknowledge(int64(next), accept)
				next++
			}
		}
		// The quota allows a burst of 10 seconds.
		if took := time.Since(start); took < 35*time.Second || took > 45*time.Second {
			t.Errorf("500 KB at 10 KB a second took %s", took)
		}
	})
}
