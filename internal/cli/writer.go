package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/admin"
)

const (
	// defaultMaxBytes is Kafka's default max.message.bytes, for a topic whose own is not known.
	defaultMaxBytes = 1<<20 + 12
	// largestBatch stays below the 100 MiB that a broker reads as one request by default.
	largestBatch = 64 << 20
	// batchOverhead and headerOverhead bound the framing of a lone record, and of each header.
	batchOverhead, headerOverhead = 96, 10
)

// A writer checks records against a topic, and counts what it writes. It writes in rounds: each flush sends the pending
// records and waits for all of them.
type writer struct {
	s          *Session
	client     *kgo.Client
	topic      string
	partitions int // 0 until the topic exists
	maxBytes   int
	compacted  bool
	retention  *config.Topic // nil if it is not known
	highest    entry         // the first record with the highest partition so far
	retries    retries       // of the current round

	pending      []entry
	pendingBytes int

	written, lastLine            int // of the rounds that succeeded
	acknowledged, unacknowledged int // of a round that failed: the records acknowledged, and the rest
}

func newWriter(ctx context.Context, s *Session, name string) (*writer, error) {
	ctx, cancel := s.step(ctx)
	defer cancel()
	t, err := s.Topic(ctx, name)
	if err != nil && !IsMissing(err) {
		return nil, err
	}
	configs, err := s.topicConfigs(ctx, false, name)
	if err != nil {
		return nil, err
	}
	w := &writer{
		s: s, topic: name, partitions: len(t.Partitions), maxBytes: defaultMaxBytes,
		compacted: strings.Contains(configs[name]["cleanup.policy"], "compact"), retention: retentionOf(configs[name]),
	}
	if w.partitions == 0 && s.JSON { // Only JSON input has timestamps.
		defaults, err := s.brokerSettings(ctx)
		if err != nil {
			return nil, err
		}
		w.retention = defaultRetention(defaults)
	}
	if limit, err := strconv.Atoi(configs[name]["max.message.bytes"]); err == nil {
		w.maxBytes = min(limit, largestBatch)
	}
	// Without compression, whether a record fits is known before anything is sent. A round is
	// bounded by its bytes, so the client's own bound on records is lifted.
	w.client, err = s.newClient(kgo.DefaultProduceTopic(name), kgo.RecordPartitioner(partitioner{}), kgo.MaxBufferedRecords(math.MaxInt32),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(int32(max(w.maxBytes, 512))),
		kgo.WithHooks(&w.retries), kgo.WithLogger(&w.retries))
	return w, err
}

func (w *writer) close() { w.client.Close() }

func batchSize(r *kgo.Record) int {
	size := batchOverhead + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += headerOverhead + len(h.Key) + len(h.Value)
	}
	return size
}

// check refuses a record that the broker would refuse, or delete at once.
func (w *writer) check(e entry) error {
	if w.highest.record == nil || e.record.Partition > w.highest.record.Partition {
		w.highest = entry{e.line, &kgo.Record{Partition: e.record.Partition}}
	}
	switch size := batchSize(e.record); {
	case size > w.maxBytes:
		return lineError(e.line, fmt.Errorf("the record takes %d bytes and the topic allows %d: "+
			"shorten it, or raise the topic's max.message.bytes", size, w.maxBytes))
	case w.compacted && e.record.Key == nil:
		return lineError(e.line, errors.New("a compacted topic needs a key: "+
			"give one with "+w.s.flagOrProperty("--key, --key-separator or --json", "--property parse.key=true")))
	}
	if err := checkAge(w.retention, e.record.Timestamp, time.Now()); err != nil {
		return lineError(e.line, err)
	}
	return w.checkPartition()
}

func (w *writer) checkPartition() error {
	if p := w.highest.record.Partition; w.partitions > 0 && int(p) >= w.partitions {
		return lineError(w.highest.line, fmt.Errorf("there is no partition %d in a topic with %s: "+
			"add partitions, or let keys choose with --repartition", p, Count(w.partitions, "partition")))
	}
	return nil
}

func (w *writer) add(e entry) {
	w.pending, w.pendingBytes = append(w.pending, e), w.pendingBytes+batchSize(e.record)
}

func (w *writer) full() bool { return w.pendingBytes >= holdBytes }

