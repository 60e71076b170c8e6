package txn

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol"
)

// This file encodes the two kinds of request that go to other brokers. The error codes are matched to partitions by
// position, because kserve's handlers answer in the order of the request.

// peerRequest is what one transaction asks of another broker: an [Addition] or a [MarkerBatch].
type peerRequest interface {
	coordinator.PeerRequest
	// partitions returns the partitions, each of which gets an outcome.
	partitions() []replica.TopicPartition
}

// send returns an outcome for each of a request's partitions. If the broker does not answer, each outcome is
// COORDINATOR_NOT_AVAILABLE.
func send[R peerRequest](ctx context.Context, sender *coordinator.Sender[R, []error], to *metadata.Broker, request R) []error {
	outcomes, answered := sender.Send(ctx, to, request)
	if !answered {
		return forAll(request.partitions(), kerr.CoordinatorNotAvailable)
	}
	return outcomes
}

// outcomesOf divides the error codes of a response among the requests of its batch.
func outcomesOf[R peerRequest](requests []R, codes []int16) (all [][]error) {
	for _, request := range requests {
		outcomes := make([]error, len(request.partitions()))
		if len(codes) < len(outcomes) {
			break
		}
		for i := range outcomes {
			outcomes[i] = kerr.ErrorForCode(codes[i])
		}
		all, codes = append(all, outcomes), codes[len(outcomes):]
	}
	return all
}

func sizeOf(partitions []replica.TopicPartition) (bytes int) {
	for _, p := range partitions {
		bytes += len(p.Topic) + 8
	}
	return bytes
}

// Size implements [coordinator.PeerRequest].
func (a Addition) Size() int { return len(a.ID) + sizeOf(a.Partitions) }

// BatchKey implements [coordinator.PeerRequest]. Any additions may share a batch.
func (Addition) BatchKey() string { return "" }

func (a Addition) partitions() []replica.TopicPartition { return a.Partitions }

// exchangeAdditions sends AddPartitionsToTxn from a partition's leader to a coordinator.
func exchangeAdditions(ctx context.Context, client *protocol.Client, additions []Addition) ([][]error, error) {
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
	var codes []int16
	for _, txn := range resp.(*kmsg.AddPartitionsToTxnResponse).Transactions {
		for _, t := range txn.Topics {
			for _, p := range t.Partitions {
				codes = append(codes, p.ErrorCode)
			}
		}
	}
	return outcomesOf(additions, codes), nil
}

// Size implements [coordinator.PeerRequest].
func (b MarkerBatch) Size() int { return sizeOf(b.Partitions) }

// BatchKey implements [coordinator.PeerRequest]. Any markers may share a batch.
func (MarkerBatch) BatchKey() string { return "" }

func (b MarkerBatch) partitions() []replica.TopicPartition { return b.Partitions }

// exchangeMarkers sends WriteTxnMarkers from a coordinator to a partition's leader.
func exchangeMarkers(ctx context.Context, client *protocol.Client, batches []MarkerBatch) ([][]error, error) {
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
	var codes []int16
	for _, marker := range resp.(*kmsg.WriteTxnMarkersResponse).Markers {
		for _, t := range marker.Topics {
			for _, p := range t.Partitions {
				codes = append(codes, p.ErrorCode)
			}
		}
	}
	return outcomesOf(batches, codes), nil
}
