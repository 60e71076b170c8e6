package sim

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/node/datadir"
	"github.com/kserve-broker/kserve/protocol/record"
)

// rot changes the first byte of a text in the first segment of a topic's first partition.
func (m *Machine) rot(topic, text string) {
	t := m.cluster.T
	paths, err := m.Segments(topic, 0)
	wantError(t, "listing", err, nil)
	data, err := vfs.ReadFile(m.Disk, paths[0])
	wantError(t, "reading", err, nil)
	f, err := m.Disk.Open(paths[0])
	wantError(t, "opening", err, nil)
	defer f.Close()
	_, err = f.WriteAt([]byte("?"), int64(bytes.Index(data, []byte(text))))
	wantError(t, "the damage", err, nil)
}

// rotOnTheLeader writes three batches to t, of which the second later rots on broker 1.
func (c *Cluster) rotOnTheLeader(replicas ...int32) *Machine {
	m := c.Node(1)
	c.CreateTopic("t", replicas)
	for _, value := range []string{"first", "second", "third"} {
		m.Produce("t", -1, value)
	}
	time.Sleep(11 * time.Minute)
	m.rot("t", "second")
	return m
}

func (m *Machine) fetchFrom(offset int64) kmsg.FetchResponseTopicPartition {
	return Ask[*kmsg.FetchResponse](m, FetchRequest("t", offset, 0)).Topics[0].Partitions[0]
}

func TestLeaderWithARottenBatchGivesWayAndIsCopiedAgain(t *testing.T) {
	Run(t, threeBrokers, func(t *testing.T, c *Cluster) {
		m := c.rotOnTheLeader(1, 2, 3)
		wantError(t, "the fetch", kerr.ErrorForCode(m.fetchFrom(0).ErrorCode), kerr.KafkaStorageError)
		c.wantEverywhere("t", "first second third")
	})
}

func TestOnlyCopyServesAllButItsRottenBatch(t *testing.T) {
	Run(t, Layout{Brokers: 1}, func(t *testing.T, c *Cluster) {
		m := c.rotOnTheLeader(1)
		for offset, want := range map[int64]string{0: "first", 2: "third"} {
			b, rest, err := record.Split(m.fetchFrom(offset).RecordBatches)
			if err != nil || len(rest) > 0 {
				t.Fatalf("from %d, %d bytes follow the first batch: %v", offset, len(rest), err)
			}
			wantLog(t, "a consumer", Values(b), want)
		}
		wantError(t, "the fetch", kerr.ErrorForCode(m.fetchFrom(1).ErrorCode), kerr.CorruptMessage)
		c.wantInHistory("t-0/00000000000000000000.log is damaged at byte 73", true)
		m.Produce("t", -1, "fourth")
	})
}

// Whether a stop succeeds must not depend on how soon it follows the start that found the damage.
func TestStopBeforeDamageIsReportedSucceedsButIsNotClean(t *testing.T) {
	Run(t, Layout{Brokers: 1, Controllers: 1}, func(t *testing.T, c *Cluster) {
		m := c.Node(1)
		c.CreateTopic("t", []int32{1})
		m.Produce("t", -1, "first")
		stopCleanly(m)
		segment, err := m.Disk.Open(partitionDir("t", 0) + "/00000000000000000000.log")
		wantError(t, "opening", err, nil)
		wantError(t, "the damage", segment.Truncate(1), nil)
		wantError(t, "closing", segment.Close(), nil)

		c.Net.Delay(m.Host, c.Node(FirstController).Host, 100*time.Millisecond)
		m.Start()
		for !strings.Contains(c.History.String(), "a replica is offline") {
			time.Sleep(10 * time.Millisecond)
		}
		wantError(t, "the stop", m.Close(), nil)
		c.wantInHistory("the controller has not heard that a replica is offline: t-0", true)
		dir, err := datadir.Open(m.Disk, DataDir, m.ID)
		wantError(t, "opening the directory", err, nil)
		defer func() { wantError(t, "closing the directory", dir.Close(), nil) }()
		if epoch := dir.CleanStop().Epoch; epoch == int64(c.Metadata().Broker(m.ID).Epoch) {
			t.Errorf("the stop in broker epoch %d is marked as clean", epoch)
		}
	})
}

func TestCoordinatorWithARottenBatchGivesWay(t *testing.T) {
	layout := Layout{Brokers: 3, Controllers: 1, Settings: []string{"offsets.topic.num.partitions=1"}}
	for _, follower := range []int{1, 2} { // one of them is elected first
		Run(t, layout, func(t *testing.T, c *Cluster) {
			c.CreateTopic("t", []int32{1, 2, 3})
			admin := kadm.NewClient(c.Client(impatient()...))
			var offsets kadm.Offsets
			offsets.AddOffset("t", 0, 7, -1)
			wantError(t, "committing", admin.CommitAllOffsets(t.Context(), "billing", offsets), nil)
			time.Sleep(11 * time.Minute)
			p := c.firstPartition(metadata.OffsetsTopic)
			c.Node(p.Replicas[follower]).rot(metadata.OffsetsTopic, "billing")
			c.Node(p.Leader).Kill()
			time.Sleep(time.Minute)
			fetched, err := admin.FetchOffsets(t.Context(), "billing")
			if got, _ := fetched.Lookup("t", 0); err != nil || got.At != 7 {
				t.Errorf("with rot on replica %d, the offset is %d: %v", follower, got.At, err)
			}
		})
	}
}