// create has the broker create the topic, as any producer does. It runs after the input is checked, so bad input creates nothing.
func (w *writer) create(ctx context.Context) error {
	req := admin.MetadataRequest(w.topic)
	req.AllowAutoTopicCreation = true
	if _, err := w.s.AskLayout(ctx, req); err != nil && !IsMissing(err) {
		return err
	}
	// The answer does not show whether the broker is creating the topic, so wait for it briefly.
	ctx, cancel := context.WithTimeout(ctx, ShortWait)
	defer cancel()
	t, err := w.s.AwaitTopic(ctx, w.topic, 1)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("topic %q does not exist, and the broker has not created it: use kserve topics create", w.topic)
	} else if err != nil {
		return err
	}
	w.partitions = len(t.Partitions)
	return w.checkPartition()
}

// flush writes what is pending and waits for every acknowledgement, even after an interrupt.
func (w *writer) flush(ctx context.Context) (failure error) {
	if len(w.pending) == 0 {
		return nil
	}
	ctx, cancel := w.s.step(context.WithoutCancel(ctx))
	defer cancel()
	if w.partitions == 0 {
		if err := w.create(ctx); err != nil {
			return err
		}
	}
	w.retries.reset()
	results := make(chan error, len(w.pending))
	for _, e := range w.pending {
		w.client.Produce(context.Background(), e.record, func(_ *kgo.Record, err error) {
			if err != nil {
				err = lineError(e.line, err)
			}
			results <- err
		})
	}
	if err := w.client.Flush(ctx); err != nil {
		failure = fmt.Errorf("writing to topic %q: %w", w.topic, w.explainTimeout(err))
	}
	acknowledged := 0
	for range len(results) {
		if err := <-results; err == nil {
			acknowledged++
		} else if failure == nil {
			failure = err
		}
	}
	if failure != nil {
		w.acknowledged, w.unacknowledged = acknowledged, len(w.pending)-acknowledged
		return failure
	}
	w.written, w.lastLine = w.written+len(w.pending), w.pending[len(w.pending)-1].line
	w.pending, w.pendingBytes = nil, 0
	return nil
}

// explainTimeout gives the cause of a round that has run out of time, if one is known. One hang-up proves nothing, as a broker
// may have stopped.
func (w *writer) explainTimeout(err error) error {
	if times := w.retries.hangUps.Load(); times >= 2 {
		return fmt.Errorf("the broker has closed the connection at %d attempts to send %d bytes, and its log says why: "+
			"if a request is above its socket.request.max.bytes or what its memory limit allows, raise that, or send smaller records",
			times, w.pendingBytes)
	}
	if last := w.retries.lastError.Load(); last != nil {
		return fmt.Errorf("not every record was taken within %s, and the broker's last error was %s: see kserve health",
			w.s.Timeout, strings.TrimSuffix(*last, "."))
	}
	return err
}

// describeWritten says what a run that failed has left in the topic.
func (w *writer) describeWritten() string {
	var parts []string
	if w.written > 0 {
		parts = append(parts, fmt.Sprintf("wrote %s, up to line %d", Count(w.written, "record"), w.lastLine))
	}
	if w.acknowledged+w.unacknowledged > 0 {
		parts = append(parts, fmt.Sprintf("of lines %d to %d, wrote %s, and %d may or may not have arrived",
			w.pending[0].line, w.pending[len(w.pending)-1].line, Count(w.acknowledged, "record"), w.unacknowledged))
	}
	if len(parts) == 0 {
		return "nothing was written"
	}
	return strings.Join(parts, "; ")
}

// partitioner obeys a record's partition, and otherwise chooses as Java's client does.
type partitioner struct{ kgo.TopicBackupPartitioner }

func (partitioner) ForTopic(name string) kgo.TopicPartitioner {
	return partitioner{kgo.UniformBytesPartitioner(16<<10, false, true, nil).ForTopic(name).(kgo.TopicBackupPartitioner)}
}

func (p partitioner) RequiresConsistency(r *kgo.Record) bool {
	return r.Partition != AnyPartition || p.TopicBackupPartitioner.RequiresConsistency(r)
}

func (p partitioner) PartitionByBackup(r *kgo.Record, n int, backup kgo.TopicBackupIter) int {
	if r.Partition != AnyPartition {
		return int(r.Partition)
	}
	return p.TopicBackupPartitioner.PartitionByBackup(r, n, backup)
}
