package handlers_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/internal/sim"
)

func locate(m *sim.Machine, version int16, kind int8, key string) kmsg.FindCoordinatorResponseCoordinator {
	resp := sim.Ask[*kmsg.FindCoordinatorResponse](m, &kmsg.FindCoordinatorRequest{
		Version: version, CoordinatorType: kind, CoordinatorKey: key, CoordinatorKeys: []string{key},
	})
	if version >= 4 {
		return resp.Coordinators[0]
	}
	return kmsg.FindCoordinatorResponseCoordinator{
		Key: key, NodeID: resp.NodeID, Host: resp.Host, Port: resp.Port, ErrorCode: resp.ErrorCode, ErrorMessage: resp.ErrorMessage,
	}
}

func TestFindCoordinatorNamesThePartitionsLeader(t *testing.T) {
	sim.Run(t, sim.Layout{Brokers: 3, Controllers: 1}, func(t *testing.T, c *sim.Cluster) {
		for kind, topic := range []string{"__consumer_offsets", "__transaction_state"} {
			first := locate(c.Node(1), 6, int8(kind), "my-group")
			wantCode(t, "the request that creates "+topic, first.ErrorCode, nil)
			made := describe(t, c.Node(2), topic)
			equal(t, topic, []int{len(made.Partitions), len(made.Partitions[0].Replicas)}, []int{50, 3})
			equal(t, topic+" is internal", made.IsInternal, true)

			leader := c.Node(ids.Node(made.Partitions[12].Leader))
			want := kmsg.FindCoordinatorResponseCoordinator{Key: "my-group", NodeID: int32(leader.ID), Host: leader.Host, Port: 9092}
			for _, m := range c.Brokers() {
				eachVersion(m, kmsg.FindCoordinator, func(v int16) {
					if v > 0 || kind == 0 {
						equal(t, at(v, topic), locate(m, v, int8(kind), "my-group"), want)
					}
				})
			}
		}
		wantCode(t, "an unknown kind of key", locate(c.Node(1), 6, 9, "k").ErrorCode, kerr.InvalidRequest)
	})
}

func TestFindCoordinatorExplainsAFactorThatIsTooHigh(t *testing.T) {
	sim.Run(t, sim.Layout{Brokers: 1, Settings: []string{"offsets.topic.replication.factor=2"}}, func(t *testing.T, c *sim.Cluster) {
		got := locate(c.Node(1), 6, 0, "g")
		wantCode(t, "with one broker", got.ErrorCode, kerr.CoordinatorNotAvailable)
		equal(t, "the node", got.NodeID, -1)
		equal(t, "the log names the setting", strings.Contains(c.History.String(), "offsets.topic.replication.factor"), true)
		c.AddBroker()
		c.AwaitReady()
		wantCode(t, "with two", locate(c.Node(1), 6, 0, "g").ErrorCode, nil)
	})
}

func TestCoordinatorsTopicCannotGrow(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		locate(c.Node(1), 6, 0, "g")
		grown := sim.Ask[*kmsg.CreatePartitionsResponse](c.Node(1), &kmsg.CreatePartitionsRequest{
			Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "__consumer_offsets", Count: 51}},
		})
		wantCode(t, "growing it", grown.Topics[0].ErrorCode, kerr.InvalidTopicException)
	})
}
