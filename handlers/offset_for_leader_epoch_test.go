package handlers_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

func TestOffsetForLeaderEpochAtEveryVersion(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		// Epoch 0 holds two records, epoch 1 none, and epoch 2 one.
		leader, to := c.Node(3), replicatedTopic(t, c)
		fill(t, c.Node(1), to, 0, "a", "b")
		equal(t, "the first stop", c.Node(1).Stop(), nil)
		leader.AwaitState("t", 2, 2, 3)
		equal(t, "the second stop", c.Node(2).Stop(), nil)
		leader.AwaitState("t", 3, 3)
		fill(t, leader, to, 0, "c")
		c.Node(1).Start()
		c.AwaitReady()

		eachVersion(leader, kmsg.OffsetForLeaderEpoch, func(v int16) {
			for name, tc := range map[string]struct {
				broker                           *sim.Machine
				partition, current, asked, epoch int32
				end                              int64
				err                              *kerr.Error
			}{
				"a finished epoch":         {broker: leader, current: 2, asked: 0, epoch: 0, end: 2},
				"an epoch without records": {broker: leader, current: 2, asked: 1, epoch: 0, end: 2},
				"the current epoch":        {broker: leader, current: -1, asked: 2, epoch: 2, end: 3},
				"a future epoch":           {broker: leader, current: 2, asked: 3, epoch: -1, end: -1},
				"no epoch":                 {broker: leader, current: 2, asked: -1, epoch: -1, end: -1},
				"a client that is behind":  {broker: leader, current: 1, epoch: -1, end: -1, err: kerr.FencedLeaderEpoch},
				"a client that is ahead":   {broker: leader, current: 3, epoch: -1, end: -1, err: kerr.UnknownLeaderEpoch},
				"an unknown partition":     {broker: leader, partition: 1, epoch: -1, end: -1, err: kerr.UnknownTopicOrPartition},
				"a follower":               {broker: c.Node(1), current: 2, epoch: -1, end: -1, err: kerr.NotLeaderForPartition},
			} {
				got := sim.Ask[*kmsg.OffsetForLeaderEpochResponse](tc.broker, &kmsg.OffsetForLeaderEpochRequest{
					Version: v, ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{
						Topic: "t", Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{
							{Partition: tc.partition, CurrentLeaderEpoch: tc.current, LeaderEpoch: tc.asked},
						},
					}},
				}).Topics[0].Partitions[0]
				wantCode(t, at(v, name), got.ErrorCode, tc.err)
				equal(t, at(v, name+": the epoch"), got.LeaderEpoch, tc.epoch)
				equal(t, at(v, name+": its end"), got.EndOffset, tc.end)
			}
		})
	})
}
