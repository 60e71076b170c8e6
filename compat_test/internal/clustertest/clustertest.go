// Package clustertest has the steps that many tests take on a running cluster. Each fails the test if it cannot be done.
package clustertest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// Eventually waits until condition returns nil.
func Eventually(t *testing.T, condition func() error) {
	t.Helper()
	must.NoError(t, rig.Await(rig.Context(t), condition))
}

// Dial returns a connection that is closed with the test.
func Dial(t *testing.T, c *rig.Cluster, addr string) *raw.Conn {
	t.Helper()
	conn, err := c.Dial(rig.Context(t), addr)
	must.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// NewClient returns a franz-go client that is closed with the test.
func NewClient(t *testing.T, c *rig.Cluster, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(c.Addrs()...), kgo.Dialer(c.DialContext))...)
	must.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

// CreateTopic returns once every partition's leader serves it, which in Kafka takes a moment.
func CreateTopic(t *testing.T, c *rig.Cluster, topic raw.Topic) {
	t.Helper()
	ctx := rig.Context(t)
	must.NoError(t, Dial(t, c, c.Addrs()[0]).CreateTopic(ctx, topic))
	for _, addr := range c.Addrs() {
		conn := Dial(t, c, addr)
		Eventually(t, func() error {
			_, err := conn.Partition(ctx, topic.Name)
			return err
		})
	}
	admin := kadm.NewClient(NewClient(t, c))
	Eventually(t, func() error {
		ends, err := admin.ListEndOffsets(ctx, topic.Name)
		if err != nil {
			return err
		}
		return ends.Error()
	})
}

// AwaitISR waits until the broker behind conn reports that ISR for partition 0.
func AwaitISR(t *testing.T, conn *raw.Conn, topic string, want ...int32) {
	t.Helper()
	ctx := rig.Context(t)
	Eventually(t, func() error {
		p, err := conn.Partition(ctx, topic)
		slices.Sort(p.ISR)
		if err == nil && !slices.Equal(p.ISR, want) {
			return fmt.Errorf("the ISR of %s is %v, want %v", topic, p.ISR, want)
		}
		return err
	})
}

// ControllerOf returns the node that is the active controller.
func ControllerOf(t *testing.T, c *rig.Cluster) *rig.Node {
	t.Helper()
	n, err := c.Controller(rig.Context(t))
	must.NoError(t, err)
	return n
}

// TimesLogged counts the text in the logs of all nodes.
func TimesLogged(t *testing.T, c *rig.Cluster, text string) (times int) {
	t.Helper()
	for _, n := range c.Nodes {
		log, err := n.Log()
		must.NoError(t, err)
		times += strings.Count(log, text)
	}
	return times
}

// ReadReplicas returns the bytes of each replica of a partition that has segments.
func ReadReplicas(t *testing.T, c *rig.Cluster, topic string, partition int32) []string {
	t.Helper()
	replicas, err := c.Segments(topic, partition)
	must.NoError(t, err)
	contents := make([]string, len(replicas))
	for i, files := range replicas {
		for _, file := range files {
			data, err := os.ReadFile(file)
			if !errors.Is(err, fs.ErrNotExist) { // a running broker removed it
				must.NoError(t, err)
			}
			contents[i] += string(data)
		}
	}
	return contents
}

// StoredBatches waits until every broker's disk holds the same bytes for the partition, and
// decodes them.
func StoredBatches(t *testing.T, c *rig.Cluster, topic string, partition int32) []kmsg.RecordBatch {
	t.Helper()
	return AgreedBatches(t, c, topic, partition, len(c.Addrs()))
}

// AgreedBatches is StoredBatches for a partition that is on that many of the disks.
func AgreedBatches(t *testing.T, c *rig.Cluster, topic string, partition int32, copies int) []kmsg.RecordBatch {
	t.Helper()
	var batches []kmsg.RecordBatch
	Eventually(t, func() (err error) {
		replicas := ReadReplicas(t, c, topic, partition)
		if len(replicas) != copies {
			return fmt.Errorf("%s-%d is on %d disks, want %d", topic, partition, len(replicas), copies)
		}
		for _, replica := range replicas {
			if replica != replicas[0] {
				return fmt.Errorf("replicas of %s-%d differ: %d and %d bytes", topic, partition, len(replicas[0]), len(replica))
			}
		}
		batches, err = raw.Batches([]byte(replicas[0]))
		return err
	})
	return batches
}

// Consume reads the first n records of a partition with franz-go.
func Consume(t *testing.T, c *rig.Cluster, topic string, partition int32, n int) []*kgo.Record {
	t.Helper()
	ctx := rig.Context(t)
	client := NewClient(t, c, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{
		topic: {partition: kgo.NewOffset().AtStart()},
	}))
	defer client.Close()
	var records []*kgo.Record
	for len(records) < n {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			t.Fatalf("after %d of %d records of %s-%d: %v", len(records), n, topic, partition, err)
		}
		records = append(records, fetches.Records()...)
	}
	return records
}

// WriteValues needs a client with the manual partitioner, unless the topic has one partition.
func WriteValues(t *testing.T, client *kgo.Client, topic string, partition int32, values ...string) {
	t.Helper()
	var records []*kgo.Record
	for _, v := range values {
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Value: []byte(v)})
	}
	must.NoError(t, client.ProduceSync(rig.Context(t), records...).FirstErr())
}

// LeadersOf returns the leader of each partition.
func LeadersOf(t *testing.T, c *rig.Cluster, topic string) []int32 {
	t.Helper()
	resp, err := Dial(t, c, c.Addrs()[0]).Metadata(rig.Context(t), topic)
	must.NoError(t, err)
	leaders := make([]int32, len(resp.Topics[0].Partitions))
	for _, p := range resp.Topics[0].Partitions {
		leaders[p.Partition] = p.Leader
	}
	return leaders
}
