package handlers_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	txnTimeout = time.Minute
	// txnParkTime is how long an addition waits for the markers of the transaction before it.
	txnParkTime = 500 * time.Millisecond
)

// txnFlow is one of the two ways to run a transaction, by the versions that a client sends in it.
type txnFlow struct {
	produce, end int16
}

var olderFlow, newerFlow = txnFlow{produce: 11, end: 4}, txnFlow{produce: 13, end: 5}

// inBothFlows runs a test on a new cluster for each flow.
func inBothFlows(t *testing.T, layout sim.Layout, test func(*testing.T, *sim.Cluster, txnFlow)) {
	for name, flow := range map[string]txnFlow{"older flow": olderFlow, "newer flow": newerFlow} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, layout, func(t *testing.T, c *sim.Cluster) { test(t, c, flow) })
		})
	}
}

// txnSettle lets everything happen that waits for no timeout.
func txnSettle() { time.Sleep(50 * time.Millisecond) }

// coordinateOn has the first of the given brokers coordinate every transaction, and the others
// stand by.
func coordinateOn(c *sim.Cluster, replicas ...int32) {
	c.CreateTopic(metadata.TransactionsTopic, replicas, "cleanup.policy=compact")
}

// txnClient is a transactional producer that sends only what it is told to. A copy is a producer
// that has missed whatever the original does next.
type txnClient struct {
	c     *sim.Cluster
	flow  txnFlow
	name  string
	id    int64
	epoch int16
	// sequences are the next for each topic's first partition, by epoch.
	sequences map[string]int32
}

func newTxnClient(c *sim.Cluster, flow txnFlow, name string) *txnClient {
	c.T.Helper()
	p := &txnClient{c: c, flow: flow, name: name, id: -1, epoch: -1, sequences: map[string]int32{}}
	p.awaitInit()
	return p
}

func (p *txnClient) awaitInit() {
	p.c.T.Helper()
	p.c.Eventually(func() error { return kerr.ErrorForCode(p.init(5)) })
}

func (p *txnClient) coordinator() (m *sim.Machine) {
	p.c.T.Helper()
	p.c.Eventually(func() error {
		found := locate(p.c.AnyBroker(), 6, 1, p.name)
		if found.ErrorCode == 0 {
			m = p.c.Node(ids.Node(found.NodeID))
		}
		return kerr.ErrorForCode(found.ErrorCode)
	})
	return m
}

func (p *txnClient) init(version int16) int16 {
	resp := sim.Ask[*kmsg.InitProducerIDResponse](p.coordinator(), &kmsg.InitProducerIDRequest{
		Version: version, TransactionalID: &p.name, TransactionTimeoutMillis: int32(txnTimeout.Milliseconds()), ProducerID: p.id, ProducerEpoch: p.epoch,
	})
	if resp.ErrorCode == 0 {
		p.id, p.epoch = resp.ProducerID, resp.ProducerEpoch
	}
	return resp.ErrorCode
}

// add sends AddPartitionsToTxn, as a client does up to version 3 and as a broker does above.
func (p *txnClient) add(version int16, verifyOnly bool, name string, partitions ...int32) (errs []*kerr.Error) {
	resp := sim.Ask[*kmsg.AddPartitionsToTxnResponse](p.coordinator(), &kmsg.AddPartitionsToTxnRequest{
		Version: version, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: name, Partitions: partitions}},
		Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{{
			TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, VerifyOnly: verifyOnly,
			Topics: []kmsg.AddPartitionsToTxnRequestTransactionTopic{{Topic: name, Partitions: partitions}},
		}},
	})
	for i := range partitions {
		if version >= 4 {
			errs = append(errs, kerr.TypedErrorForCode(resp.Transactions[0].Topics[0].Partitions[i].ErrorCode))
		} else {
			errs = append(errs, kerr.TypedErrorForCode(resp.Topics[0].Partitions[i].ErrorCode))
		}
	}
	return errs
}

