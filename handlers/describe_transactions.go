package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/coordinator/txn"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// describeTransactions serves DescribeTransactions 0. An id that is named twice is answered once,
// so that a small request cannot ask for a reply of any size.
func (b *Broker) describeTransactions(ctx context.Context, c *protocol.Call, req *kmsg.DescribeTransactionsRequest) protocol.Reply {
	c.Release()
	ctx, cancel := context.WithTimeout(ctx, millis(defaultTimeoutMillis))
	defer cancel()
	resp, seen, rights := new(kmsg.DescribeTransactionsResponse), map[string]bool{}, b.rightsOf(c)
	for _, id := range req.TransactionalIDs {
		if seen[id] {
			continue
		}
		seen[id] = true
		st, err := txn.Status{}, authorizeTransaction(rights, kmsg.ACLOperationDescribe, id)
		if err == nil {
			st, err = b.Txns.Describe(ctx, id)
		}
		result := kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id, ErrorCode: errcode.Of(err)}
		if err == nil {
			result.State, result.TimeoutMillis, result.StartTimestamp = st.State.String(), int32(st.Timeout.Milliseconds()), st.Started
			result.ProducerID, result.ProducerEpoch = st.ID, st.Epoch
			for topic, indexes := range txn.ByTopic(st.Partitions) {
				if seesTopic(rights, topic) {
					result.Topics = append(result.Topics, kmsg.DescribeTransactionsResponseTransactionStateTopic{
						Topic: topic, Partitions: indexes,
					})
				}
			}
		}
		resp.TransactionStates = append(resp.TransactionStates, result)
	}
	return protocol.Reply{Body: resp}
}
