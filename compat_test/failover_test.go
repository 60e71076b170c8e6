package compat

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

func TestKilledLeaderLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	for name, layout := range map[string]kserve.Layout{
		"brokers that vote":       kserve.Combined,
		"a controller of its own": kserve.OwnController,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testKilledLeader(t, kserve.Start(t, kserve.Options{Brokers: 3, Layout: layout}))
		})
	}
}

// testKilledLeader kills the leader under an idempotent producer's load, and later restarts it.
func testKilledLeader(t *testing.T, c *rig.Cluster) {
	const topic = "failover"
	ctx := rig.Context(t)
	createTopic(t, c, raw.Topic{Name: topic, Replicas: []int32{1, 2, 3}, Configs: map[string]string{"min.insync.replicas": "2"}})
	load := startLoad(t, c, topic)

	load.awaitProgress(t)
	c.Node(1).Kill()
	load.awaitProgress(t)
	survivor := dial(t, c.Addrs()[1])
	awaitISR(t, survivor, topic, 2, 3)

	check(t, c.Node(1).Start())
	load.awaitProgress(t)
	sent := load.finish(t)
	check(t, c.AwaitReady(ctx))
	awaitISR(t, survivor, topic, 1, 2, 3)

	for i, r := range consume(t, c, topic, 0, sent) {
		if r.Offset != int64(i) || string(r.Value) != loadValue(i) {
			t.Fatalf("record %d has offset %d and value %q", i, r.Offset, r.Value)
		}
	}
	stored, epochs := 0, map[int32]bool{}
	for _, b := range storedBatches(t, c, topic, 0) {
		stored += int(b.NumRecords)
		epochs[b.PartitionLeaderEpoch] = true
	}
	if stored != sent || len(epochs) < 2 {
		t.Errorf("each replica holds %d records of %d leader epochs, want %d records of at least 2", stored, len(epochs), sent)
	}
}

// loadWindow is the most records that a load has unacknowledged: several small batches.
const loadWindow = 200

// A load produces numbered records without pause, and expects record i to get offset i.
type load struct {
	ctx   context.Context // ends, with the cause, when a record fails
	acked atomic.Int64
	stop  atomic.Bool
	done  chan struct{}
	sent  int // set before done closes
}

func loadValue(i int) string { return fmt.Sprintf("record %09d", i) }

func startLoad(t *testing.T, c *rig.Cluster, topic string) *load {
	client := newClient(t, c, kgo.DefaultProduceTopic(topic), kgo.ProducerLinger(0),
		kgo.MaxBufferedRecords(loadWindow), kgo.ProducerBatchMaxBytes(1024),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.StopProducerOnDataLossDetected())
	ctx, fail := context.WithCancelCause(rig.Context(t))
	l := &load{ctx: ctx, done: make(chan struct{})}
	go func() {
		defer close(l.done)
		for ; !l.stop.Load() && ctx.Err() == nil; l.sent++ {
			i := l.sent
			client.Produce(ctx, kgo.StringRecord(loadValue(i)), func(r *kgo.Record, err error) {
				switch {
				case err != nil:
					fail(fmt.Errorf("record %d: %w", i, err))
				case r.Offset != int64(i):
					fail(fmt.Errorf("record %d was acknowledged at offset %d", i, r.Offset))
				default:
					l.acked.Add(1)
				}
			})
		}
	}()
	t.Cleanup(func() {
		fail(nil)
		<-l.done
	})
	return l
}

// awaitProgress waits for more acknowledgements than can have been on their way already.
func (l *load) awaitProgress(t *testing.T) {
	t.Helper()
	l.awaitAcked(t, l.acked.Load()+10*loadWindow)
}

// finish ends the load, waits until all of it is acknowledged, and returns the number of records.
func (l *load) finish(t *testing.T) int {
	t.Helper()
	l.stop.Store(true)
	<-l.done
	l.awaitAcked(t, int64(l.sent))
	return l.sent
}

func (l *load) awaitAcked(t *testing.T, want int64) {
	t.Helper()
	check(t, rig.Await(l.ctx, func() error {
		if got := l.acked.Load(); got < want {
			return fmt.Errorf("%d records are acknowledged, want %d", got, want)
		}
		return nil
	}))
}
