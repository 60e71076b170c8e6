package sim

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol/record"
)

// Four replicas have the log ends 10, 8, 7 and 6, so the high watermark is 6. The leader dies and
// the one at 7 is elected. Those that are ahead of it drop what diverges.
func TestTextbookDivergence(t *testing.T) {
	Run(t, Layout{Brokers: 4, Controllers: 1}, func(t *testing.T, c *Cluster) {
		at10, at8, at7, at6 := c.Node(1), c.Node(2), c.Node(3), c.Node(4)
		c.CreateTopic("t", []int32{1, 3, 2, 4})
		seen := watch(c, "t")

		at10.Produce("t", -1, words("0 1 2 3 4 5")...)
		c.Cut(1, 4)
		at10.Produce("t", 1, "6")
		letEventsRun()
		c.Cut(1, 3)
		at10.Produce("t", 1, "lost7")
		letEventsRun()
		c.Cut(1, 2)
		at10.Produce("t", 1, "lost8", "lost9")
		letEventsRun()
		for m, end := range map[*Machine]int{at10: 10, at8: 8, at7: 7, at6: 6} {
			if got := len(m.Stored("t")); got != end {
				t.Fatalf("broker %d has the log end %d, want %d", m.ID, got, end)
			}
		}
		if hw := Ask[*kmsg.FetchResponse](at10, FetchRequest("t", 0, 0)).Topics[0].Partitions[0].HighWatermark; hw != 6 {
			t.Fatalf("the high watermark is %d, want 6", hw)
		}
		wantLog(t, "the consumer, before the crash", seen(), "0 1 2 3 4 5")

		// The one at 8 hears nothing of the new leader until that has written past it, so that the
		// two logs differ at offset 7 and not only in length.
		c.Cut(2, 3)
		at10.Kill()
		at7.AwaitState("t", 3, 2, 3, 4)
		at7.Produce("t", 1, "new7", "new8")
		for _, m := range []*Machine{at8, at7, at6} {
			c.Net.ResetBetween(at10.Host, m.Host) // what the dead leader had sent never arrives
		}
		wantLog(t, "the one at 8, cut off", at8.Stored("t"), "0 1 2 3 4 5 6 lost7")
		c.Heal()
		at7.Produce("t", -1, "new9", "new10")
		at10.Start()
		at7.AwaitState("t", 3, 1, 2, 3, 4)

		const final = "0 1 2 3 4 5 6 new7 new8 new9 new10"
		wantLog(t, "the new leader", at7.Stored("t"), final)
		want, _ := at7.Batches("t", 0)
		for _, m := range c.Brokers() {
			if got, _ := m.Batches("t", 0); !slices.EqualFunc(got, want, slices.Equal) {
				t.Errorf("broker %d holds %v, which is not the leader's log byte for byte", m.ID, Values(got...))
			}
		}
		time.Sleep(10 * time.Second)
		wantLog(t, "all that the consumer ever saw", seen(), final)
	})
}

// watch consumes a topic in the background, and returns a way to ask what it has seen so far.
func watch(c *Cluster, topic string, opts ...kgo.Opt) func() []string {
	client := c.Client(append(opts, kgo.ConsumeTopics(topic), kgo.FetchMaxWait(time.Second))...)
	ctx, cancel := context.WithCancel(context.Background())
	var (
		mu   sync.Mutex
		seen []string
		done sync.WaitGroup
	)
	done.Go(func() {
		for ctx.Err() == nil {
			fetches := client.PollFetches(ctx)
			mu.Lock()
			fetches.EachRecord(func(r *kgo.Record) { seen = append(seen, string(r.Value)) })
			mu.Unlock()
		}
	})
	c.T.Cleanup(func() {
		cancel()
		done.Wait()
	})
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(seen)
	}
}

func TestLaggingFollowerLeavesAndRejoins(t *testing.T) {
	Run(t, Layout{Brokers: 3, Controllers: 1}, func(t *testing.T, c *Cluster) {
		leader := c.Node(1)
		c.CreateTopic("t", []int32{1, 2, 3}, "min.insync.replicas=2")
		leader.Produce("t", -1, "a")
		letEventsRun()

		c.Cut(1, 3)
		time.Sleep(5 * time.Minute)
		if desc, _ := leader.Describe("t"); len(desc.Partitions[0].ISR) != 3 {
			t.Fatalf("an idle partition ejected a follower: ISR %v", desc.Partitions[0].ISR)
		}

		leader.Produce("t", 1, "b")
		start := time.Now()
		write := produceAll(leader, "t", time.Minute, plain, "c")
		wantLog(t, "what consumers see", leader.Consume("t"), "a")
		wantError(t, "acks=-1", write.result(), nil)
		if waited := time.Since(start); waited < 30*time.Second || waited > 33*time.Second {
			t.Fatalf("acks=-1 waited %v, want just over the lag time of 30s", waited)
		}
		leader.AwaitState("t", 1, 1, 2)
		wantLog(t, "after the shrink", leader.Consume("t"), "a b c")

		c.Cut(1, 2)
		wantError(t, "a write that the ISR shrinks under", produceAll(leader, "t", time.Minute, plain, "d").result(), kerr.RequestTimedOut)
		leader.AwaitState("t", 1, 1)
		wantError(t, "below the minimum", produceAll(leader, "t", time.Minute, plain, "refused").result(), kerr.NotEnoughReplicas)
		leader.Produce("t", 1, "e")
		wantLog(t, "below the minimum the high watermark stands still", leader.Consume("t"), "a b c")

		c.Heal()
		leader.AwaitState("t", 1, 1, 2, 3)
		wantLog(t, "healed", leader.Consume("t"), "a b c d e")
		wantLog(t, "the follower", c.Node(3).Stored("t"), "a b c d e")
	})
}

