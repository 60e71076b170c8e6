package sim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

// The phases of a topic's life.
const (
	creating = iota
	serving
	deleting
)

// compactedKeys is how many keys the records of a partition take turns with.
const compactedKeys = 7

// topic is a topic under load: one idempotent producer, which writes the numbers from 0 to each
// partition, and one consumer.
type topic struct {
	name       string
	partitions int32
	compact    bool

	phase   int
	nextTry time.Time
	id      metadata.UUID
	models  []*partitionModel

	producer *kgo.Client
	finished atomic.Bool
	cancel   context.CancelFunc
	running  sync.WaitGroup
}

func impatient() []kgo.Opt {
	return []kgo.Opt{
		kgo.AlwaysRetryEOF(), // or it takes a broker that stops under a new connection for one that wants TLS
		kgo.RequestTimeoutOverhead(2 * time.Second), kgo.MetadataMaxAge(3 * time.Second),
		kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }),
	}
}

func (t *topic) startClients(s *simulation) {
	models := make([]*partitionModel, t.partitions)
	for i := range t.partitions {
		models[i] = newPartitionModel(fmt.Sprintf("%s-%d", t.name, i), t.compact)
	}
	t.models = models
	t.producer = newClient(s, append(impatient(),
		kgo.DefaultProduceTopic(t.name), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.UnknownTopicRetries(-1),
		kgo.ProducerLinger(0), kgo.ProduceRequestTimeout(1500*time.Millisecond), kgo.ProducerBatchMaxBytes(600),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerOnDataLossDetected(func(_ string, p int32) { models[p].fail("the producer was told that its sequence has a gap") }),
	)...)

	var ctx context.Context
	ctx, t.cancel = context.WithCancel(s.ctx)
	t.finished.Store(false)
	r := rand.New(rand.NewPCG(s.rand.Uint64(), 0))
	t.running.Go(func() { t.produce(ctx, r, models) })
	t.running.Go(func() {
		s.follow(ctx, t.name, t.partitions, func(rec *kgo.Record) { models[rec.Partition].consumed(rec.Offset, number(rec.Value)) })
	})
}

func (t *topic) produce(ctx context.Context, r *rand.Rand, models []*partitionModel) {
	// franz-go holds a mutex while it asks for its id. Were a second goroutine to want the id
	// meanwhile, simulated time would stand still for good.
	for _, _, err := t.producer.ProducerID(ctx); err != nil && ctx.Err() == nil; _, _, err = t.producer.ProducerID(ctx) {
		time.Sleep(100 * time.Millisecond)
	}
	for ctx.Err() == nil && !t.finished.Load() {
		index := r.Int32N(t.partitions)
		l := models[index]
		n := l.issue()
		rec := &kgo.Record{Partition: index, Key: []byte(strconv.Itoa(n % compactedKeys)), Value: []byte(strconv.Itoa(n))}
		t.producer.Produce(ctx, rec, func(rec *kgo.Record, err error) {
			if err == nil {
				l.acknowledged(rec.Offset, n)
			} else if ctx.Err() == nil {
				l.fail("record %d failed: %v", n, err)
			}
		})
		time.Sleep(between(r, 600*time.Millisecond))
	}
}

// follow consumes a topic from its start until the context ends.
func (c *Cluster) follow(ctx context.Context, topic string, partitions int32, visit func(*kgo.Record), opts ...kgo.Opt) {
	next := map[int32]kgo.Offset{}
	for i := range partitions {
		next[i] = kgo.NewOffset().At(0)
	}
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		client := newClient(c, slices.Concat(impatient(), opts, []kgo.Opt{
			kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: maps.Clone(next)}),
			kgo.ConsumeResetOffset(kgo.NoResetOffset()), kgo.FetchMaxWait(time.Second),
		})...)
		for fetches := client.PollFetches(ctx); ctx.Err() == nil && !misled(fetches); fetches = client.PollFetches(ctx) {
			fetches.EachRecord(func(rec *kgo.Record) {
				visit(rec)
				next[rec.Partition] = kgo.NewOffset().At(rec.Offset + 1)
			})
		}
		client.Close()
	}
}

// misled reports whether a consumer was told that its position is gone. That proves no loss: after
// enough stale metadata franz-go goes back to a deposed leader, which lacks the newer records. So
// the consumer starts again at the same position, and has to get past it in the end.
func misled(fetches kgo.Fetches) bool {
	return slices.ContainsFunc(fetches.Errors(), func(e kgo.FetchError) bool {
		_, lost := errors.AsType[*kgo.ErrDataLoss](e.Err)
		return lost || errors.Is(e.Err, kerr.OffsetOutOfRange)
	})
}

func number(value []byte) int {
	n, err := strconv.Atoi(string(value))
	if err != nil {
		return -1
	}
	return n
}

func (t *topic) stopProducing() { t.finished.Store(true) }

// drained returns nil once every record has been acknowledged and consumed.
func (t *topic) drained() error {
	for _, l := range t.models {
		if err := l.drained(); err != nil {
			return err
		}
	}
	return nil
}

func (t *topic) stopClients() {
	if t.cancel != nil {
		t.cancel()
		t.producer.Close()
		t.running.Wait()
		t.cancel = nil
	}
}
