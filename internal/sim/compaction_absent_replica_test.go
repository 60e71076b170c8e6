package sim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

// forgetful is a cluster whose compacted topics lose a tombstone, a marker or a producer within two seconds.
var forgetful = Layout{Brokers: 3, Controllers: 1, Settings: []string{
	"log.cleaner.backoff.ms=100", "log.cleaner.delete.retention.ms=500", "log.cleaner.max.compaction.lag.ms=100",
	"producer.id.expiration.ms=1500", "producer.id.expiration.check.interval.ms=200",
	"broker.session.timeout.ms=2000", "broker.heartbeat.interval.ms=500", "replica.lag.time.max.ms=1000",
	"offsets.topic.num.partitions=1", "transaction.state.log.num.partitions=1", "transaction.state.log.min.isr=1",
}}

// keyWriter writes to the topic t.
type keyWriter struct {
	t *testing.T
	*kgo.Client
}

func newKeyWriter(c *Cluster, opts ...kgo.Opt) keyWriter {
	return keyWriter{c.T, c.Client(append(append(impatient(), kgo.DefaultProduceTopic("t"), kgo.ProducerLinger(0)), opts...)...)}
}

// put writes "key=value", or a tombstone for a key alone.
func (w keyWriter) put(pair string) {
	w.t.Helper()
	rec := &kgo.Record{Key: []byte(pair)}
	if key, value, ok := strings.Cut(pair, "="); ok {
		rec.Key, rec.Value = []byte(key), []byte(value)
	}
	wantError(w.t, "writing "+pair, w.ProduceSync(context.Background(), rec).FirstErr(), nil)
}

func (w keyWriter) begin(pair string) {
	w.t.Helper()
	wantError(w.t, "beginning", w.BeginTransaction(), nil)
	w.put(pair)
}

func (w keyWriter) end(how kgo.TransactionEndTry) {
	w.t.Helper()
	wantError(w.t, "ending", w.EndTransaction(context.Background(), how), nil)
}

// churn keeps segments rolling for long enough that all which can expire does.
func (w keyWriter) churn() {
	for range 30 {
		w.put("pad=x")
		time.Sleep(200 * time.Millisecond)
	}
}

// missedHistory writes what broker 3 is to have before it goes away, and returns what writes the rest.
func missedHistory(c *Cluster, settings ...string) (rest func()) {
	c.CreateTopic("t", []int32{1, 2, 3}, append([]string{"cleanup.policy=compact"}, settings...)...)
	w := newKeyWriter(c)
	again, expired := newKeyWriter(c, kgo.TransactionalID("again")), newKeyWriter(c, kgo.TransactionalID("expired"))
	w.put("pad=x")
	w.put("deleted=v")
	again.begin("aborted=v")
	expired.begin("stuck=v")
	letEventsRun()
	return func() {
		w.put("deleted")
		again.end(kgo.TryAbort)
		expired.end(kgo.TryAbort)
		w.churn()
		for _, m := range c.Brokers()[:2] {
			synctest.Wait()
			batches, err := m.Batches("t", 0)
			wantError(c.T, "reading the files", err, nil)
			for _, b := range batches {
				if _, waiting := b.DeleteHorizon(); waiting || b.Transactional() {
					c.T.Fatalf("broker %d still has a tombstone or a transaction at offset %d", m.ID, b.BaseOffset())
				}
			}
		}
		again.begin("committed=v")
		again.end(kgo.TryCommit)
	}
}

// wantLive waits until a broker answers a read_committed consumer with no transaction open, and checks the first such answer.
func wantLive(m *Machine, from int64, want liveValues) {
	c := m.cluster
	c.T.Helper()
	var got liveValues
	c.Eventually(func() (err error) {
		got, err = m.fetchLive("t", 0, from)
		return err
	})
	if !maps.Equal(got, want) {
		c.T.Fatalf("broker %d: got %q, want %q", m.ID, got, want)
	}
}

