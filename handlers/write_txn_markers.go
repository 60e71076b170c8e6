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
	batches := make([]txn.MarkerBatch, len(req.Markers))
	for i, m := range req.Markers {
		batches[i].Marker = replica.Marker{
			Marker: record.Marker{
				ProducerID: m.ProducerID, ProducerEpoch: m.ProducerEpoch, Commit: m.Committed,
				CoordinatorEpoch: m.CoordinatorEpoch,
			},
			Bumped: m.TransactionVersion >= txn.BumpingVersion, Decided: txn.Decided(&m),
		}
		for _, t := range m.Topics {
			batches[i].Partitions = txn.AppendTopic(batches[i].Partitions, t.Topic, t.Partitions)
		}
	}
	c.Release() // This must come after the loop, which reads a tagged field from the frame.
	resp := new(kmsg.WriteTxnMarkersResponse)
	var outcomes [][]error
	if mayWriteMarkers(b.rightsOf(c), req) {
		outcomes = b.Txns.WriteMarkers(ctx, batches)
	} else {
		for _, batch := range batches {
			outcomes = append(outcomes, slices.Repeat([]error{kerr.ClusterAuthorizationFailed}, len(batch.Partitions)))
		}
	}
	for i, errs := range outcomes {
		result := kmsg.WriteTxnMarkersResponseMarker{ProducerID: batches[i].ProducerID}
		for _, t := range req.Markers[i].Topics {
			topic := kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: t.Topic}
			for j, index := range t.Partitions {
				topic.Partitions = append(topic.Partitions, kmsg.WriteTxnMarkersResponseMarkerTopicPartition{
					Partition: index, ErrorCode: errcode.Of(errs[j]),
				})
			}
			result.Topics, errs = append(result.Topics, topic), errs[len(t.Partitions):]
		}
		if len(batches[i].Partitions) > 0 {
			resp.Markers = append(resp.Markers, result)
		}
	}
	return protocol.Reply{Body: resp}
}

// mayWriteMarkers authorizes the request. An operator may write abort markers, but commit markers need a broker's rights.
func mayWriteMarkers(rights acl.Rights, req *kmsg.WriteTxnMarkersRequest) bool {
	if slices.ContainsFunc(req.Markers, func(m kmsg.WriteTxnMarkersRequestMarker) bool { return m.Committed }) {
		return rights.MayReplicate()
	}
	return rights.SeesCluster(kmsg.ACLOperationClusterAction) || rights.MayCluster(kmsg.ACLOperationAlter)
}
