package handlers_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol/record"
)

const latest, earliest, greatestTime = -1, -2, -3

// listed is one partition's answer to ListOffsets.
type listed struct {
	offset, time int64
	epoch        int32
	err          *kerr.Error
}

func unlisted(err *kerr.Error) listed { return listed{-1, -1, -1, err} }

func listOffsets(m *sim.Machine, version int16, name string, asked ...kmsg.ListOffsetsRequestTopicPartition) listed {
	p := sim.Ask[*kmsg.ListOffsetsResponse](m, &kmsg.ListOffsetsRequest{
		Version: version, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{{Topic: name, Partitions: asked}},
	}).Topics[0].Partitions[0]
	return listed{p.Offset, p.Timestamp, p.LeaderEpoch, kerr.TypedErrorForCode(p.ErrorCode)}
}

func timeIn(partition int32, timestamp int64) kmsg.ListOffsetsRequestTopicPartition {
	return kmsg.ListOffsetsRequestTopicPartition{Partition: partition, Timestamp: timestamp, CurrentLeaderEpoch: -1}
}

func TestListOffsetsAtEveryVersion(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		to := newTopic(t, m, "t", 2)
		produce(m, produceRequest(13, 1, to, 0, batchAt(record.None, 10, 30, 20)))
		produce(m, produceRequest(13, 1, to, 0, batchAt(record.LZ4, 25, 50, 50, 40)))
		eachVersion(m, kmsg.ListOffsets, func(v int16) {
			found := func(offset, timestamp int64) listed { return listed{offset, timestamp, since[int32](v, 4, 0, -1), nil} }
			none, tooOld := unlisted(nil), unlisted(kerr.UnsupportedVersion)
			for name, tc := range map[string]struct {
				asked kmsg.ListOffsetsRequestTopicPartition
				want  listed
			}{
				"earliest":                   {timeIn(0, earliest), found(0, -1)},
				"latest":                     {timeIn(0, latest), found(7, -1)},
				"before every record":        {timeIn(0, 0), found(0, 10)},
				"the first, not the nearest": {timeIn(0, 20), found(1, 30)},
				"exactly a record's time":    {timeIn(0, 30), found(1, 30)},
				"inside a compressed batch":  {timeIn(0, 31), found(4, 50)},
				"after every record":         {timeIn(0, 51), none},
				"the greatest time":          {timeIn(0, greatestTime), since(v, 7, found(4, 50), tooOld)},
				"earliest local":             {timeIn(0, -4), since(v, 8, found(0, -1), tooOld)},
				"latest tiered":              {timeIn(0, -5), since(v, 9, none, tooOld)},
				"earliest pending upload":    {timeIn(0, -6), since(v, 11, none, tooOld)},
				"a meaningless time":         {timeIn(0, -7), tooOld},
				"empty, earliest":            {timeIn(1, earliest), found(0, -1)},
				"empty, latest":              {timeIn(1, latest), found(0, -1)},
				"empty, by time":             {timeIn(1, 0), none},
				"empty, the greatest time":   {timeIn(1, greatestTime), since(v, 7, none, tooOld)},
				"an unknown partition":       {timeIn(2, latest), unlisted(kerr.UnknownTopicOrPartition)},
			} {
				equal(t, at(v, name), listOffsets(m, v, "t", tc.asked), tc.want)
			}
			equal(t, at(v, "an unknown topic"), listOffsets(m, v, "unknown", timeIn(0, latest)), unlisted(kerr.UnknownTopicOrPartition))
			equal(t, at(v, "a partition twice"), listOffsets(m, v, "t", timeIn(0, latest), timeIn(0, earliest)), unlisted(kerr.InvalidRequest))
		})
	})
}

func TestListOffsetsNeverPassesTheHighWatermark(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		old, next, to := c.Node(1), c.Node(2), replicatedTopic(t, c)
		produce(old, produceRequest(13, -1, to, 0, batchAt(record.None, 10)))
		c.Cut(1, 3)
		c.Cut(2, 3)
		produce(old, produceRequest(13, 1, to, 0, batchAt(record.None, 20)))
		time.Sleep(time.Second) // broker 2 copies it
		equal(t, "latest", listOffsets(old, 11, "t", timeIn(0, latest)), listed{1, -1, 0, nil})
		equal(t, "an uncommitted time", listOffsets(old, 11, "t", timeIn(0, 20)), unlisted(nil))
		equal(t, "an uncommitted greatest time", listOffsets(old, 11, "t", timeIn(0, greatestTime)), unlisted(nil))
		equal(t, "from a follower", listOffsets(next, 11, "t", timeIn(0, latest)), unlisted(kerr.NotLeaderForPartition))

		old.Kill()
		next.AwaitState("t", 2, 2, 3)
		eachVersion(next, kmsg.ListOffsets, func(v int16) {
			unsure := unlisted(since(v, 5, kerr.OffsetNotAvailable, kerr.LeaderNotAvailable))
			equal(t, at(v, "latest from a new leader"), listOffsets(next, v, "t", timeIn(0, latest)), unsure)
			equal(t, at(v, "a time from a new leader"), listOffsets(next, v, "t", timeIn(0, 20)), unsure)
			equal(t, at(v, "earliest from a new leader"), listOffsets(next, v, "t", timeIn(0, earliest)).offset, 0)
		})

		c.Heal()
		fill(t, next, to, 0, "a")
		for epoch, want := range []listed{unlisted(kerr.FencedLeaderEpoch), {3, -1, 1, nil}, unlisted(kerr.UnknownLeaderEpoch)} {
			asked := kmsg.ListOffsetsRequestTopicPartition{Timestamp: latest, CurrentLeaderEpoch: int32(epoch)}
			equal(t, fmt.Sprint("latest in epoch ", epoch), listOffsets(next, 11, "t", asked), want)
		}
	})
}
