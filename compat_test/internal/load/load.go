// Package load keeps records flowing while a test breaks the cluster, and then checks that none was lost or repeated.
package load

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

const (
	// Topic is the topic that a Producer creates and writes to.
	Topic = "load"
	// window is the most records that a Producer has unacknowledged: several small batches.
	window = 200
	// burst records are sent between pauses of a millisecond. That keeps requests in flight at
	// most times, and leaves the cores to the brokers.
	burst = 10
)

// A Producer is an idempotent acks=-1 producer of numbered records. It deals them to the partitions in
// turn, so each has one right offset. Any error that franz-go gives the application fails the test.
type Producer struct {
	cluster            *rig.Cluster
	partitions, factor int

	ctx   context.Context // ends, with the cause, when a record fails
	acked atomic.Int64
	stop  atomic.Bool
	done  chan struct{}
	sent  int // set before done closes
}

func value(i int) string { return fmt.Sprintf("record %09d", i) }

// Start creates Topic in the given shape, and returns once records are flowing.
// By default franz-go takes a broker that dies under a new connection for one that wants TLS or a
// login, and fails the records that it has yet to send. This load retries instead.
func Start(t *testing.T, c *rig.Cluster, shape raw.Topic) *Producer {
	t.Helper()
	return StartWith(t, c, shape, kgo.AlwaysRetryEOF())
}

// StartWith is Start without those retries, and with the given options for the client.
func StartWith(t *testing.T, c *rig.Cluster, shape raw.Topic, opts ...kgo.Opt) *Producer {
	t.Helper()
	shape.Name = Topic
	clustertest.CreateTopic(t, c, shape)
	client := clustertest.NewClient(t, c, append(opts, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.MaxBufferedRecords(window), kgo.ProducerBatchMaxBytes(1024), kgo.StopProducerOnDataLossDetected(),
		// With its own pauses the client would sleep through most of a test.
		kgo.MetadataMinAge(20*time.Millisecond), kgo.ProduceRequestTimeout(time.Second),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }))...)
	ctx, fail := context.WithCancelCause(t.Context())
	l := &Producer{
		cluster: c, ctx: ctx, done: make(chan struct{}),
		partitions: max(1, int(shape.Partitions)), factor: max(len(shape.Replicas), int(shape.Factor)),
	}
	go l.produce(client, fail)
	t.Cleanup(func() {
		fail(nil)
		<-l.done
	})
	l.AwaitProgress(t)
	return l
}

func (l *Producer) produce(client *kgo.Client, fail context.CancelCauseFunc) {
	defer close(l.done)
	// It stops after a whole turn, so that all partitions are equally long.
	for ; l.ctx.Err() == nil && (!l.stop.Load() || l.sent%l.partitions != 0); l.sent++ {
		i := l.sent
		if i%burst == 0 {
			time.Sleep(time.Millisecond)
		}
		record := &kgo.Record{Topic: Topic, Partition: int32(i % l.partitions), Value: []byte(value(i))}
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

// AwaitProgress waits for new records to be acknowledged in every partition: one that is stuck
// fills the window before that many have passed.
func (l *Producer) AwaitProgress(t *testing.T) {
	t.Helper()
	want := l.acked.Load() + int64((l.partitions+2)*window)
	l.Await(t, func() bool { return l.acked.Load() >= want })
}

// Acked returns how many records have been acknowledged.
func (l *Producer) Acked() int64 { return l.acked.Load() }

// Stop ends the writing, without waiting for acknowledgments.
func (l *Producer) Stop() {
	l.stop.Store(true)
	<-l.done
}

// Await waits until a condition is reached, and fails the test if a record fails first.
func (l *Producer) Await(t *testing.T, reached func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(l.ctx, rig.Patience)
	defer cancel()
	must.NoError(t, rig.Await(ctx, func() error {
		if !reached() {
			return fmt.Errorf("the load is stuck after %d acknowledged records", l.acked.Load())
		}
		return nil
	}))
}

// AwaitInSync waits until every node runs and every replica has caught up.
func (l *Producer) AwaitInSync(t *testing.T) {
	t.Helper()
	must.NoError(t, l.cluster.AwaitInSync(rig.Context(t), Topic))
}

// AssertReadable has a consumer check the records that have been acknowledged so far, but for the
// last window of each partition, in which some may be missing yet.
func (l *Producer) AssertReadable(t *testing.T) {
	t.Helper()
	l.assertFirst(t, int(l.acked.Load())/l.partitions-window)
}

func (l *Producer) assertFirst(t *testing.T, n int) {
	t.Helper()
	for p := range l.partitions {
		for offset, r := range clustertest.Consume(t, l.cluster, Topic, int32(p), n) {
			if want := value(offset*l.partitions + p); r.Offset != int64(offset) || string(r.Value) != want {
				t.Fatalf("partition %d has %q at offset %d, want %q at %d", p, r.Value, r.Offset, want, offset)
			}
		}
	}
}

// Verify ends the load on a cluster whose nodes all run. Every record must be acknowledged, read
// back once and in order, and stored alike by all replicas, with nothing after it.
func (l *Producer) Verify(t *testing.T) {
	t.Helper()
	l.AwaitProgress(t)
	l.stop.Store(true)
	l.Await(t, func() bool {
		select {
		case <-l.done:
			return l.acked.Load() == int64(l.sent)
		default:
			return false
		}
	})
	l.AwaitInSync(t)
	want := l.sent / l.partitions
	l.assertFirst(t, want)
	for p := range int32(l.partitions) {
		stored := 0
		for _, b := range clustertest.AgreedBatches(t, l.cluster, Topic, p, l.factor) {
			stored += int(b.NumRecords)
		}
		if stored != want {
			t.Errorf("each replica of partition %d holds %d records, want %d", p, stored, want)
		}
	}
}
