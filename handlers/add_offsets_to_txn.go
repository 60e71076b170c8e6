package handlers

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/coordinator/txn"
	"github.com/kserve-broker/kserve/protocol"
)

// addOffsetsToTxn serves AddOffsetsToTxn 0-4. It adds the group's partition of __consumer_offsets
// to the transaction.
//
//	2: PRODUCER_FENCED
func (b *Broker) addOffsetsToTxn(ctx context.Context, c *protocol.Call, req *kmsg.AddOffsetsToTxnRequest) protocol.Reply {
	c.Release()
	err := authorizeTxnOffsets(b.rightsOf(c), req.TransactionalID, req.Group)
	transaction := replica.Transaction{ID: req.TransactionalID, ProducerID: req.ProducerID, ProducerEpoch: req.ProducerEpoch}
	if err == nil && b.Txns.RejectAbandonedAdd(ctx, c, transaction) != nil {
		return protocol.Reply{Close: true}
	}
	if err == nil {
		err = b.Groups.CreateTopic(ctx) // The topic may not exist yet: the producer looks for the group's coordinator later.
	}
	if err == nil {
		err = b.Txns.Add(ctx, txn.Addition{
			Transaction: transaction,
			Partitions:  []replica.TopicPartition{{Topic: metadata.OffsetsTopic, Index: int32(b.Groups.ShardOf(req.Group))}},
		})[0]
	}
	if errors.Is(err, kerr.UnknownTopicOrPartition) { // This broker has not learned of the new topic yet.
		err = kerr.CoordinatorNotAvailable
	}
	return protocol.Reply{Body: &kmsg.AddOffsetsToTxnResponse{ErrorCode: fencingCode(err, req.Version >= 2)}}
}
