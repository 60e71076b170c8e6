package sim

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Try sends one request, at the version that it has, to one broker on a connection of its own.
func Try[R kmsg.Response](m *Machine, req kmsg.Request, timeout time.Duration) (resp R, err error) {
	client := protocol.NewClient(m.cluster.Net.Host(ClientHost), m.Addr(), "sim")
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	if m.cluster.layout.Secured {
		err = logIn(ctx, client, Admin, AdminPassword)
	}
	var answer kmsg.Response
	if err == nil {
		answer, err = client.Do(ctx, req)
	}
	if err != nil {
		return resp, fmt.Errorf("%s to broker %d: %w", kmsg.NameForKey(req.Key()), m.ID, err)
	}
	return answer.(R), nil
}

// Ask is Try for a request that must be answered.
func Ask[R kmsg.Response](m *Machine, req kmsg.Request) R {
	m.T.Helper()
	resp, err := Try[R](m, req, patience)
	must.NoError(m.T, err)
	return resp
}

// AnyBroker returns a broker that can serve.
func (c *Cluster) AnyBroker() *Machine {
	c.T.Helper()
	var found *Machine
	c.Eventually(func() (err error) {
		for _, found = range c.Brokers() {
			if err = found.Ready(); err == nil {
				break
			}
		}
		return err
	})
	return found
}

// CreateTopic creates a topic of one partition on the given brokers, with NAME=VALUE settings.
func (c *Cluster) CreateTopic(name string, replicas []int32, settings ...string) {
	c.T.Helper()
	t := kmsg.CreateTopicsRequestTopic{
		Topic: name, NumPartitions: -1, ReplicationFactor: -1,
		ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: replicas}},
	}
	for _, pair := range settings {
		key, value, _ := strings.Cut(pair, "=")
		t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	resp := Ask[*kmsg.CreateTopicsResponse](c.AnyBroker(),
		&kmsg.CreateTopicsRequest{Version: 7, Topics: []kmsg.CreateTopicsRequestTopic{t}})
	if err := kerr.ErrorForCode(resp.Topics[0].ErrorCode); err != nil {
		c.T.Fatalf("creating %s: %v", name, err)
	}
}

// Describe returns what a broker says of a topic.
func (m *Machine) Describe(topic string) (kmsg.MetadataResponseTopic, error) {
	req := &kmsg.MetadataRequest{Version: 13, Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}
	resp, err := Try[*kmsg.MetadataResponse](m, req, 5*time.Second)
	if err != nil {
		return kmsg.MetadataResponseTopic{}, err
	}
	return resp.Topics[0], kerr.ErrorForCode(resp.Topics[0].ErrorCode)
}

// AwaitState waits until a broker reports the given leader and ISR for a topic's first partition.
// It asks only when the cluster is at rest, so that the answer is not about to be overtaken, and the
// test's next fault does not catch the replies to that very change.
func (m *Machine) AwaitState(topic string, leader ids.Node, isr ...int32) {
	m.T.Helper()
	m.cluster.Eventually(func() error {
		synctest.Wait()
		t, err := m.Describe(topic)
		if err != nil {
			return err
		}
		if p := t.Partitions[0]; p.Leader != int32(leader) || !slices.Equal(slices.Sorted(slices.Values(p.ISR)), isr) {
			return fmt.Errorf("%s has leader %d and ISR %v, want %d and %v", topic, p.Leader, p.ISR, leader, isr)
		}
		return nil
	})
}

// ProduceRequest returns a request that writes one batch to a topic's first partition.
func ProduceRequest(topic string, acks int16, timeout time.Duration, header record.BatchHeader, values ...string) *kmsg.ProduceRequest {
	var records []record.Record
	for i, v := range values {
		records = append(records, record.Record{Offset: record.Offset(i), Timestamp: time.Now().UnixMilli(), Value: []byte(v)})
	}
	batch := must.Value(record.NewCodecs().Build(header, records))
	return &kmsg.ProduceRequest{Version: 12, Acks: acks, TimeoutMillis: int32(timeout.Milliseconds()), Topics: []kmsg.ProduceRequestTopic{
		{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}},
	}}
}

// Send sends a request made by ProduceRequest, and returns the offset given to its batch.
func (m *Machine) Send(req *kmsg.ProduceRequest) (int64, error) {
	resp, err := Try[*kmsg.ProduceResponse](m, req, patience)
	if err != nil {
		return -1, err
	}
	p := resp.Topics[0].Partitions[0]
	return p.BaseOffset, kerr.ErrorForCode(p.ErrorCode)
}

// Produce writes each value as a batch of its own to a topic's first partition.
func (m *Machine) Produce(topic string, acks int16, values ...string) {
	m.T.Helper()
	for _, v := range values {
		if _, err := m.Send(ProduceRequest(topic, acks, time.Minute, record.Plain(record.None), v)); err != nil {
			m.T.Fatalf("producing %q to broker %d: %v", v, m.ID, err)
		}
	}
}

// FetchRequest returns a consumer's request, without a session, for a topic's first partition.
func FetchRequest(topic string, offset int64, wait time.Duration) *kmsg.FetchRequest {
	req, p := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	p.FetchOffset, p.PartitionMaxBytes = offset, 1<<20
	req.Version, req.ReplicaID, req.MinBytes, req.MaxWaitMillis = 12, -1, 1, int32(wait.Milliseconds())
	req.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	return req
}

// Consume returns the values that a broker shows a consumer of a topic's first partition.
func (m *Machine) Consume(topic string) (values []string) {
	m.T.Helper()
	for offset := int64(0); ; {
		p := Ask[*kmsg.FetchResponse](m, FetchRequest(topic, offset, 0)).Topics[0].Partitions[0]
		if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
			m.T.Fatalf("consuming %s from broker %d: %v", topic, m.ID, err)
		}
		if len(p.RecordBatches) == 0 {
			return values
		}
		for rest := p.RecordBatches; len(rest) > 0; {
			var b record.Batch
			b, rest, _ = record.Split(rest)
			values, offset = append(values, Values(b)...), int64(b.NextOffset())
		}
	}
}

// Stored returns the values in a broker's files for a topic's first partition.
func (m *Machine) Stored(topic string) []string {
	m.T.Helper()
	batches, err := m.Batches(topic, 0)
	must.NoError(m.T, err)
	return Values(batches...)
}

// Values returns the values of the records in intact batches.
func Values(batches ...record.Batch) (values []string) {
	codecs := record.NewCodecs()
	for _, b := range batches {
		err := codecs.Each(b, func(r record.Record) bool {
			values = append(values, string(r.Value))
			return true
		})
		if err != nil {
			panic(err)
		}
	}
	return values
}
