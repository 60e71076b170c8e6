package handlers

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/coordinator/txn"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
	"github.com/kserve-broker/kserve/security/acl"
)

// writeTxnMarkers serves WriteTxnMarkers 1-2, for coordinators and for an operator who aborts a
// transaction by hand. It answers in the order of the request, on which coordinators rely.
//
//	2: the transaction's version, which says whether the marker has an epoch of its own (KIP-1228)
func (b *Broker) writeTxnMarkers(ctx context.Context, c *protocol.Call, req *kmsg.WriteTxnMarkersRequest) protocol.Reply {
	orders := make([]txn.MarkerBatch, len(req.Markers))
	for i, m := range req.Markers {
		orders[i].Marker = replica.Marker{
			Marker: record.Marker{ProducerID: m.ProducerID, ProducerEpoch: m.ProducerEpoch, Commit: m.Committed, CoordinatorEpoch: m.CoordinatorEpoch},
			Bumped: m.TransactionVersion >= txn.BumpingVersion, Decided: txn.Decided(&m),
		}
		for _, t := range m.Topics {
			orders[i].Partitions = txn.AppendTopic(orders[i].Partitions, t.Topic, t.Partitions)
		}
	}
	c.Release() // only now, as a tagged field is a part of the frame
	resp := new(kmsg.WriteTxnMarkersResponse)
	var outcomes [][]error
	if mayWriteMarkers(b.rightsOf(c), req) {
		outcomes = b.Txns.WriteMarkers(ctx, orders)
	} else {
		for _, o := range orders {
			outcomes = append(outcomes, slices.Repeat([]error{kerr.ClusterAuthorizationFailed}, len(o.Partitions)))
		}
	}
	for i, errs := range outcomes {
		result := kmsg.WriteTxnMarkersResponseMarker{ProducerID: orders[i].ProducerID}
		for _, t := range req.Markers[i].Topics {
			topic := kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: t.Topic}
			for j, index := range t.Partitions {
				topic.Partitions = append(topic.Partitions, kmsg.WriteTxnMarkersResponseMarkerTopicPartition{Partition: index, ErrorCode: errcode.Of(errs[j])})
			}
			result.Topics, errs = append(result.Topics, topic), errs[len(t.Partitions):]
		}
		if len(orders[i].Partitions) > 0 {
			resp.Markers = append(resp.Markers, result)
		}
	}
	return protocol.Reply{Body: resp}
}

// mayWriteMarkers lets an operator abort. A commit takes one who could be a coordinator.
func mayWriteMarkers(rights acl.Rights, req *kmsg.WriteTxnMarkersRequest) bool {
	if slices.ContainsFunc(req.Markers, func(m kmsg.WriteTxnMarkersRequestMarker) bool { return m.Committed }) {
		return rights.MayReplicate()
	}
	return rights.SeesCluster(kmsg.ACLOperationClusterAction) || rights.MayCluster(kmsg.ACLOperationAlter)
}
