//go:build ecosystem

package containers

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/docker"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

const threeBrokers = "localhost:9092,localhost:9093,localhost:9094"

// An orderFlow writes numbered records to each partition with acks=all, one at a time, so that a
// record's number is also its offset.
type orderFlow struct {
	acked [ordersPartitions]atomic.Int64
	stop  atomic.Bool
	ended chan error // one result for each partition
}

func startOrderFlow(t *testing.T, first int64) *orderFlow {
	client := hostClient(t, threeBrokers, kgo.AlwaysRetryEOF(), kgo.RequiredAcks(kgo.AllISRAcks()), kgo.ProducerLinger(15*time.Millisecond),
		kgo.StopProducerOnDataLossDetected(), kgo.ProduceRequestTimeout(time.Second), kgo.RequestTimeoutOverhead(time.Second))
	f := &orderFlow{ended: make(chan error, ordersPartitions)}
	for p := range int32(ordersPartitions) {
		f.acked[p].Store(first)
		go func() { f.ended <- f.write(t.Context(), client, p) }()
	}
	return f
}

func (f *orderFlow) write(ctx context.Context, client *kgo.Client, partition int32) error {
	for !f.stop.Load() {
		n := f.acked[partition].Load()
		r, err := client.ProduceSync(ctx, &kgo.Record{Topic: ordersTopic, Partition: partition, Value: fmt.Append(nil, n)}).First()
		if err != nil {
			return fmt.Errorf("record %d of partition %d: %w", n, partition, err)
		}
		if r.Offset != n {
			return fmt.Errorf("record %d of partition %d was acknowledged at offset %d", n, partition, r.Offset)
		}
		f.acked[partition].Add(1)
	}
	return nil
}

// awaitProgress waits for more records to be acknowledged in every partition.
func (f *orderFlow) awaitProgress(t *testing.T) {
	t.Helper()
	for p := range f.acked {
		want := f.acked[p].Load() + 20
		eventually(t, func() error {
			if len(f.ended) > 0 {
				t.Fatal(<-f.ended)
			}
			if got := f.acked[p].Load(); got < want {
				return fmt.Errorf("partition %d is stuck at offset %d", p, got)
			}
			return nil
		})
	}
}

// verify ends the flow, and reads back each record that it wrote, once and in order.
func (f *orderFlow) verify(t *testing.T, first int64) {
	t.Helper()
	f.stop.Store(true)
	for range f.acked {
		must.NoError(t, <-f.ended)
	}
	ctx := rig.Context(t)
	for p := range int32(ordersPartitions) {
		client := hostClient(t, threeBrokers, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{ordersTopic: {p: kgo.NewOffset().At(first)}}))
		for next := first; next < f.acked[p].Load(); {
			fetches := client.PollFetches(ctx)
			must.NoError(t, fetches.Err())
			for _, r := range fetches.Records() {
				if r.Offset != next || string(r.Value) != strconv.FormatInt(next, 10) {
					t.Fatalf("partition %d has %q at offset %d, want record %d", p, r.Value, r.Offset, next)
				}
				next++
			}
		}
		t.Logf("partition %d: %d acknowledged records read back", p, f.acked[p].Load()-first)
	}
}

// Most of its time passes in the brokers' default timeouts, so it runs beside the other parallel tests.
// None of those may publish ports 9092 to 9094.
func TestTheComposeExampleOfThreeBrokersLosesNothing(t *testing.T) {
	t.Parallel()
	p := composeExample(t, "three")
	admin := hostClient(t, threeBrokers, kgo.AlwaysRetryEOF())
	awaitWholeISR(t, admin, 3)
	writeFromSibling(t, p.network(), "kafka1:9092", "sibling")
	const first = 1 // the offset after the sibling's record
	flow := startOrderFlow(t, first)

	// outage has the cluster go on without a broker that leads a partition, and then take it back.
	outage := func(id int32, begin, end func(service string)) {
		service := fmt.Sprint("kafka", id)
		began := time.Now()
		awaitLeading(t, admin, id)
		flow.awaitProgress(t)
		begin(service)
		awaitOrders(t, admin, func(p kadm.PartitionDetail) bool { return len(p.ISR) == 2 && !slices.Contains(p.ISR, id) })
		flow.awaitProgress(t)
		t.Logf("the others went on without %s after %v", service, time.Since(began))
		end(service)
		awaitWholeISR(t, admin, 3)
		t.Logf("%s was in sync again after %v", service, time.Since(began))
	}
	outage(1, func(service string) { p.do(t, "kill", service) }, func(service string) { p.do(t, "start", service) })

	const address = "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}"
	before := p.container("kafka2").Inspect(t, address)
	outage(2, func(service string) {
		docker.Do(t, "network", "disconnect", p.network(), string(p.container(service)))
		// A stranger takes the address, so that the broker returns with another.
		stranger := docker.Start(t, "--network", p.network(), "--no-healthcheck", docker.Image, "sleep", "600")
		if got := stranger.Inspect(t, address); got != before {
			t.Fatalf("the stranger has %s, not the broker's %s", got, before)
		}
	}, func(service string) {
		docker.Do(t, "network", "connect", "--alias", service, p.network(), string(p.container(service)))
		// Its own connections to the other voters would hide a quorum port that stayed at the old address.
		p.container("kafka1").Exec(t, "nc", "-z", service, "19092")
	})

	outage(3, func(service string) {
		p.do(t, "rm", "--stop", "--force", service)
		docker.Do(t, "volume", "rm", p.name+"_data3")
	}, func(service string) { p.do(t, "up", "--detach", service) })

	// The broker that began again with nothing serves a partition to the reader.
	awaitLeading(t, admin, 3)
	flow.awaitProgress(t)
	flow.verify(t, first)
	writeFromSibling(t, p.network(), "kafka2:9093", "sibling")
}

// awaitLeading gives a broker back the partition that it is the first replica of.
func awaitLeading(t *testing.T, client *kgo.Client, id int32) {
	t.Helper()
	awaitOrders(t, client, func(p kadm.PartitionDetail) bool {
		if p.Replicas[0] != id || p.Leader == id {
			return true
		}
		// The next look shows whether it worked.
		_, _ = kadm.NewClient(client).ElectLeaders(t.Context(), kadm.ElectPreferredReplica, kadm.TopicsSet{ordersTopic: {p.Partition: {}}})
		return false
	})
}
