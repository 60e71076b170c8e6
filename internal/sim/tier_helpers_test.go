package sim

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log/remote"
	"github.com/kserve-broker/kserve/protocol/record"
)

// tiered is a cluster with the topic t on three brokers. A segment holds three of its records, and the
// disk keeps only the active one.
type tiered struct {
	*Cluster
	admin *kadm.Client
	next  int
}

func runTiered(t *testing.T, story func(c *tiered), settings ...string) {
	t.Helper()
	runTieredOn(t, Layout{}, story, settings...)
}

func runTieredOn(t *testing.T, layout Layout, story func(c *tiered), settings ...string) {
	t.Helper()
	layout.Brokers, layout.Controllers, layout.Tiered = 3, 1, true
	layout.Settings = []string{"remote.log.manager.task.interval.ms=1000", "auto.leader.rebalance.enable=false"}
	Run(t, layout, func(_ *testing.T, c *Cluster) {
		c.CreateTopic("t", []int32{1, 2, 3}, slices.Concat([]string{"remote.storage.enable=true", "internal.segment.bytes=220", "local.retention.bytes=1"}, settings)...)
		story(&tiered{Cluster: c, admin: kadm.NewClient(c.Client())})
	})
}

func (c *tiered) leader() *Machine { return c.Node(c.Metadata().TopicNamed("t").Partition(0).Leader) }

func (c *tiered) tier() metadata.Tier { return c.Metadata().TopicNamed("t").Tier(0) }

// write appends the next numbers, a second apart.
func (c *tiered) write(n int) {
	c.T.Helper()
	for range n {
		c.leader().Produce("t", -1, strconv.Itoa(c.next))
		c.next++
		time.Sleep(time.Second)
	}
}

// numbers spells those from one up to another, as a log is written.
func numbers(from, to int) (all string) {
	for n := from; n < to; n++ {
		all += fmt.Sprint(n, " ")
	}
	return all
}

// wantDisks waits until every running broker has just these numbers on its disk.
func (c *tiered) wantDisks(from, to int) {
	c.T.Helper()
	c.Eventually(func() error {
		for _, m := range c.Brokers() {
			if got := m.Stored("t"); m.Running() && !slices.Equal(got, words(numbers(from, to))) {
				return fmt.Errorf("broker %d has %v, want %d to %d", m.ID, got, from, to)
			}
		}
		return nil
	})
}

// wantObjects waits until the store has the objects of so many segments.
func (c *tiered) wantObjects(segments int) {
	c.T.Helper()
	c.Eventually(func() error {
		if names := c.Store.Names(); len(names) != 3*segments {
			return fmt.Errorf("the store has %v, want %d segments", names, segments)
		}
		return nil
	})
}

func fetchFrom(m *Machine, offset int) (values []string, p kmsg.FetchResponseTopicPartition) {
	p = Ask[*kmsg.FetchResponse](m, FetchRequest("t", int64(offset), time.Minute)).Topics[0].Partitions[0]
	for b, rest, err := record.Split(p.RecordBatches); err == nil; b, rest, err = record.Split(rest) {
		values = append(values, Values(b)...)
	}
	return values, p
}

// wantReadable checks that a consumer of a broker finds the numbers from one on, and none before it.
func (c *tiered) wantReadable(m *Machine, from int) {
	c.T.Helper()
	var all []string
	for from+len(all) < c.next {
		values, p := fetchFrom(m, from+len(all))
		all = append(all, values...)
		if len(values) == 0 || p.LogStartOffset != int64(from) {
			c.T.Fatalf("broker %d, after %v: error %v, log start %d", m.ID, all, kerr.ErrorForCode(p.ErrorCode), p.LogStartOffset)
		}
	}
	wantLog(c.T, "what a consumer reads", all, numbers(from, c.next))
	if from > 0 {
		_, p := fetchFrom(m, from-1)
		wantError(c.T, "a fetch below the start", kerr.ErrorForCode(p.ErrorCode), kerr.OffsetOutOfRange)
	}
}

// wantOffset checks the answer to ListOffsets, written as OFFSET@EPOCH.
func (c *tiered) wantOffset(what string, timestamp int64, want string) {
	c.T.Helper()
	req, asked := kmsg.NewPtrListOffsetsRequest(), kmsg.NewListOffsetsRequestTopicPartition()
	req.Version, req.ReplicaID, asked.Timestamp = 11, -1, timestamp
	req.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: "t", Partitions: []kmsg.ListOffsetsRequestTopicPartition{asked}}}
	p := Ask[*kmsg.ListOffsetsResponse](c.leader(), req).Topics[0].Partitions[0]
	got := fmt.Sprint(p.Offset, "@", p.LeaderEpoch)
	if p.ErrorCode != 0 {
		got = kerr.TypedErrorForCode(p.ErrorCode).Message
	}
	if got != want {
		c.T.Errorf("%s: got %s, want %s", what, got, want)
	}
}

// set alters the topic's settings, given as a name and a value in turn.
func (c *tiered) set(pairs ...string) error { return c.setOf("t", pairs...) }

func (c *tiered) setOf(topic string, pairs ...string) error {
	var changes []kadm.AlterConfig
	for pair := range slices.Chunk(pairs, 2) {
		changes = append(changes, kadm.AlterConfig{Name: pair[0], Value: &pair[1]})
	}
	results, err := c.admin.AlterTopicConfigs(context.Background(), changes, topic)
	if err != nil {
		return err
	}
	return results[0].Err
}

func (c *tiered) deleteBelow(offset int64) {
	c.T.Helper()
	p := Ask[*kmsg.DeleteRecordsResponse](c.leader(), &kmsg.DeleteRecordsRequest{TimeoutMillis: 5000, Topics: []kmsg.DeleteRecordsRequestTopic{
		{Topic: "t", Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: offset}}},
	}}).Topics[0].Partitions[0]
	if p.ErrorCode != 0 || p.LowWatermark != offset {
		c.T.Fatalf("deleting below %d: low watermark %d, %v", offset, p.LowWatermark, kerr.ErrorForCode(p.ErrorCode))
	}
}

// All lists the objects.
func (s *Store) All() (names []string) {
	_ = s.List(context.Background(), "", func(name string) error { // A listing in memory cannot fail.
		names = append(names, name)
		return nil
	})
	return names
}

// Names lists the objects other than the claims.
func (s *Store) Names() []string {
	return slices.DeleteFunc(s.All(), func(name string) bool {
		_, isClaim := remote.ParseClaim(name)
		return isClaim
	})
}

// Claims lists the claims of all clusters.
func (s *Store) Claims() (claims []remote.Claim) {
	for _, name := range s.All() {
		if claim, ok := remote.ParseClaim(name); ok {
			claims = append(claims, claim)
		}
	}
	return claims
}

// Read returns a whole object.
func (s *Store) Read(name string) ([]byte, error) {
	body, err := s.Get(context.Background(), name, 0, objstore.ToEnd)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}