func TestRetriedBatchWaitsForTheReplicasToo(t *testing.T) {
	Run(t, Layout{Brokers: 2, Controllers: 1}, func(t *testing.T, c *Cluster) {
		leader, header := c.Node(1), record.BatchHeader{ProducerID: 7}
		c.CreateTopic("t", []int32{1, 2})
		leader.Produce("t", -1, "a")
		c.Cut(1, 2)
		wantError(t, "the first try", produceAll(leader, "t", time.Second, header, "b").result(), kerr.RequestTimedOut)
		retry := produceAll(leader, "t", time.Minute, header, "b")
		if !retry.waiting() {
			t.Fatalf("the retry was answered (%v) although no follower has the batch", retry.err)
		}
		c.Heal()
		if err := retry.result(); err != nil || retry.offset != 1 {
			t.Fatalf("the retry got offset %d and %v, want the first try's offset, 1", retry.offset, err)
		}

		leader.Kill()
		c.Node(2).AwaitState("t", 2, 2)
		if again := produceAll(c.Node(2), "t", time.Minute, header, "b"); again.result() != nil || again.offset != 1 {
			t.Fatalf("a retry after failover got offset %d and %v", again.offset, again.err)
		}
		wantLog(t, "the log", c.Node(2).Consume("t"), "a b")
	})
}

// A leader that is cut off from everyone goes on believing that it leads. It must acknowledge
// nothing, not even when its high watermark later passes the offset as a follower's.
func TestDeposedLeaderAcknowledgesNothing(t *testing.T) {
	Run(t, Layout{Brokers: 3, Controllers: 1}, func(t *testing.T, c *Cluster) {
		old, next := c.Node(1), c.Node(2)
		c.CreateTopic("t", []int32{1, 2, 3})
		old.Produce("t", -1, "a")
		letEventsRun()
		c.isolate(1)
		write := produceAll(old, "t", 2*time.Minute, plain, "doomed")
		next.AwaitState("t", 2, 2, 3)
		next.Produce("t", -1, "b", "c")
		time.Sleep(time.Minute)
		if !write.waiting() {
			t.Fatalf("the isolated leader answered with %v", write.err)
		}
		c.Heal()
		wantError(t, "the write", write.result(), kerr.NotLeaderForPartition)
		next.AwaitState("t", 2, 1, 2, 3)
		wantLog(t, "the old leader", old.Stored("t"), "a b c")
	})
}

// The controller may commit an addition and elect the newcomer before the leader hears of either,
// so the high watermark waits for a follower from the moment that it is proposed.
func TestProposedFollowerHoldsTheHighWatermark(t *testing.T) {
	Run(t, Layout{Brokers: 2, Controllers: 1, Settings: []string{"broker.session.timeout.ms=600000"}}, func(t *testing.T, c *Cluster) {
		leader := c.Node(1)
		c.CreateTopic("t", []int32{1, 2})
		c.Cut(1, 2)
		leader.Produce("t", -1, "a")
		c.Node(2).AwaitState("t", 1, 1)

		c.Net.Heal(leader.Host, c.Node(2).Host)
		c.Net.Cut(c.Node(FirstController).Host, leader.Host) // the proposal gets there, and nothing comes back
		c.Net.Heal(c.Node(2).Host, leader.Host)
		c.Net.ResetBetween(leader.Host, c.Node(2).Host)
		c.Node(2).AwaitState("t", 1, 1, 2)
		leader.AwaitState("t", 1, 1)

		c.Cut(1, 2)
		if write := produceAll(leader, "t", 5*time.Second, plain, "b"); write.result() == nil {
			t.Fatal("a write was acknowledged that a member of the committed ISR lacks")
		}
	})
}

func TestFlushMessagesSurvivesPowerLossEverywhere(t *testing.T) {
	Run(t, Layout{Brokers: 3}, func(t *testing.T, c *Cluster) {
		c.CreateTopic("t", []int32{1, 2, 3}, "flush.messages=1")
		c.Node(1).Produce("t", -1, "a", "b", "c")
		for _, m := range c.Machines() {
			m.LosePower(nil)
		}
		for _, m := range c.Machines() {
			wantLog(t, fmt.Sprint("the disk of broker ", m.ID), m.Stored("t"), "a b c")
		}
	})
}

