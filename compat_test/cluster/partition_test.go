//go:build ecosystem

package cluster_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/load"
	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

func TestIsolatedLeaderAcknowledgesNothing(t *testing.T) {
	t.Parallel()
	for name, pastController := range map[string]int32{"the controller": 0, "another node": 1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The lag time ends first, and one replica is enough: the isolated leader wants to go
			// on alone, and only the want of a controller's consent holds it back.
			c := kserve.Start(t, kserve.Options{Brokers: 3, Layout: kserve.OwnHosts, Settings: []string{
				"replica.lag.time.max.ms=2000", "broker.session.timeout.ms=4000", "broker.heartbeat.interval.ms=200",
			}})
			first := clustertest.ControllerOf(t, c).ID - 1 + pastController
			testIsolatedLeader(t, c, []int32{first%3 + 1, (first+1)%3 + 1, (first+2)%3 + 1})
		})
	}
}

// testIsolatedLeader cuts the first replica off. Beside the load, it writes single records to
// both sides of the cut.
func testIsolatedLeader(t *testing.T, c *rig.Cluster, replicas []int32) {
	const topic = "both-sides"
	ctx, isolated := rig.Context(t), c.Node(replicas[0])
	clustertest.CreateTopic(t, c, raw.Topic{Name: topic, Replicas: replicas})
	producer := load.Start(t, c, raw.Topic{Replicas: replicas})
	write := func(value string, timeout time.Duration) *kmsg.ProduceRequest {
		return raw.ProduceRequest(topic, -1, timeout, raw.Seal(raw.NewBatch(value)))
	}
	minority, parked := clustertest.Dial(t, c, isolated.Addrs[0]), clustertest.Dial(t, c, isolated.Addrs[0])
	_, err := minority.Produce(ctx, write("before", rig.Patience))
	must.NoError(t, err)

	must.NoError(t, c.Isolate(isolated))
	throughout := write("waits throughout", rig.Patience)
	must.NoError(t, parked.Send(ctx, throughout))

	majority := clustertest.Dial(t, c, c.Node(replicas[1]).Addrs[0])
	var leader int32
	clustertest.Eventually(t, func() error {
		p, err := majority.Partition(ctx, topic)
		leader = p.Leader
		if err == nil && leader == isolated.ID {
			return fmt.Errorf("the isolated broker %d still leads", leader)
		}
		return err
	})
	successor := clustertest.Dial(t, c, c.Node(leader).Addrs[0])
	clustertest.Eventually(t, func() error {
		_, err := successor.Produce(ctx, write("majority", rig.Patience))
		return err
	})
	producer.AwaitProgress(t)

	if _, err := minority.Produce(ctx, write("minority", 200*time.Millisecond)); !errors.Is(err, kerr.RequestTimedOut) {
		t.Errorf("a write to the isolated leader gave %v, want REQUEST_TIMED_OUT", err)
	}
	visible, err := minority.Do(ctx, raw.FetchRequest(topic, 0, 0))
	must.NoError(t, err)
	assertValues(t, visible, "before")

	must.NoError(t, c.Heal())
	resp, err := parked.Receive(ctx, throughout)
	must.NoError(t, err)
	if err := kerr.ErrorForCode(resp.(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode); !errors.Is(err, kerr.NotLeaderForPartition) {
		t.Errorf("the write that waited throughout gave %v, want NOT_LEADER_OR_FOLLOWER", err)
	}
	producer.Verify(t)
	if got := len(clustertest.StoredBatches(t, c, topic, 0)); got != 2 {
		t.Errorf("each replica holds %d batches, want 2", got)
	}
	visible, err = successor.Do(ctx, raw.FetchRequest(topic, 0, 0))
	must.NoError(t, err)
	assertValues(t, visible, "before", "majority")
}
