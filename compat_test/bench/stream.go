package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

const recordBytes = 1024

// noise holds the values: each is a window into it, so that none has to be made or remembered.
var noise = sync.OnceValue(func() []byte {
	b := make([]byte, 4<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // never fails
	return b
})

// value gives millions of neighbouring records different bytes.
func value(i int) []byte {
	const stride = 1031 // a prime
	at := i * stride % (len(noise()) - recordBytes)
	return noise()[at : at+recordBytes]
}

// A stream is a trial's topic, on all brokers, and an idempotent acks=-1 producer for it. Record i
// goes to partition i mod partitions, so a reader knows what each offset must hold.
type stream struct {
	trial
	partitions int
	producer   *kgo.Client
	sent       int
	acks       sync.WaitGroup
	err        error // the first failed record; franz-go calls promises one at a time
}

// withStream creates the topic, hands it to measure, and deletes it. One untimed record per
// partition has by then opened the connections and set the followers fetching.
func withStream(ctx context.Context, t trial, partitions int, opts []kgo.Opt, measure func(*stream) error) (err error) {
	s := &stream{trial: t, partitions: partitions}
	s.producer, err = s.newClient(append(opts, kgo.DefaultProduceTopic(t.topic), kgo.UnknownTopicRetries(-1),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))...)
	if err != nil {
		return err
	}
	defer s.producer.Close()
	admin := kadm.NewClient(s.producer)
	if _, err := admin.CreateTopic(ctx, int32(partitions), int16(s.factor()), nil, t.topic); err != nil {
		return err
	}
	for range partitions {
		s.send(ctx)
	}
	if err := s.awaitAcks(ctx); err != nil {
		return err
	}
	if err := measure(s); err != nil {
		return err
	}
	if err := s.checkReplicas(ctx, admin); err != nil {
		return err
	}
	return t.deleteTopic(ctx)
}

// deleteTopic waits until the files are gone: both brokers delete in the background, which must
// not run into the next trial.
func (t trial) deleteTopic(ctx context.Context) error {
	client, err := t.newClient()
	if err != nil {
		return err
	}
	defer client.Close()
	// If a busy disk costs the controller its office, the request is repeated and may find its work done.
	if _, err := kadm.NewClient(client).DeleteTopic(ctx, t.topic); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return err
	}
	return rig.Await(ctx, func() error {
		left, err := filepath.Glob(filepath.Join(t.cluster.Dir, "*", t.topic+"-*"))
		if len(left) > 0 {
			return fmt.Errorf("the deleted topic is still in %s", left[0])
		}
		return err
	})
}

func (s *stream) factor() int { return len(s.cluster.Addrs()) }

func (t trial) newClient(opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(opts, kgo.SeedBrokers(t.cluster.Addrs()...), kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(10*time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }))...)
}

// send produces the next record.
func (s *stream) send(ctx context.Context) { s.sendAndThen(ctx, nil) }

// sendAndThen calls acked, if not nil, on the record's acknowledgement.
func (s *stream) sendAndThen(ctx context.Context, acked func()) {
	r := &kgo.Record{Partition: int32(s.sent % s.partitions), Value: value(s.sent)}
	s.sent++
	s.acks.Add(1)
	s.producer.Produce(ctx, r, func(_ *kgo.Record, err error) {
		defer s.acks.Done()
		if s.err == nil {
			s.err = err
		}
		if acked != nil {
			acked()
		}
	})
}

func (s *stream) awaitAcks(ctx context.Context) error {
	if err := s.producer.Flush(ctx); err != nil {
		return err
	}
	s.acks.Wait()
	return s.err
}

func (s *stream) newConsumer() (*kgo.Client, error) {
	from := map[int32]kgo.Offset{}
	for p := range int32(s.partitions) {
		from[p] = kgo.NewOffset().At(0)
	}
	return s.newClient(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{s.topic: from}))
}

// readBack fetches all that was sent, and checks each record's place and bytes.
func (s *stream) readBack(ctx context.Context) error {
	consumer, err := s.newConsumer()
	if err != nil {
		return err
	}
	defer consumer.Close()

	next := make([]int64, s.partitions)
	for read := 0; read < s.sent; {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("after %d of %d records: %w", read, s.sent, err)
		}
		for r := range fetches.RecordsAll() {
			i := int(r.Offset)*s.partitions + int(r.Partition)
			if r.Offset != next[r.Partition] || i >= s.sent || !bytes.Equal(r.Value, value(i)) {
				return fmt.Errorf("partition %d, expecting offset %d: the record at %d is not what was sent", r.Partition, next[r.Partition], r.Offset)
			}
			next[r.Partition]++
			read++
		}
	}
	return nil
}

// checkReplicas refuses figures from a cluster that ended up copying to fewer replicas.
func (s *stream) checkReplicas(ctx context.Context, admin *kadm.Client) error {
	s.producer.PurgeTopicsFromClient(s.topic) // or the answer may come from the client's cache
	topics, err := admin.ListTopics(ctx, s.topic)
	if err != nil {
		return err
	}
	err = topics.Error()
	for _, p := range topics[s.topic].Partitions {
		if len(p.ISR) != s.factor() {
			err = errors.Join(err, fmt.Errorf("partition %d ended with the ISR %v", p.Partition, p.ISR))
		}
	}
	return err
}
