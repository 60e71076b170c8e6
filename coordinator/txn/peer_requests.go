package txn

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/protocol"
)

// This file encodes the two kinds of request that a peerSender carries. The error codes are matched to partitions by
// position, because kserve's handlers answer in the order of the request.

func (a Addition) contents() (string, []replica.TopicPartition) { return a.ID, a.Partitions }

// exchangeAdditions sends AddPartitionsToTxn from a partition's leader to a coordinator.
func exchangeAdditions(ctx context.Context, client *protocol.Client, additions []Addition) (codes []int16, err error) {
	req := &kmsg.AddPartitionsToTxnRequest{Version: 5}
	for _, a := range additions {
		txn := kmsg.AddPartitionsToTxnRequestTransaction{
			TransactionalID: a.ID, ProducerID: a.ProducerID, ProducerEpoch: a.ProducerEpoch, VerifyOnly: a.VerifyOnly,
		}
		for topic, indexes := range ByTopic(a.Partitions) {
			txn.Topics = append(txn.Topics, kmsg.AddPartitionsToTxnRequestTransactionTopic{Topic: topic, Partitions: indexes})
		}
		req.Transactions = append(req.Transactions, txn)
	}
	resp, err := client.Do(ctx, req)
	if err != nil {
		return nil, err
	}
	for _, txn := range resp.(*kmsg.AddPartitionsToTxnResponse).Transactions {
		for _, t := range txn.Topics {
			for _, p := range t.Partitions {
				codes = append(codes, p.ErrorCode)
			}
		}
	}
	return codes, nil
}

func (b MarkerBatch) contents() (string, []replica.TopicPartition) { return "", b.Partitions }

// exchangeMarkers sends WriteTxnMarkers from a coordinator to a partition's leader.
func exchangeMarkers(ctx context.Context, client *protocol.Client, batches []MarkerBatch) (codes []int16, err error) {
	req := &kmsg.WriteTxnMarkersRequest{Version: 2}
	for _, b := range batches {
		marker := kmsg.WriteTxnMarkersRequestMarker{
			ProducerID: b.ProducerID, ProducerEpoch: b.ProducerEpoch, Committed: b.Commit, CoordinatorEpoch: b.CoordinatorEpoch,
		}
		setDecided(&marker, b.Decided)
		if b.Bumped {
			marker.TransactionVersion = BumpingVersion
		}
		for topic, indexes := range ByTopic(b.Partitions) {
			marker.Topics = append(marker.Topics, kmsg.WriteTxnMarkersRequestMarkerTopic{Topic: topic, Partitions: indexes})
		}
		req.Markers = append(req.Markers, marker)
	}
	resp, err := client.Do(ctx, req)
	if err != nil {
		return nil, err
	}
	for _, marker := range resp.(*kmsg.WriteTxnMarkersResponse).Markers {
		for _, t := range marker.Topics {
			for _, p := range t.Partitions {
				codes = append(codes, p.ErrorCode)
			}
		}
	}
	return codes, nil
}
