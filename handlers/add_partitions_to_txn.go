package handlers

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/coordinator/txn"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// addPartitionsToTxn serves AddPartitionsToTxn 0-5.
//
//	2: PRODUCER_FENCED
//	4: for brokers only: several transactions, each of which may be only verified (KIP-890)
func (b *Broker) addPartitionsToTxn(ctx context.Context, c *protocol.Call, req *kmsg.AddPartitionsToTxnRequest) protocol.Reply {
	c.Release()
	rights := b.rightsOf(c)
	if req.Version >= 4 {
		if !rights.MayReplicate() {
			return protocol.Reply{Body: &kmsg.AddPartitionsToTxnResponse{ErrorCode: kerr.ClusterAuthorizationFailed.Code}}
		}
		return protocol.Reply{Body: b.addForBroker(ctx, req)}
	}
	a := txn.Addition{
		Transaction: replica.Transaction{ID: req.TransactionalID, ProducerID: req.ProducerID, ProducerEpoch: req.ProducerEpoch},
	}
	for _, t := range req.Topics {
		a.Partitions = txn.AppendTopic(a.Partitions, t.Topic, t.Partitions)
	}
	var errs []error
	forbidden := func(p replica.TopicPartition) bool {
		return metadata.IsInternal(p.Topic) || authorizeTopic(rights, kmsg.ACLOperationWrite, p.Topic) != nil
	}
	switch err := authorizeTransaction(rights, kmsg.ACLOperationWrite, req.TransactionalID); {
	case err != nil:
		errs = slices.Repeat([]error{err}, len(a.Partitions))
	case slices.ContainsFunc(a.Partitions, forbidden):
		errs = txn.Refuse(a.Partitions, forbidden, kerr.TopicAuthorizationFailed)
	case b.Txns.RejectAbandonedAdd(ctx, c, a.Transaction) != nil:
		return protocol.Reply{Close: true}
	default:
		errs = b.Txns.Add(ctx, a)
	}
	resp := new(kmsg.AddPartitionsToTxnResponse)
	for _, t := range req.Topics {
		topic := kmsg.AddPartitionsToTxnResponseTopic{Topic: t.Topic}
		for i, index := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.AddPartitionsToTxnResponseTopicPartition{
				Partition: index, ErrorCode: fencingCode(errs[i], req.Version >= 2),
			})
		}
		resp.Topics, errs = append(resp.Topics, topic), errs[len(t.Partitions):]
	}
	return protocol.Reply{Body: resp}
}

// addForBroker answers in the order of the request, on which the asking broker relies.
func (b *Broker) addForBroker(ctx context.Context, req *kmsg.AddPartitionsToTxnRequest) *kmsg.AddPartitionsToTxnResponse {
	additions := make([]txn.Addition, len(req.Transactions))
	for i, asked := range req.Transactions {
		additions[i] = txn.Addition{VerifyOnly: asked.VerifyOnly, Transaction: replica.Transaction{
			ID: asked.TransactionalID, ProducerID: asked.ProducerID, ProducerEpoch: asked.ProducerEpoch, Implicit: !asked.VerifyOnly,
		}}
		for _, t := range asked.Topics {
			additions[i].Partitions = txn.AppendTopic(additions[i].Partitions, t.Topic, t.Partitions)
		}
	}
	resp := new(kmsg.AddPartitionsToTxnResponse)
	for i, errs := range b.Txns.AddEach(ctx, additions) {
		result := kmsg.AddPartitionsToTxnResponseTransaction{TransactionalID: additions[i].ID}
		for _, t := range req.Transactions[i].Topics {
			topic := kmsg.AddPartitionsToTxnResponseTransactionTopic{Topic: t.Topic}
			for j, index := range t.Partitions {
				topic.Partitions = append(topic.Partitions, kmsg.AddPartitionsToTxnResponseTransactionTopicPartition{
					Partition: index, ErrorCode: errcode.Of(errs[j]),
				})
			}
			result.Topics, errs = append(result.Topics, topic), errs[len(t.Partitions):]
		}
		resp.Transactions = append(resp.Transactions, result)
	}
	return resp
}
