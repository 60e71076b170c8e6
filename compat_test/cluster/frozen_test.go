//go:build unix

package cluster_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// Broker 1 leads two topics while broker 3 is frozen. Its session outlasts the test, so only the
// leader's lag rule can take it out of the ISR. If it was the controller, an election comes first.
//
// A slow machine may reach any step after the lag time is over. So the test never says "this has
// not happened yet", only "this did not happen before the lag time".
func TestFrozenFollower(t *testing.T) {
	t.Parallel()
	const lagTime = 4 * time.Second
	c := kserve.Start(t, kserve.Options{Brokers: 3, Layout: kserve.Combined, Settings: []string{
		fmt.Sprint("replica.lag.time.max.ms=", lagTime.Milliseconds()),
		fmt.Sprint("broker.session.timeout.ms=", time.Hour.Milliseconds()),
	}})
	ctx := rig.Context(t)
	const needsTwo, needsThree = "needs-two", "needs-three"
	for topic, minISR := range map[string]string{needsTwo: "2", needsThree: "3"} {
		clustertest.CreateTopic(t, c, raw.Topic{Name: topic, Replicas: []int32{1, 2, 3}, Configs: map[string]string{"min.insync.replicas": minISR}})
	}
	leader := clustertest.Dial(t, c, c.Addrs()[0])
	produce := func(topic string, acks int16, timeout time.Duration, value string) (int64, error) {
		return leader.Produce(ctx, raw.ProduceRequest(topic, acks, timeout, raw.Seal(raw.NewBatch(value))))
	}
	mustProduce := func(topic string, acks int16, value string, want int64) {
		t.Helper()
		if offset, err := produce(topic, acks, rig.Patience, value); err != nil || offset != want {
			t.Fatalf("%q got offset %d and error %v, want offset %d", value, offset, err, want)
		}
	}
	assertVisible := func(topic string, want ...string) {
		t.Helper()
		resp, err := leader.Do(ctx, raw.FetchRequest(topic, 0, 0))
		must.NoError(t, err)
		assertValues(t, resp, want...)
	}
	mustProduce(needsTwo, -1, "healthy", 0)
	mustProduce(needsThree, -1, "healthy", 0)

	must.NoError(t, c.Node(3).Freeze())
	frozenAt := time.Now()
	assertLagTimeIsOver := func(event string) {
		t.Helper()
		if elapsed := time.Since(frozenAt); elapsed < lagTime {
			t.Fatalf("%s %v after the freeze, within the lag time of %v", event, elapsed, lagTime)
		}
	}

	// An acks=1 record is stored, but no consumer sees it.
	mustProduce(needsTwo, 1, "acks=1", 1)
	mustProduce(needsThree, 1, "acks=1", 1)
	if batches, err := raw.Batches([]byte(clustertest.ReadReplicas(t, c, needsTwo, 0)[0])); err != nil || len(batches) != 2 {
		t.Fatalf("the leader's disk holds %d batches (error %v), want 2", len(batches), err)
	}
	p, err := leader.Fetch(ctx, needsTwo, 1)
	must.NoError(t, err)
	if p.HighWatermark != 1 || len(p.RecordBatches) > 0 {
		assertLagTimeIsOver("the acks=1 record was visible")
	}

	// acks=-1 waits: in vain if its timeout is short, and otherwise until the ISR has shrunk.
	if _, err := produce(needsTwo, -1, 100*time.Millisecond, "impatient"); !errors.Is(err, kerr.RequestTimedOut) {
		must.NoError(t, err)
		assertLagTimeIsOver("an acks=-1 write succeeded")
	}
	mustProduce(needsTwo, -1, "patient", 3)
	assertLagTimeIsOver("an acks=-1 write succeeded")
	clustertest.AwaitISR(t, leader, needsTwo, 1, 2)
	assertVisible(needsTwo, "healthy", "acks=1", "impatient", "patient")

	// Below min.insync.replicas, acks=-1 is refused and the high watermark stands still.
	clustertest.AwaitISR(t, leader, needsThree, 1, 2)
	if _, err := produce(needsThree, -1, rig.Patience, "refused"); !errors.Is(err, kerr.NotEnoughReplicas) {
		t.Fatalf("below the minimum ISR an acks=-1 write got %v, want NOT_ENOUGH_REPLICAS", err)
	}
	assertVisible(needsThree, "healthy")

	must.NoError(t, c.Node(3).Thaw())
	clustertest.AwaitISR(t, leader, needsTwo, 1, 2, 3)
	clustertest.AwaitISR(t, leader, needsThree, 1, 2, 3)
	mustProduce(needsThree, -1, "thawed", 2)
	assertVisible(needsThree, "healthy", "acks=1", "thawed")
	for topic, want := range map[string]int{needsTwo: 4, needsThree: 3} {
		if got := len(clustertest.StoredBatches(t, c, topic, 0)); got != want {
			t.Errorf("each replica of %s holds %d batches, want %d", topic, got, want)
		}
	}
}
