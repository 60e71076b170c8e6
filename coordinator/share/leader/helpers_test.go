package leader_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator/share/inflight"
	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/record"
)

const accept, release, reject, renew = inflight.Accept, inflight.Release, inflight.Reject, inflight.Renew

// layoutOf returns a cluster in which any broker can fail, and whose internal topics have one partition.
func layoutOf(brokers int, settings ...string) sim.Layout {
	settings = append(settings,
		"auto.leader.rebalance.enable=false", "offsets.topic.num.partitions=1", "share.coordinator.state.topic.num.partitions=1")
	return sim.Layout{Brokers: brokers, Controllers: min(brokers-1, 1), Settings: settings}
}

// queue is the topic t, and the share group g that reads it.
type queue struct {
	*sim.Cluster
	client *kgo.Client
	topic  metadata.UUID
}

// newQueue creates the topic with one partition, and has the group start at offset 0.
func newQueue(c *sim.Cluster, replicas []int32, settings ...string) *queue {
	c.CreateTopic("t", replicas, settings...)
	q := &queue{Cluster: c, client: c.Client(), topic: c.Metadata().TopicNamed("t").ID}
	q.startAt(0, 0)
	return q
}

// ask sends a request that must succeed, if not at once.
func (q *queue) ask(req kmsg.Request) {
	q.T.Helper()
	q.Eventually(func() error {
		resp, err := q.client.Request(q.T.Context(), req)
		if err != nil {
			return err
		}
		for failure := range protocol.Errors(resp) {
			return fmt.Errorf("%+v", failure)
		}
		return nil
	})
}

func (q *queue) startAt(partition int32, offset int64) {
	q.T.Helper()
	q.ask(&kmsg.AlterShareGroupOffsetsRequest{GroupID: "g", Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{{
		Topic: "t", Partitions: []kmsg.AlterShareGroupOffsetsRequestTopicPartition{{Partition: partition, StartOffset: offset}},
	}}})
}

// configure gives the group NAME=VALUE settings.
func (q *queue) configure(settings ...string) {
	q.T.Helper()
	group := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: "g"}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		group.Configs = append(group.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Value: &value})
	}
	q.ask(&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{group}})
}

// coordinateOn moves the group's state to the given brokers, of which the first leads.
func (q *queue) coordinateOn(replicas ...int32) {
	q.T.Helper()
	var move kadm.AlterPartitionAssignmentsReq
	move.Assign(metadata.ShareStateTopic, 0, replicas)
	admin := kadm.NewClient(q.client)
	if _, err := admin.AlterPartitionAssignments(q.T.Context(), move); err != nil {
		q.T.Fatal(err)
	}
	q.Eventually(func() error {
		_, _ = admin.ElectLeaders(q.T.Context(), kadm.ElectPreferredReplica, kadm.TopicsSet{metadata.ShareStateTopic: {0: {}}})
		p := q.Metadata().TopicNamed(metadata.ShareStateTopic).Partition(0)
		if p.Leader != ids.Node(replicas[0]) || len(p.Replicas) != len(replicas) || len(p.ISR) != len(replicas) {
			return fmt.Errorf("the state has yet to move: %+v", p)
		}
		return nil
	})
}

// consumer is a member's session with one broker.
type consumer struct {
	t      *testing.T
	client *protocol.Client
	topic  metadata.UUID
	member string
	epoch  int32
	// These go into each fetch.
	partitions           []int32
	wait                 time.Duration
	maxRecords, minBytes int32
}

func (q *queue) consumer(broker ids.Node, member string) *consumer {
	return newConsumer(q.T, q.Node(broker).Connect(), q.topic, member)
}

func newConsumer(t *testing.T, client *protocol.Client, topic metadata.UUID, member string) *consumer {
	return &consumer{
		t: t, client: client, topic: topic, member: member, partitions: []int32{0}, wait: 5 * time.Second, maxRecords: 500, minBytes: 1,
	}
}

func (c *consumer) do(req kmsg.Request) kmsg.Response {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), 5*time.Minute)
	defer cancel()
	resp, err := c.client.Do(ctx, req)
	if err != nil {
		c.t.Fatalf("%s: %v", kmsg.NameForKey(req.Key()), err)
	}
	c.epoch++
	return resp
}