// saveLogs returns a function that puts a stopped machine's partition logs and their checkpoint back as they are now.
func saveLogs(m *Machine, topics ...string) (putBack func()) {
	t, paths, saved := m.cluster.T, []string{filepath.Join(DataDir, "logs.checkpoint")}, map[string][]byte{}
	for _, topic := range topics {
		entries, err := m.Disk.List(partitionDir(topic, 0))
		wantError(t, "listing", err, nil)
		for _, e := range entries {
			paths = append(paths, filepath.Join(partitionDir(topic, 0), e.Name))
		}
	}
	for _, path := range paths {
		data, err := vfs.ReadFile(m.Disk, path)
		wantError(t, "saving", err, nil)
		saved[path] = data
	}
	return func() {
		for _, topic := range topics {
			wantError(t, "emptying", errors.Join(m.Disk.RemoveAll(partitionDir(topic, 0)), m.Disk.MkdirAll(partitionDir(topic, 0))), nil)
		}
		for path, data := range saved {
			wantError(t, "putting back", vfs.WriteAtomic(m.Disk, path, data), nil)
		}
	}
}

func TestAReplicaAwayPastDeleteRetentionCopiesAgain(t *testing.T) {
	down := func(_ *Cluster, m *Machine) func() {
		m.Kill()
		return m.Start
	}
	for name, tc := range map[string]struct {
		leave    func(*Cluster, *Machine) (comeBack func())
		settings []string
	}{
		"down":               {leave: down},
		"compact and delete": {leave: down, settings: []string{"cleanup.policy=compact,delete"}},
		"cut off": {leave: func(c *Cluster, m *Machine) func() {
			c.isolate(m.ID)
			return c.Heal
		}},
		"put back": {leave: func(c *Cluster, m *Machine) func() {
			wantError(c.T, "the stop", m.Stop(), nil)
			putBack := saveLogs(m, "t", metadata.TransactionsTopic)
			m.Start()
			m.AwaitState("t", 1, 1, 2, 3)
			return func() {
				m.Kill()
				putBack()
				m.Start()
			}
		}},
		"behind a follower that compacted and then leads": {leave: func(c *Cluster, m *Machine) func() {
			m.Kill()
			return func() {
				wantError(c.T, "the stop", c.Node(1).Stop(), nil)
				m.Start()
				c.Node(2).AwaitState("t", 2, 2, 3)
				c.Node(1).Start()
			}
		}},
		"behind a new disk that then leads": {leave: func(c *Cluster, m *Machine) func() {
			m.Kill()
			return func() {
				c.Node(2).Wipe()
				c.Node(1).AwaitState("t", 1, 1) // Otherwise the next wait could end on the ISR from before the wipe.
				c.Node(2).Start()
				c.Node(1).AwaitState("t", 1, 1, 2)
				wantError(c.T, "the stop", c.Node(1).Stop(), nil)
				m.Start()
				c.Node(2).AwaitState("t", 2, 2, 3)
				c.Node(1).Start()
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			Run(t, forgetful, func(_ *testing.T, c *Cluster) {
				away, rest := c.Node(3), missedHistory(c, tc.settings...)
				comeBack := tc.leave(c, away)
				rest()
				comeBack()
				c.awaitInSync(3)
				want := liveValues{"pad": "x", "committed": "v"}
				wantLive(away, 0, want)
				leaveAlone(away)
				wantLive(away, 0, want)
			})
		})
	}
}

// awaitInSync waits until every partition has the given number of replicas in sync, and the followers have heard of all.
func (c *Cluster) awaitInSync(replicas int) {
	c.T.Helper()
	c.AwaitReady()
	c.Eventually(func() error {
		for p := range c.Metadata().Partitions() {
			if len(p.ISR) != replicas {
				return errors.New(describe(p))
			}
		}
		return nil
	})
	time.Sleep(time.Second)
}

// leaveAlone stops the other brokers, so that one leads all.
func leaveAlone(m *Machine) {
	for _, other := range m.cluster.Brokers() {
		if other != m {
			wantError(m.cluster.T, "the stop", other.Stop(), nil)
		}
	}
	m.AwaitState("t", m.ID, int32(m.ID))
}

func TestAStaleReplicaTurnsConsumersAway(t *testing.T) {
	Run(t, forgetful, func(t *testing.T, c *Cluster) {
		away, rest := c.Node(3), missedHistory(c)
		away.Kill()
		rest()
		c.Cut(1, 3)
		away.Start()
		c.AwaitReady()
		_, err := away.fetchLive("t", 0, 0)
		wantError(t, "a fetch before it has heard from the leader", err, kerr.NotLeaderForPartition)
	})
}

func TestAMarkerBelowTheLeadersStartEndsNoTransactionWrongly(t *testing.T) {
	Run(t, forgetful, func(t *testing.T, c *Cluster) {
		away, rest := c.Node(3), missedHistory(c, "cleanup.policy=compact,delete")
		away.Kill()
		rest()
		w := newKeyWriter(c)
		var all kadm.Offsets
		all.AddOffset("t", 0, -1, -1)
		deleted, err := kadm.NewClient(w.Client).DeleteRecords(context.Background(), all)
		wantError(t, "deleting", errors.Join(err, deleted.Error()), nil)
		w.put("later=v")
		away.Start()
		c.awaitInSync(3)
		leaveAlone(away)
		wantLive(away, deleted["t"][0].LowWatermark, liveValues{"later": "v"})
	})
}

// The copy takes twenty times delete.retention.ms, and all the while keys that it has passed are deleted.
func TestASlowCopyEndsWhileTheLeaderCompacts(t *testing.T) {
	for name, interrupt := range map[string]func(*Cluster){
		"undisturbed":      func(*Cluster) {},
		"the leader stops": func(c *Cluster) { wantError(c.T, "the stop", c.Node(1).Stop(), nil) },
		"it is away": func(c *Cluster) {
			c.Node(3).Kill()
			w := newKeyWriter(c)
			w.put("1")
			w.churn()
			c.Node(3).Start()
		},
	} {
		t.Run(name, func(t *testing.T) {
			Run(t, forgetful, func(t *testing.T, c *Cluster) { copySlowly(t, c, interrupt) })
		})
	}
}

func copySlowly(t *testing.T, c *Cluster, interrupt func(*Cluster)) {
	const keys = 200
	c.CreateTopic("t", []int32{1, 2}, "cleanup.policy=compact", "follower.replication.throttled.replicas=*", "internal.segment.bytes=5000")
	w, large := newKeyWriter(c, kgo.ProducerBatchCompression(kgo.NoCompression())), strings.Repeat("x", 1000)
	for key := range keys {
		w.put(fmt.Sprint(key, "=", large))
	}
	w.put("0")
	w.churn()
	admin, ctx := kadm.NewClient(w.Client), context.Background()
	_, err := admin.AlterBrokerConfigs(ctx, []kadm.AlterConfig{{Name: "follower.replication.throttled.rate", Value: new("20000")}}, 3)
	wantError(t, "setting the rate", err, nil)
	_, err = admin.AlterPartitionAssignments(ctx, kadm.AlterPartitionAssignmentsReq{"t": {0: {1, 2, 3}}})
	wantError(t, "the move", err, nil)

	next := 1
	for ; !c.Metadata().TopicNamed("t").Partition(0).InISR(3); next++ {
		if next == keys/4 {
			t.Fatal("the copy does not end")
		}
		if next == 5 {
			interrupt(c)
		}
		w.put(fmt.Sprint(next))
		time.Sleep(500 * time.Millisecond)
	}
	want := liveValues{"pad": "x"}
	for key := next; key < keys; key++ {
		want[fmt.Sprint(key)] = large
	}
	wantLive(c.Node(3), 0, want)

	w.churn()
	synctest.Wait()
	batches, err := c.Node(2).Batches("t", 0)
	wantError(t, "reading the files", err, nil)
	for _, b := range batches {
		if _, waiting := b.DeleteHorizon(); waiting {
			t.Fatalf("after the copy, the tombstone at offset %d stays", b.BaseOffset())
		}
	}
}

func TestACoordinatorThatWasAwayBringsNothingBack(t *testing.T) {
	layout := forgetful
	layout.Settings = append([]string{
		"transactional.id.expiration.ms=3000", "transaction.remove.expired.transaction.cleanup.interval.ms=500",
	}, layout.Settings...)
	Run(t, layout, func(t *testing.T, c *Cluster) {
		c.CreateTopic("t", []int32{1, 2, 3}, "cleanup.policy=compact")
		away, ctx := c.Node(3), context.Background()
		admin := kadm.NewClient(c.Client(impatient()...))
		commit := func(group string, at int64) {
			var offsets kadm.Offsets
			offsets.AddOffset("t", 0, at, -1)
			wantError(t, "committing", admin.CommitAllOffsets(ctx, group, offsets), nil)
		}
		for _, group := range []string{"kept", "deleted", "emptied"} {
			commit(group, 1)
		}
		expiring, busy := newKeyWriter(c, kgo.TransactionalID("expiring")), newKeyWriter(c, kgo.TransactionalID("busy"))
		expiring.begin("a=1")
		commitInTransaction(c, expiring, "expiring", "kept", 99)
		letEventsRun()

		away.Kill()
		expiring.end(kgo.TryAbort)
		deleted, err := admin.DeleteGroup(ctx, "deleted")
		wantError(t, "deleting the group", errors.Join(err, deleted.Err), nil)
		emptied, err := admin.DeleteOffsets(ctx, "emptied", kadm.TopicsSet{"t": {0: {}}})
		wantError(t, "deleting the offset", errors.Join(err, emptied.Error()), nil)
		for n := range int64(50) {
			commit("pad", n)
			busy.begin("pad=x")
			busy.end(kgo.TryCommit)
			time.Sleep(200 * time.Millisecond)
		}
		away.Start()
		c.awaitInSync(3)
		ids, err := away.fetchLive(metadata.TransactionsTopic, 0, 0)
		if err != nil || len(ids) != 1 {
			t.Errorf("got the transactional ids %q and the error %v, want only busy", ids, err)
		}

		leaveAlone(away)
		for group, want := range map[string]int64{"kept": 1, "deleted": -1, "emptied": -1} {
			req := &kmsg.OffsetFetchRequest{Version: 7, Group: group, RequireStable: true}
			req.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: "t", Partitions: []int32{0}}}
			c.Eventually(func() error {
				resp := Ask[*kmsg.OffsetFetchResponse](away, req)
				if resp.ErrorCode != 0 {
					return kerr.ErrorForCode(resp.ErrorCode)
				}
				if got := resp.Topics[0].Partitions[0]; got.ErrorCode != 0 || got.Offset != want {
					t.Errorf("%s has offset %d and error %d, want offset %d", group, got.Offset, got.ErrorCode, want)
				}
				return nil
			})
		}
	})
}

func commitInTransaction(c *Cluster, w keyWriter, id, group string, offset int64) {
	ctx, req := context.Background(), kmsg.NewPtrTxnOffsetCommitRequest()
	req.TransactionalID, req.Group = id, group
	req.Topics = []kmsg.TxnOffsetCommitRequestTopic{{
		Topic: "t", TopicID: c.Metadata().TopicNamed("t").ID, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset}},
	}}
	var err error
	req.ProducerID, req.ProducerEpoch, err = w.ProducerID(ctx)
	wantError(c.T, "the producer id", err, nil)
	resp, err := req.RequestWith(ctx, w)
	wantError(c.T, "committing in a transaction", err, nil)
	wantError(c.T, "committing in a transaction", kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode), nil)
}
