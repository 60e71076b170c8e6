//go:build ecosystem

package clients_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kafka"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

const (
	wordCountID, wordsTopic, countsTopic = "word-count", "words", "counts"
	// distinctWords are enough to reach every partition of every topic.
	distinctWords = 12
	// wordsInterval is below Streams' commit interval of 100 ms, so a transaction is nearly always open.
	wordsInterval = 25 * time.Millisecond
)

func TestStreamsCountsExactlyWhileBrokersAreKilled(t *testing.T) {
	c := kserve.Start(t, kserve.Options{Brokers: 3, Layout: kserve.Combined, Settings: []string{"min.insync.replicas=2"}})
	w := startCounting(t, c, "testdata/WordCount.java")
	w.awaitFlow(t)

	spared := slices.Clone(c.Nodes)
	kill := func(role string, victim *rig.Node) {
		before := w.counted()
		victim.Kill()
		w.awaitFlow(t)
		t.Logf("killed broker %d, %s, at count %d; without it the counts reached %d", victim.ID, role, before, w.counted())
		must.NoError(t, victim.Start())
		for _, topic := range []string{
			wordsTopic, countsTopic, wordCountID + "-counts-repartition", wordCountID + "-counts-changelog",
			"__consumer_offsets", "__transaction_state",
		} {
			must.NoError(t, c.AwaitInSync(rig.Context(t), topic))
		}
		w.awaitFlow(t)
		spared = slices.DeleteFunc(spared, func(n *rig.Node) bool { return n == victim })
	}
	kill("the transaction coordinator", findCoordinator(t, c, raw.TransactionalID, onlyTransactionalID(t, c)))
	kill("the group coordinator", findCoordinator(t, c, raw.GroupID, wordCountID))
	for len(spared) > 0 {
		kill("spared so far", spared[0])
	}

	// After a kill, Streams discards its store and builds it again from the changelog.
	w.app.Kill()
	must.NoError(t, w.app.Start())
	w.awaitFlow(t)

	w.stopInput()
	w.awaitCount(t, w.rounds.Load())
}

func findCoordinator(t *testing.T, c *rig.Cluster, keyType raw.KeyType, key string) *rig.Node {
	t.Helper()
	id, err := clustertest.Dial(t, c, c.Addrs()[0]).Coordinator(rig.Context(t), keyType, key)
	must.NoError(t, err)
	return c.Node(id)
}

func onlyTransactionalID(t *testing.T, c *rig.Cluster) string {
	t.Helper()
	listed, err := kadm.NewClient(clustertest.NewClient(t, c)).ListTransactions(rig.Context(t), nil, nil)
	must.NoError(t, err)
	ids := listed.TransactionalIDs()
	if len(ids) != 1 {
		t.Fatalf("the transactional ids are %q, want that of one stream thread", ids)
	}
	return ids[0]
}

// A wordCount is a program like WordCount.java, with a steady input and a reader of its output. The input
// comes in rounds that hold each word once, with the round's number in a header. So the n-th count
// of a word must be n, and must stem from round n.
type wordCount struct {
	app       *rig.Node
	rounds    atomic.Int64    // begun so far
	input     context.Context // ends, with the cause, when a word cannot be produced
	stopInput func()          // returns after the last round
	output    *kgo.Client
	counts    map[string]int64 // the last that was read of each word
}

func startCounting(t *testing.T, c *rig.Cluster, program kafka.Program) *wordCount {
	t.Helper()
	for _, topic := range []string{wordsTopic, countsTopic} {
		clustertest.CreateTopic(t, c, raw.Topic{Name: topic, Partitions: 3, Factor: int16(len(c.Addrs()))})
	}
	// With its own pauses, franz-go would take seconds to notice each new leader.
	prompt := kgo.MetadataMinAge(100 * time.Millisecond)
	w := &wordCount{
		app:    program.Start(t, strings.Join(c.Addrs(), ","), wordCountID, wordsTopic, countsTopic, t.TempDir()),
		output: clustertest.NewClient(t, c, prompt, kgo.AlwaysRetryEOF(), kgo.ConsumeTopics(countsTopic), kgo.FetchIsolationLevel(kgo.ReadCommitted())),
		counts: map[string]int64{},
	}
	producer := clustertest.NewClient(t, c, prompt, kgo.AlwaysRetryEOF(), kgo.DefaultProduceTopic(wordsTopic), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	input, fail := context.WithCancelCause(t.Context())
	running, stop := context.WithCancel(input)
	done := make(chan struct{})
	w.input, w.stopInput = input, func() {
		stop()
		<-done
	}
	t.Cleanup(w.stopInput)
	go func() {
		defer close(done)
		for ; running.Err() == nil; time.Sleep(wordsInterval) {
			w.sendRound(producer, fail)
		}
	}()
	return w
}

func (w *wordCount) sendRound(producer *kgo.Client, fail context.CancelCauseFunc) {
	round := []kgo.RecordHeader{{Key: "round", Value: fmt.Append(nil, w.rounds.Add(1))}}
	for i := range int32(distinctWords) {
		r := &kgo.Record{Partition: i % 3, Value: fmt.Append(nil, "word-", i), Headers: round}
		producer.Produce(w.input, r, func(_ *kgo.Record, err error) {
			if err != nil {
				fail(err)
			}
		})
	}
}

// counted returns the count that every word has reached.
func (w *wordCount) counted() int64 {
	if len(w.counts) < distinctWords {
		return 0
	}
	return slices.Min(slices.Collect(maps.Values(w.counts)))
}

// awaitFlow waits until rounds that have not been sent yet are counted.
func (w *wordCount) awaitFlow(t *testing.T) {
	t.Helper()
	w.awaitCount(t, w.rounds.Load()+10)
}

// awaitCount reads and checks the output until every word has that count.
func (w *wordCount) awaitCount(t *testing.T, want int64) {
	t.Helper()
	ctx := rig.Context(t)
	for w.counted() < want {
		if err := errors.Join(ctx.Err(), context.Cause(w.input), w.app.Exited()); err != nil {
			t.Fatalf("the counts are %v, want %d each: %v", w.counts, want, err)
		}
		poll, cancel := context.WithTimeout(ctx, time.Second)
		fetches := w.output.PollFetches(poll)
		cancel()
		if err := fetches.Err(); !errors.Is(err, context.DeadlineExceeded) {
			must.NoError(t, err)
		}
		for r := range fetches.RecordsAll() {
			word := string(r.Key)
			w.counts[word]++
			next := strconv.FormatInt(w.counts[word], 10)
			if string(r.Value) != next || len(r.Headers) != 1 || string(r.Headers[0].Value) != next {
				t.Fatalf("offset %d of partition %d gives %s the count %s and the headers %s, want count and round %s",
					r.Offset, r.Partition, word, r.Value, r.Headers, next)
			}
		}
	}
}