// Neither a new partition nor an idle one may cost a write the followers' fetch wait.
func TestReplicationWaitsForNoTimer(t *testing.T) {
	Run(t, Layout{Brokers: 3}, func(t *testing.T, c *Cluster) {
		for i := range 5 {
			time.Sleep(123 * time.Millisecond)
			start, topic := time.Now(), fmt.Sprint("t", i)
			c.CreateTopic(topic, []int32{1, 2, 3})
			c.Node(1).Produce(topic, -1, "a", "b")
			c.Node(1).Produce("t0", -1, "c")
			if took := time.Since(start); took > 0 {
				t.Fatalf("creating and writing to %s took %v of simulated time", topic, took)
			}
		}
	})
}

func TestTopicMadeAgainStartsEmpty(t *testing.T) {
	Run(t, Layout{Brokers: 3, Controllers: 1}, func(t *testing.T, c *Cluster) {
		leader, absent := c.Node(1), c.Node(3)
		c.CreateTopic("t", []int32{1, 2, 3})
		leader.Produce("t", -1, "old")
		wantError(t, "the stop", absent.Stop(), nil)

		parked := make(chan int16)
		go func() {
			resp, _ := Try[*kmsg.FetchResponse](leader, FetchRequest("t", 1, time.Minute), time.Hour)
			parked <- resp.Topics[0].Partitions[0].ErrorCode
		}()
		letEventsRun()
		Ask[*kmsg.DeleteTopicsResponse](leader, &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{"t"}})
		wantLog(t, "the deleted topic's files", c.Node(2).Stored("t"), "")
		c.CreateTopic("t", []int32{1, 2, 3})
		leader.Produce("t", -1, "new", "newer")
		wantError(t, "a fetch parked on the old topic", kerr.ErrorForCode(<-parked), kerr.UnknownTopicOrPartition)

		absent.Start()
		leader.AwaitState("t", 1, 1, 2, 3)
		wantLog(t, "the broker that missed it all", absent.Stored("t"), "new newer")
	})
}

func TestMetadataSurvivesSnapshotsAndRestarts(t *testing.T) {
	layout := Layout{Brokers: 3, Settings: []string{"metadata.log.max.record.bytes.between.snapshots=300"}}
	Run(t, layout, func(t *testing.T, c *Cluster) {
		for i := range 30 {
			c.CreateTopic(fmt.Sprint("t", i), []int32{int32(i%3 + 1), int32((i+1)%3 + 1)})
		}
		c.Node(1).Produce("t0", -1, "a")
		for _, m := range c.Machines() {
			wantError(t, "the stop", m.Close(), nil)
		}
		for _, m := range c.Machines() {
			m.Start()
		}
		late := c.AddBroker()
		c.AwaitReady()
		if got := Ask[*kmsg.MetadataResponse](late, &kmsg.MetadataRequest{Version: 12}).Topics; len(got) != 30 {
			t.Fatalf("a new broker knows %d topics, want 30", len(got))
		}
		c.Eventually(func() error {
			if got := c.Node(2).Consume("t0"); !slices.Equal(got, words("a")) {
				return fmt.Errorf("t0 holds %v", got)
			}
			return nil
		})
	})
}

// The first partition's wait lets a sync in the background finish the second partition's flush.
func TestFlushDoneInTheBackgroundStillCommits(t *testing.T) {
	Run(t, Layout{Brokers: 2, Controllers: 1}, func(t *testing.T, c *Cluster) {
		c.CreateTopic("slow", []int32{1, 2})
		c.CreateTopic("t", []int32{1}, "flush.messages=1", "flush.ms=1")
		c.Net.Delay(c.Node(2).Host, c.Node(1).Host, time.Second)
		req := ProduceRequest("slow", -1, time.Minute, plain, "a")
		req.Topics = append(req.Topics, ProduceRequest("t", -1, 0, plain, "b").Topics...)
		answer := Ask[*kmsg.ProduceResponse](c.Node(1), req).Topics[1].Partitions[0]
		wantError(t, "the write", kerr.ErrorForCode(answer.ErrorCode), nil)
		wantLog(t, "what consumers see", c.Node(1).Consume("t"), "b")
	})
}

// A log takes any first sequence from a producer that it does not know, but not one that was sent
// behind a batch which it has just refused.
func TestPipelinedBatchCannotOvertakeARefusedFirstOne(t *testing.T) {
	Run(t, Layout{Brokers: 2, Controllers: 1}, func(t *testing.T, c *Cluster) {
		leader := c.Node(1)
		send := func(sequence int32) error {
			return produceAll(leader, "t", time.Minute, record.BatchHeader{ProducerID: 7, BaseSequence: sequence}, fmt.Sprint(sequence)).result()
		}
		c.CreateTopic("t", []int32{1, 2}, "min.insync.replicas=2")
		wantError(t, "the stop", c.Node(2).Stop(), nil)
		wantError(t, "the first batch", send(5), kerr.NotEnoughReplicas)
		c.Node(2).Start()
		leader.AwaitState("t", 1, 1, 2)
		wantError(t, "the second", send(6), kerr.OutOfOrderSequenceNumber)
		wantError(t, "the first again", send(5), nil)
		wantError(t, "the second again", send(6), nil)
		wantLog(t, "the log", leader.Consume("t"), "5 6")
	})
}
