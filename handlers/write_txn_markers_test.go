package handlers_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/sim"
)

// mark sends a marker for one partition, with the producer's id and epoch.
func (p *txnClient) mark(m *sim.Machine, version int16, marker kmsg.WriteTxnMarkersRequestMarker, name string, partition int32) int16 {
	marker.ProducerID, marker.ProducerEpoch = p.id, p.epoch
	marker.Topics = []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: name, Partitions: []int32{partition}}}
	return sim.Ask[*kmsg.WriteTxnMarkersResponse](m, &kmsg.WriteTxnMarkersRequest{
		Version: version, Markers: []kmsg.WriteTxnMarkersRequestMarker{marker},
	}).Markers[0].Topics[0].Partitions[0].ErrorCode
}

func TestWriteTxnMarkersAtEveryVersion(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		c.CreateTopic(metadata.OffsetsTopic, []int32{1, 2}, "cleanup.policy=compact")
		eachVersion(m, kmsg.WriteTxnMarkers, func(v int16) {
			name, abort := fmt.Sprint("t", v), kmsg.WriteTxnMarkersRequestMarker{CoordinatorEpoch: 5}
			c.CreateTopic(name, []int32{1, 2})
			p := newTxnClient(c, newerFlow, name)
			older := *p
			p.finish(false)
			p.write("a", name)

			wantCode(t, at(v, "an unknown partition"), p.mark(m, v, abort, name, 1), kerr.UnknownTopicOrPartition)
			wantCode(t, at(v, "a follower"), p.mark(c.Node(2), v, abort, name, 0), kerr.NotLeaderForPartition)
			wantCode(t, at(v, "a follower of offsets"), p.mark(c.Node(2), v, abort, metadata.OffsetsTopic, 0), kerr.NotLeaderForPartition)
			wantCode(t, at(v, "an older epoch"), older.mark(m, v, abort, name, 0), kerr.InvalidProducerEpoch)
			older.id = -1
			wantCode(t, at(v, "no producer"), older.mark(m, v, abort, name, 0), kerr.InvalidRequest)
			if v >= 2 {
				wantCode(t, "the marker of the transaction before", p.mark(m, v, kmsg.WriteTxnMarkersRequestMarker{TransactionVersion: 2}, name, 0), kerr.InvalidProducerEpoch)
			}
			equal(t, at(v, "the last stable offset before"), stableEnd(m, 11, name), 0)

			for _, name := range []string{name, metadata.OffsetsTopic} {
				wantCode(t, at(v, "an operator's abort in "+name), p.mark(m, v, abort, name, 0), nil)
				wantCode(t, at(v, "an older coordinator in "+name), p.mark(m, v, kmsg.WriteTxnMarkersRequestMarker{CoordinatorEpoch: 4}, name, 0), kerr.TransactionCoordinatorFenced)
			}
			equal(t, at(v, "the follower's log"), txnLog(t, c.Node(2), name), "a abort")
			equal(t, at(v, "the last stable offset after"), stableEnd(m, 11, name), 2)
		})
	})
}

func TestMarkersAreAllAppendedAndThenWaitForTheReplicas(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		marker := kmsg.WriteTxnMarkersRequestMarker{Committed: true}
		for _, name := range []string{metadata.OffsetsTopic, "t", "u"} {
			c.CreateTopic(name, []int32{1, 2})
			marker.Topics = append(marker.Topics, kmsg.WriteTxnMarkersRequestMarkerTopic{Topic: name, Partitions: []int32{0}})
		}
		c.Cut(1, 2)
		time.AfterFunc(time.Second, func() {
			for _, topic := range marker.Topics {
				equal(t, "the leader's "+topic.Topic, txnLog(t, c.Node(1), topic.Topic), "commit")
			}
			c.Heal()
		})
		equal(t, "the wait", timed(func() {
			resp := sim.Ask[*kmsg.WriteTxnMarkersResponse](c.Node(1), &kmsg.WriteTxnMarkersRequest{Version: 2, Markers: []kmsg.WriteTxnMarkersRequestMarker{marker}})
			for _, topic := range resp.Markers[0].Topics {
				wantCode(t, topic.Topic, topic.Partitions[0].ErrorCode, nil)
			}
		}), time.Second)
	})
}
