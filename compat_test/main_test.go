package compat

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

	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

func TestMain(m *testing.M) {
	defer kserve.RemoveBinary()
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually waits until condition returns nil.
func eventually(t *testing.T, condition func() error) {
	t.Helper()
	check(t, rig.Await(rig.Context(t), condition))
}

func dial(t *testing.T, c *rig.Cluster, addr string) *raw.Conn {
	t.Helper()
	conn, err := c.Dial(rig.Context(t), addr)
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func newClient(t *testing.T, c *rig.Cluster, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(c.Addrs()...), kgo.Dialer(c.DialContext))...)
	check(t, err)
	t.Cleanup(client.Close)
	return client
}

// createTopic returns once every partition's leader serves it, which in Kafka takes a moment.
func createTopic(t *testing.T, c *rig.Cluster, topic raw.Topic) {
	t.Helper()
	ctx := rig.Context(t)
	check(t, dial(t, c, c.Addrs()[0]).CreateTopic(ctx, topic))
	for _, addr := range c.Addrs() {
		conn := dial(t, c, addr)
		eventually(t, func() error {
			_, err := conn.Partition(ctx, topic.Name)
			return err
		})
	}
	admin := kadm.NewClient(newClient(t, c))
	eventually(t, func() error {
		ends, err := admin.ListEndOffsets(ctx, topic.Name)
		if err != nil {
			return err
		}
		return ends.Error()
	})
}

// awaitISR waits until the broker behind conn reports that ISR for partition 0.
func awaitISR(t *testing.T, conn *raw.Conn, topic string, want ...int32) {
	t.Helper()
	ctx := rig.Context(t)
	eventually(t, func() error {
		p, err := conn.Partition(ctx, topic)
		slices.Sort(p.ISR)
		if err == nil && !slices.Equal(p.ISR, want) {
			return fmt.Errorf("the ISR of %s is %v, want %v", topic, p.ISR, want)
		}
		return err
	})
}

func controllerOf(t *testing.T, c *rig.Cluster) *rig.Node {
	t.Helper()
	n, err := c.Controller(rig.Context(t))
	check(t, err)
	return n
}

// timesLogged counts the text in the logs of all nodes.
func timesLogged(t *testing.T, c *rig.Cluster, text string) (times int) {
	t.Helper()
	for _, n := range c.Nodes {
		log, err := n.Log()
		check(t, err)
		times += strings.Count(log, text)
	}
	return times
}

// readReplicas returns the bytes of each replica of a partition that has segments.
func readReplicas(t *testing.T, c *rig.Cluster, topic string, partition int32) []string {
	t.Helper()
	replicas, err := c.Segments(topic, partition)
	check(t, err)
	contents := make([]string, len(replicas))
	for i, files := range replicas {
		for _, file := range files {
			data, err := os.ReadFile(file)
			if !errors.Is(err, fs.ErrNotExist) { // a running broker removed it
				check(t, err)
			}
			contents[i] += string(data)
		}
	}
	return contents
}

// storedBatches waits until every broker's disk holds the same bytes for the partition, and
// decodes them.
func storedBatches(t *testing.T, c *rig.Cluster, topic string, partition int32) []kmsg.RecordBatch {
	t.Helper()
	return agreedBatches(t, c, topic, partition, len(c.Addrs()))
}

// agreedBatches is storedBatches for a partition that is on that many of the disks.
func agreedBatches(t *testing.T, c *rig.Cluster, topic string, partition int32, copies int) []kmsg.RecordBatch {
	t.Helper()
	var batches []kmsg.RecordBatch
	eventually(t, func() (err error) {
		replicas := readReplicas(t, c, topic, partition)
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

// consume reads the first n records of a partition with franz-go.
func consume(t *testing.T, c *rig.Cluster, topic string, partition int32, n int) []*kgo.Record {
	t.Helper()
	ctx := rig.Context(t)
	client := newClient(t, c, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{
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
