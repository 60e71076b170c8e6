package handlers_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

func describeTxns(m *sim.Machine, ids ...string) []kmsg.DescribeTransactionsResponseTransactionState {
	return sim.Ask[*kmsg.DescribeTransactionsResponse](m, &kmsg.DescribeTransactionsRequest{TransactionalIDs: ids}).TransactionStates
}

func TestDescribeTransactions(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		coordinateOn(c, 1)
		c.CreateTopic("t", []int32{2})
		c.CreateTopic("u", []int32{3})
		p := newTxnClient(c, newerFlow, "p")
		want := kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: "p", State: "Empty", TimeoutMillis: 60_000, StartTimestamp: -1, ProducerID: p.id}
		equal(t, "a new id, and odd ones", describeTxns(c.Node(1), "p", "unknown", "", "p"), []kmsg.DescribeTransactionsResponseTransactionState{
			want, {TransactionalID: "unknown", ErrorCode: kerr.TransactionalIDNotFound.Code}, {ErrorCode: kerr.InvalidRequest.Code},
		})
		wantCode(t, "another broker", describeTxns(c.Node(2), "p")[0].ErrorCode, kerr.NotCoordinator)

		want.State, want.StartTimestamp = "Ongoing", time.Now().UnixMilli()
		want.Topics = []kmsg.DescribeTransactionsResponseTransactionStateTopic{{Topic: "t", Partitions: []int32{0}}, {Topic: "u", Partitions: []int32{0}}}
		p.write("a", "u", "t")
		equal(t, "an open transaction", p.status(), want)
		p.finish(false)
		want.State, want.ProducerEpoch, want.Topics = "CompleteAbort", 1, nil
		equal(t, "an aborted one", p.status(), want)
	})
}
