package handlers_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

type (
	deletion = kmsg.DeleteRecordsRequestTopicPartition
	deleted  = kmsg.DeleteRecordsResponseTopicPartition
)

func deleteRecords(m *sim.Machine, version int16, name string, asked ...deletion) []deleted {
	return sim.Ask[*kmsg.DeleteRecordsResponse](m, &kmsg.DeleteRecordsRequest{
		Version: version, TimeoutMillis: 1000, Topics: []kmsg.DeleteRecordsRequestTopic{{Topic: name, Partitions: asked}},
	}).Topics[0].Partitions
}

func TestDeleteRecordsAtEveryVersion(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		of := replicatedTopic(t, c)
		fill(t, m, of, 0, "a", "b", "c", "d", "e")
		eachVersion(m, kmsg.DeleteRecords, func(v int16) {
			start := int64(v + 1)
			equal(t, at(v, "deleting"), deleteRecords(m, v, "t", deletion{Offset: start}), []deleted{{LowWatermark: start}})
			equal(t, at(v, "below the start"), deleteRecords(m, v, "t", deletion{Offset: 0}), []deleted{{LowWatermark: start}})
			wantCode(t, at(v, "a fetch below it"), fetchOne(m, fetchRequest(12, of, from(0, start-1))).ErrorCode, kerr.OffsetOutOfRange)
		})
		equal(t, "a partition named twice", deleteRecords(m, 2, "t", deletion{Offset: 5}, deletion{Offset: 4}), []deleted{{LowWatermark: 4}})
		equal(t, "up to the high watermark", deleteRecords(m, 2, "t", deletion{Offset: -1}), []deleted{{LowWatermark: 5}})
	})
}

func TestDeleteRecordsThatDeleteNothing(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		fill(t, m, replicatedTopic(t, c), 0, "a")
		c.CreateTopic("followed", []int32{2, 1})
		c.CreateTopic("elsewhere", []int32{2})
		c.CreateTopic("compacted", []int32{1}, "cleanup.policy=compact")
		c.CreateTopic("__consumer_offsets", []int32{1})
		for name, tc := range map[string]struct {
			topic string
			asked deletion
			want  *kerr.Error
		}{
			"past the end":         {"t", deletion{Offset: 2}, kerr.OffsetOutOfRange},
			"a negative offset":    {"t", deletion{Offset: -2}, kerr.OffsetOutOfRange},
			"an unknown partition": {"t", deletion{Partition: 1}, kerr.UnknownTopicOrPartition},
			"an unknown topic":     {"unknown", deletion{}, kerr.UnknownTopicOrPartition},
			"on a follower":        {"followed", deletion{}, kerr.NotLeaderForPartition},
			"without a replica":    {"elsewhere", deletion{}, kerr.NotLeaderForPartition},
			"a compacted topic":    {"compacted", deletion{}, kerr.PolicyViolation},
			"an internal topic":    {"__consumer_offsets", deletion{}, kerr.InvalidTopicException},
		} {
			equal(t, name, deleteRecords(m, 2, tc.topic, tc.asked), []deleted{{Partition: tc.asked.Partition, LowWatermark: -1, ErrorCode: tc.want.Code}})
		}
		equal(t, "records", m.Consume("t"), []string{"a"})
	})
}

func TestDeleteRecordsWaitsOnceForAllPartitions(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		of := topic{"t", createTopics(m, 7, assigned("t", []int32{1, 2}, []int32{1, 2}, []int32{1, 3}))[0].TopicID}
		var asked []deletion
		for p := range int32(3) {
			fill(t, m, of, p, "a")
			asked = append(asked, deletion{Partition: p, Offset: 1})
		}
		c.Cut(1, 2)
		var got []deleted
		equal(t, "the wait", timed(func() { got = deleteRecords(m, 2, "t", asked...) }), time.Second)
		wantCode(t, "the first with a follower cut off", got[0].ErrorCode, kerr.RequestTimedOut)
		wantCode(t, "the second", got[1].ErrorCode, kerr.RequestTimedOut)
		equal(t, "the one whose follower is there", got[2], deleted{Partition: 2, LowWatermark: 1})
	})
}
