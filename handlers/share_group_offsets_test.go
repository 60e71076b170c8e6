package handlers_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/sim"
)

// describeShareOffset asks a broker about the share group g in partition 0 of the topic t.
func describeShareOffset(m *sim.Machine, version int16) kmsg.DescribeShareGroupOffsetsResponseGroupTopicPartition {
	asked := kmsg.DescribeShareGroupOffsetsRequestGroup{
		GroupID: "g", Topics: []kmsg.DescribeShareGroupOffsetsRequestGroupTopic{{Topic: "t", Partitions: []int32{0}}},
	}
	req := &kmsg.DescribeShareGroupOffsetsRequest{Version: version, Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{asked}}
	return sim.Ask[*kmsg.DescribeShareGroupOffsetsResponse](m, req).Groups[0].Topics[0].Partitions[0]
}

func TestEveryBrokerCountsAShareGroupsLagUpToTheHighWatermark(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		c.CreateTopic("t", []int32{1, 2}, "min.insync.replicas=2")
		c.Node(1).Produce("t", -1, "a", "b", "c")
		var offsets kadm.Offsets
		offsets.AddOffset("t", 0, 1, -1)
		_, err := kadm.NewClient(c.Client()).AlterShareGroupOffsets(t.Context(), "g", offsets)
		must.NoError(t, err)

		must.NoError(t, c.Node(2).Stop())
		c.Node(1).AwaitState("t", 1, 1)
		c.Node(1).Produce("t", 1, "not committed")
		for _, m := range []*sim.Machine{c.Node(1), c.Node(3)} {
			eachVersion(m, kmsg.DescribeShareGroupOffsets, func(v int16) {
				p := describeShareOffset(m, v)
				equal(t, at(v, "the code, start offset and lag"), fmt.Sprint(p.ErrorCode, p.StartOffset, p.Lag), since(v, 1, "0 1 2", "0 1 -1"))
			})
		}
	})
}

func TestAShareGroupsLagFailsWithoutALeader(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		c.CreateTopic("t", []int32{2})
		var offsets kadm.Offsets
		offsets.AddOffset("t", 0, 0, -1)
		_, err := kadm.NewClient(c.Client()).AlterShareGroupOffsets(t.Context(), "g", offsets)
		must.NoError(t, err)
		must.NoError(t, c.Node(2).Stop())
		wantCode(t, "the partition", describeShareOffset(c.Node(1), 1).ErrorCode, kerr.LeaderNotAvailable)
	})
}
