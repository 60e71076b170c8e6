package txn

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/protocol"
)

// These are the requests between brokers. Their handlers answer in the order of the request.

func (a Addition) contents() (string, []replica.TopicPartition) { return a.ID, a.Partitions }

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

func (o MarkerBatch) contents() (string, []replica.TopicPartition) { return "", o.Partitions }

func exchangeOrders(ctx context.Context, client *protocol.Client, orders []MarkerBatch) (codes []int16, err error) {
	req := &kmsg.WriteTxnMarkersRequest{Version: 2}
	for _, o := range orders {
		marker := kmsg.WriteTxnMarkersRequestMarker{
			ProducerID: o.ProducerID, ProducerEpoch: o.ProducerEpoch, Committed: o.Commit, CoordinatorEpoch: o.CoordinatorEpoch,
		}
		setDecided(&marker, o.Decided)
		if o.Bumped {
			marker.TransactionVersion = BumpingVersion
		}
		for topic, indexes := range ByTopic(o.Partitions) {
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
