package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/coordinator/txn"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

// writeTxnMarkers serves WriteTxnMarkers 1-2, for coordinators and for an operator who aborts a
// transaction by hand. It answers in the order of the request, on which coordinators rely.
//
//	2: the transaction's version, which says whether the marker has an epoch of its own (KIP-1228)
func (b *Broker) writeTxnMarkers(ctx context.Context, c *protocol.Call, req *kmsg.WriteTxnMarkersRequest) protocol.Reply {
	c.Release()
	orders := make([]txn.Order, len(req.Markers))
	for i, m := range req.Markers {
		orders[i].Marker = replica.Marker{
			Marker: record.Marker{ProducerID: m.ProducerID, ProducerEpoch: m.ProducerEpoch, Commit: m.Committed, CoordinatorEpoch: m.CoordinatorEpoch},
			Bumped: m.TransactionVersion >= txn.BumpingVersion,
		}
		for _, t := range m.Topics {
			orders[i].Partitions = txn.AppendTopic(orders[i].Partitions, t.Topic, t.Partitions)
		}
	}
	resp := new(kmsg.WriteTxnMarkersResponse)
	for i, errs := range b.Txns.WriteMarkers(ctx, orders) {
		result := kmsg.WriteTxnMarkersResponseMarker{ProducerID: orders[i].ProducerID}
		for _, t := range req.Markers[i].Topics {
			topic := kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: t.Topic}
			for j, index := range t.Partitions {
				topic.Partitions = append(topic.Partitions, kmsg.WriteTxnMarkersResponseMarkerTopicPartition{Partition: index, ErrorCode: errcode.Of(errs[j])})
			}
			result.Topics, errs = append(result.Topics, topic), errs[len(t.Partitions):]
		}
		resp.Markers = append(resp.Markers, result)
	}
	return protocol.Reply{Body: resp}
}
