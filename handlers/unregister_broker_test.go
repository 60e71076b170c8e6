package handlers_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

func unregister(m *sim.Machine, id int32) int16 {
	return sim.Ask[*kmsg.UnregisterBrokerResponse](m, &kmsg.UnregisterBrokerRequest{BrokerID: id}).ErrorCode
}

func awaitObservers(c *sim.Cluster, m *sim.Machine, want ...int32) {
	c.T.Helper()
	c.Eventually(func() error {
		if got := memberIDs(quorumOf(m, 2).Observers); !slices.Equal(got, want) {
			return fmt.Errorf("the observers are %v, want %v", got, want)
		}
		return nil
	})
}

func TestUnregisterADeadBroker(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		replicatedTopic(t, c)
		c.Node(3).Kill()
		m.AwaitState("t", 1, 1, 2)
		wantCode(t, "unregistering", unregister(m, 3), nil)
		wantCode(t, "again", unregister(m, 3), kerr.BrokerIDNotRegistered)
		wantCode(t, "a controller", unregister(m, int32(sim.FirstController)), kerr.BrokerIDNotRegistered)
		awaitObservers(c, m, 1, 2)

		equal(t, "offline replicas", describe(t, m, "t").Partitions[0].OfflineReplicas, []int32{3})
		wantCode(t, "a move onto it", reassign(m, moveRequest(1, "t", []int32{1, 3})), kerr.InvalidReplicaAssignment)
		move(t, m, 1, 2)
		equal(t, "replicas", replicasOf(t, m, "t"), [][]int32{{1, 2}})
	})
}

func TestUnregisteredLeaderStepsDownAndJoinsAgainAfterARestart(t *testing.T) {
	sim.Run(t, noRebalance, func(t *testing.T, c *sim.Cluster) {
		gone, m := c.Node(1), c.Node(2)
		replicatedTopic(t, c)
		gone.Produce("t", -1, "a")
		wantCode(t, "unregistering itself", unregister(gone, 1), nil)
		m.AwaitState("t", 2, 2, 3)
		wantCode(t, "a write to it", produce(gone, produceRequest(12, 1, topic{name: "t"}, 0, batch(plain, "x"))).ErrorCode, kerr.NotLeaderForPartition)
		m.Produce("t", -1, "b")

		if err := gone.Stop(); err != nil {
			t.Fatal(err)
		}
		awaitObservers(c, m, 2, 3)
		gone.Start()
		m.AwaitState("t", 2, 1, 2, 3)
		equal(t, "its records", gone.Stored("t"), []string{"a", "b"})
		awaitObservers(c, m, 1, 2, 3)
	})
}
