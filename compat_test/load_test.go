package compat

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

const (
	loadTopic = "load"
	// loadWindow is the most records that a load has unacknowledged: several small batches.
	loadWindow = 200
	// loadBurst records are sent between pauses of a millisecond. That keeps requests in flight at
	// most times, and leaves the cores to the brokers.
	loadBurst = 10
)

// A load is an idempotent acks=-1 producer of numbered records. It deals them to the partitions in
// turn, so each has one right offset. Any error that franz-go gives the application fails the test.
type load struct {
	cluster            *rig.Cluster
	partitions, factor int

	ctx   context.Context // ends, with the cause, when a record fails
	acked atomic.Int64
	stop  atomic.Bool
	done  chan struct{}
	sent  int // set before done closes
}

func loadValue(i int) string { return fmt.Sprintf("record %09d", i) }

// startLoad creates loadTopic in the given shape, and returns once records are flowing.
// By default franz-go takes a broker that dies under a new connection for one that wants TLS or a
// login, and fails the records that it has yet to send. This load retries instead.
func startLoad(t *testing.T, c *rig.Cluster, shape raw.Topic) *load {
	t.Helper()
	return startLoadWith(t, c, shape, kgo.AlwaysRetryEOF())
}

func startLoadWith(t *testing.T, c *rig.Cluster, shape raw.Topic, opts ...kgo.Opt) *load {
	t.Helper()
	shape.Name = loadTopic
	createTopic(t, c, shape)
	client := newClient(t, c, append(opts, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.MaxBufferedRecords(loadWindow), kgo.ProducerBatchMaxBytes(1024), kgo.StopProducerOnDataLossDetected(),
		// With its own pauses the client would sleep through most of a test.
		kgo.MetadataMinAge(20*time.Millisecond), kgo.ProduceRequestTimeout(time.Second),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }))...)
	ctx, fail := context.WithCancelCause(t.Context())
	l := &load{
		cluster: c, ctx: ctx, done: make(chan struct{}),
		partitions: max(1, int(shape.Partitions)), factor: max(len(shape.Replicas), int(shape.Factor)),
	}
	go l.produce(client, fail)
	t.Cleanup(func() {
		fail(nil)
		<-l.done
	})
	l.awaitProgress(t)
	return l
}

func (l *load) produce(client *kgo.Client, fail context.CancelCauseFunc) {
	defer close(l.done)
	// It stops after a whole turn, so that all partitions are equally long.
	for ; l.ctx.Err() == nil && (!l.stop.Load() || l.sent%l.partitions != 0); l.sent++ {
		i := l.sent
		if i%loadBurst == 0 {
			time.Sleep(time.Millisecond)
		}
		record := &kgo.Record{Topic: loadTopic, Partition: int32(i % l.partitions), Value: []byte(loadValue(i))}
		client.Produce(l.ctx, record, func(r *kgo.Record, err error) {
			switch want := int64(i / l.partitions); {
			case err != nil:
				fail(fmt.Errorf("record %d: %w", i, err))
			case r.Offset != want:
				fail(fmt.Errorf("record %d was acknowledged at offset %d of partition %d, want %d", i, r.Offset, r.Partition, want))
			default:
				l.acked.Add(1)
			}
		})
	}
}

// awaitProgress waits for new records to be acknowledged in every partition: one that is stuck
// fills the window before that many have passed.
func (l *load) awaitProgress(t *testing.T) {
	t.Helper()
	want := l.acked.Load() + int64((l.partitions+2)*loadWindow)
	l.await(t, func() bool { return l.acked.Load() >= want })
}

func (l *load) await(t *testing.T, reached func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(l.ctx, rig.Patience)
	defer cancel()
	check(t, rig.Await(ctx, func() error {
		if !reached() {
			return fmt.Errorf("the load is stuck after %d acknowledged records", l.acked.Load())
		}
		return nil
	}))
}

// awaitInSync waits until every node runs and every replica has caught up.
func (l *load) awaitInSync(t *testing.T) {
	t.Helper()
	check(t, l.cluster.AwaitInSync(rig.Context(t), loadTopic))
}

// assertReadable has a consumer check the records that have been acknowledged so far, but for the
// last window of each partition, in which some may be missing yet.
func (l *load) assertReadable(t *testing.T) {
	t.Helper()
	l.assertFirst(t, int(l.acked.Load())/l.partitions-loadWindow)
}

func (l *load) assertFirst(t *testing.T, n int) {
	t.Helper()
	for p := range l.partitions {
		for offset, r := range consume(t, l.cluster, loadTopic, int32(p), n) {
			if want := loadValue(offset*l.partitions + p); r.Offset != int64(offset) || string(r.Value) != want {
				t.Fatalf("partition %d has %q at offset %d, want %q at %d", p, r.Value, r.Offset, want, offset)
			}
		}
	}
}

// verify ends the load on a cluster whose nodes all run. Every record must be acknowledged, read
// back once and in order, and stored alike by all replicas, with nothing after it.
func (l *load) verify(t *testing.T) {
	t.Helper()
	l.awaitProgress(t)
	l.stop.Store(true)
	l.await(t, func() bool {
		select {
		case <-l.done:
			return l.acked.Load() == int64(l.sent)
		default:
			return false
		}
	})
	l.awaitInSync(t)
	want := l.sent / l.partitions
	l.assertFirst(t, want)
	for p := range int32(l.partitions) {
		stored := 0
		for _, b := range agreedBatches(t, l.cluster, loadTopic, p, l.factor) {
			stored += int(b.NumRecords)
		}
		if stored != want {
			t.Errorf("each replica of partition %d holds %d records, want %d", p, stored, want)
		}
	}
}
