package handlers_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// groupReader is a franz-go consumer that knows which partitions it owns.
type groupReader struct {
	*kgo.Client
	mu    sync.Mutex
	owned int
}

func (g *testGroup) reader(opts ...kgo.Opt) *groupReader {
	r := &groupReader{}
	count := func(sign int) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.owned += sign * len(partitions["t"])
		}
	}
	r.Client = g.c.Client(append(opts, kgo.ConsumerGroup(g.id), kgo.ConsumeTopics("t"), kgo.DisableAutoCommit(),
		kgo.OnPartitionsAssigned(count(1)), kgo.OnPartitionsRevoked(count(-1)), kgo.OnPartitionsLost(count(-1)))...)
	return r
}

func (r *groupReader) owns(want int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.owned != want {
		return fmt.Errorf("a consumer owns %d partitions, want %d", r.owned, want)
	}
	return nil
}

// read returns the next n values in sorted order, and commits them.
func (r *groupReader) read(t *testing.T, n int) (values []string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for len(values) < n && ctx.Err() == nil {
		r.PollFetches(ctx).EachRecord(func(rec *kgo.Record) { values = append(values, string(rec.Value)) })
	}
	if err := r.CommitUncommittedOffsets(ctx); err != nil {
		t.Fatalf("committing after %v: %v", values, err)
	}
	slices.Sort(values)
	return values
}

// writeRound writes one value to each partition.
func (g *testGroup) writeRound(value string) {
	producer := g.c.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	for p := range int32(2) {
		if err := producer.ProduceSync(g.t.Context(), &kgo.Record{Topic: "t", Partition: p, Value: []byte(value)}).FirstErr(); err != nil {
			g.t.Fatal(err)
		}
	}
}

func TestClassicConsumersShareATopicThroughAFailover(t *testing.T) {
	for name, balancer := range map[string]kgo.GroupBalancer{"eager": kgo.RangeBalancer(), "cooperative": kgo.CooperativeStickyBalancer()} {
		t.Run(name, func(t *testing.T) {
			runGroup(t, groupLayout(threeBrokers), func(t *testing.T, g *testGroup) {
				g.writeRound("1")
				a := g.reader(kgo.Balancers(balancer))
				equal(t, "alone", a.read(t, 2), []string{"1", "1"})

				b := g.reader(kgo.Balancers(balancer))
				g.c.Eventually(func() error { return errors.Join(a.owns(1), b.owns(1)) })
				g.failOver()
				g.wantState("at the next coordinator", "Stable 2")
				g.writeRound("2")
				equal(t, "shared", [][]string{a.read(t, 1), b.read(t, 1)}, [][]string{{"2"}, {"2"}})

				a.Close()
				g.c.Eventually(func() error { return b.owns(2) })
				g.writeRound("3")
				equal(t, "taken over", b.read(t, 2), []string{"3", "3"})
			})
		})
	}
}

func TestStaticConsumerRestartsUnnoticed(t *testing.T) {
	runGroup(t, groupLayout(oneBroker), func(t *testing.T, g *testGroup) {
		start := func(instance string) *groupReader {
			return g.reader(kgo.InstanceID(instance), kgo.Balancers(kgo.RangeBalancer()))
		}
		a, b := start("a"), start("b")
		g.c.Eventually(func() error { return errors.Join(a.owns(1), b.owns(1)) })
		g.writeRound("1")
		b.read(t, 1)
		_, generation := a.GroupMetadata()

		b.Close()
		g.writeRound("2")
		b = start("b")
		equal(t, "after the restart", b.read(t, 1), []string{"2"})
		_, after := b.GroupMetadata()
		equal(t, "the generation", after, generation)
	})
}