// send produces a value to a topic's first partition, and does nothing else.
func (p *txnClient) send(version int16, name, value string) int16 {
	described, key := describe(p.c.T, p.c.AnyBroker(), name), fmt.Sprint(name, p.id, p.epoch)
	header := record.BatchHeader{Transactional: true, ProducerID: p.id, ProducerEpoch: p.epoch, BaseSequence: p.sequences[key]}
	req := produceRequest(version, -1, topic{name, described.TopicID}, 0, batch(header, value))
	req.TransactionID = &p.name
	code := produce(p.c.Node(ids.Node(described.Partitions[0].Leader)), req).ErrorCode
	if code == 0 {
		p.sequences[key]++
	}
	return code
}

// write puts a value into the transaction, in the first partition of each topic.
func (p *txnClient) write(value string, topics ...string) {
	p.c.T.Helper()
	for _, name := range topics {
		if p.flow == olderFlow {
			equal(p.c.T, "adding "+name, p.add(3, false, name, 0), []*kerr.Error{nil})
		}
		wantCode(p.c.T, "writing "+value+" to "+name, p.send(p.flow.produce, name, value), nil)
	}
}

func (p *txnClient) endRequest(version int16, commit bool) *kmsg.EndTxnRequest {
	return &kmsg.EndTxnRequest{Version: version, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Commit: commit}
}

func (p *txnClient) end(version int16, commit bool) int16 {
	resp := sim.Ask[*kmsg.EndTxnResponse](p.coordinator(), p.endRequest(version, commit))
	if resp.ErrorCode == 0 && version >= 5 {
		p.id, p.epoch = resp.ProducerID, resp.ProducerEpoch
	}
	txnSettle()
	return resp.ErrorCode
}

func (p *txnClient) finish(commit bool) {
	p.c.T.Helper()
	wantCode(p.c.T, "ending the transaction", p.end(p.flow.end, commit), nil)
}

func (p *txnClient) status() kmsg.DescribeTransactionsResponseTransactionState {
	return describeTxns(p.coordinator(), p.name)[0]
}

func (p *txnClient) awaitState(want string) {
	p.c.T.Helper()
	p.c.Eventually(func() error {
		if got := p.status(); got.State != want {
			return fmt.Errorf("the transaction is %q (error %d), want %s", got.State, got.ErrorCode, want)
		}
		return nil
	})
}

// txnLog writes out what a broker stores of a topic's first partition, such as "a b commit".
func txnLog(t *testing.T, m *sim.Machine, name string) string {
	t.Helper()
	batches, err := m.Batches(name, 0)
	if err != nil {
		t.Fatal(err)
	}
	var words []string
	for _, b := range batches {
		if marker, ok := b.Marker(); ok {
			words = append(words, map[bool]string{true: "commit", false: "abort"}[marker.Commit])
		} else {
			words = append(words, sim.Values(b)...)
		}
	}
	return strings.Join(words, " ")
}

// stableEnd returns where a topic's first partition ends for a read_committed consumer.
func stableEnd(m *sim.Machine, version int16, name string) int64 {
	return sim.Ask[*kmsg.ListOffsetsResponse](m, &kmsg.ListOffsetsRequest{
		Version: version, ReplicaID: -1, IsolationLevel: 1,
		Topics: []kmsg.ListOffsetsRequestTopic{{Topic: name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{timeIn(0, latest)}}},
	}).Topics[0].Partitions[0].Offset
}

// readCommitted returns the values that franz-go shows of a topic under read_committed.
func readCommitted(c *sim.Cluster, name string) string {
	client := c.Client(kgo.ConsumeTopics(name), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	var values []string
	for ctx.Err() == nil {
		client.PollFetches(ctx).EachRecord(func(r *kgo.Record) { values = append(values, string(r.Value)) })
	}
	return strings.Join(values, " ")
}
