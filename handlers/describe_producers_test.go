package handlers_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

func TestDescribeProducers(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		ask := func(m *sim.Machine, name string, partitions ...int32) []kmsg.DescribeProducersResponseTopicPartition {
			return sim.Ask[*kmsg.DescribeProducersResponse](m, &kmsg.DescribeProducersRequest{
				Topics: []kmsg.DescribeProducersRequestTopic{{Topic: name, Partitions: partitions}},
			}).Topics[0].Partitions
		}
		coordinateOn(c, 1)
		c.CreateTopic("t", []int32{1, 2})
		ended, open := newTxnClient(c, newerFlow, "ended"), newTxnClient(c, olderFlow, "open")
		now := time.Now().UnixMilli()
		ended.write("a", "t")
		open.write("b", "t", "t")
		ended.finish(true)
		for _, m := range c.Brokers()[:2] {
			equal(t, fmt.Sprint("broker ", m.ID), ask(m, "t", 0, 0), []kmsg.DescribeProducersResponseTopicPartition{{
				ActiveProducers: []kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
					{ProducerID: ended.id, ProducerEpoch: 1, LastSequence: -1, LastTimestamp: now, CoordinatorEpoch: 0, CurrentTxnStartOffset: -1},
					{ProducerID: open.id, ProducerEpoch: 0, LastSequence: 1, LastTimestamp: now, CoordinatorEpoch: -1, CurrentTxnStartOffset: 1},
				},
			}})
		}
		wantCode(t, "a broker without a replica", ask(c.Node(3), "t", 0)[0].ErrorCode, kerr.NotLeaderForPartition)
		wantCode(t, "an unknown partition", ask(c.Node(1), "t", 1)[0].ErrorCode, kerr.UnknownTopicOrPartition)
		wantCode(t, "an unknown topic", ask(c.Node(1), "unknown", 0)[0].ErrorCode, kerr.UnknownTopicOrPartition)
		wantCode(t, "an impossible name", ask(c.Node(1), "a b", 0)[0].ErrorCode, kerr.InvalidTopicException)
	})
}