// fetchRequest names the partitions only if it opens the session.
func (c *consumer) fetchRequest() *kmsg.ShareFetchRequest {
	req := &kmsg.ShareFetchRequest{
		Version: 2, GroupID: new("g"), MemberID: &c.member, ShareSessionEpoch: c.epoch, MaxWaitMillis: int32(c.wait.Milliseconds()),
		MinBytes: c.minBytes, MaxBytes: 1 << 20, MaxRecords: c.maxRecords, BatchSize: 1,
	}
	if c.epoch == 0 {
		req.Topics = []kmsg.ShareFetchRequestTopic{{TopicID: c.topic}}
		for _, index := range c.partitions {
			req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.ShareFetchRequestTopicPartition{Partition: index})
		}
	}
	return req
}

// fetch returns the response's errors, and then VALUE/DELIVERIES for each acquired record.
func (c *consumer) fetch() string {
	c.t.Helper()
	return describe(c.do(c.fetchRequest()).(*kmsg.ShareFetchResponse))
}

func errorsOf(resp kmsg.Response) (names []string) {
	for failure := range protocol.Errors(resp) {
		names = append(names, kerr.TypedErrorForCode(failure.Code).Message)
	}
	return names
}

func describe(resp *kmsg.ShareFetchResponse) string {
	words := errorsOf(resp)
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			for _, r := range recordsOf(p.Records) {
				for _, a := range p.AcquiredRecords {
					if a.FirstOffset <= int64(r.Offset) && int64(r.Offset) <= a.LastOffset {
						words = append(words, fmt.Sprintf("%.8s/%d", r.Value, a.DeliveryCount))
					}
				}
			}
		}
	}
	return strings.Join(words, " ")
}

// recordsOf returns the offsets and values in intact batches.
func recordsOf(batches []byte) (records []record.Record) {
	for b, rest, err := record.Split(batches); err == nil && b.Verify() == nil; b, rest, err = record.Split(rest) {
		_ = record.NewCodecs().Each(b, func(r record.Record) bool {
			records = append(records, record.Record{Offset: r.Offset, Value: []byte(string(r.Value))})
			return true
		})
	}
	return records
}

// acknowledge gives one type for each offset from first on, and returns the response's errors.
func (c *consumer) acknowledge(first int64, types ...int8) string {
	c.t.Helper()
	batches := []kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch{
		{FirstOffset: first, LastOffset: first + int64(len(types)) - 1, AcknowledgeTypes: types},
	}
	return strings.Join(errorsOf(c.do(&kmsg.ShareAcknowledgeRequest{
		Version: 2, GroupID: new("g"), MemberID: &c.member, ShareSessionEpoch: c.epoch, IsRenewAck: types[0] == renew,
		Topics: []kmsg.ShareAcknowledgeRequestTopic{
			{TopicID: c.topic, Partitions: []kmsg.ShareAcknowledgeRequestTopicPartition{{AcknowledgementBatches: batches}}},
		},
	})), " ")
}

// wantAfter checks what a fetch returns, and how many whole seconds it takes.
func (c *consumer) wantAfter(seconds int, want string) {
	c.t.Helper()
	start := time.Now()
	if got, took := c.fetch(), time.Since(start); got != want || int(took.Seconds()) != seconds {
		c.t.Errorf("%s fetched %q after %s, want %q after %d s", c.member, got, took, want, seconds)
	}
}

func (c *consumer) want(want string) {
	c.t.Helper()
	sim.Equal(c.t, "the fetch of "+c.member, c.fetch(), want)
}

func (c *consumer) mustAcknowledge(first int64, types ...int8) {
	c.t.Helper()
	sim.Equal(c.t, "the errors of "+c.member+"'s acknowledgement", c.acknowledge(first, types...), "")
}

// after runs f later, and has the test wait for that before it ends.
func after(t *testing.T, delay time.Duration, f func()) {
	done := make(chan struct{})
	time.AfterFunc(delay, func() {
		defer close(done)
		f()
	})
	t.Cleanup(func() { <-done })
}
