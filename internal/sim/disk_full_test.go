package sim

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

// fill leaves the disk no room.
func (m *Machine) fill() { m.Disk.SetCapacity(m.Disk.Used()) }

func (m *Machine) wantDisk(t *testing.T, want vfs.Condition) {
	t.Helper()
	trouble, ok := errors.AsType[*vfs.Trouble](m.Ready())
	if !ok || trouble.Condition != want {
		t.Fatalf("node %d says %v, want that its disk is %v", m.ID, m.Ready(), want)
	}
}

func within(t *testing.T, limit time.Duration, what string, do func() error) {
	t.Helper()
	start := time.Now()
	wantError(t, what, do(), nil)
	if took := time.Since(start); took > limit {
		t.Fatalf("%s took %v, want at most %v", what, took, limit)
	}
}

func writer(t *testing.T, c *Cluster, topic string) func() error {
	client := c.Client(kgo.DefaultProduceTopic(topic), kgo.RecordDeliveryTimeout(time.Minute))
	return func() error { return client.ProduceSync(t.Context(), kgo.StringRecord("v")).FirstErr() }
}

func committer(t *testing.T, c *Cluster) func() error {
	client := c.Client()
	return func() error {
		req := kmsg.NewPtrOffsetCommitRequest()
		req.Group = "g"
		req.Topics = []kmsg.OffsetCommitRequestTopic{{
			Topic: "t", TopicID: c.Metadata().TopicNamed("t").ID, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 1}},
		}}
		var code int16
		for range 100 {
			resp, err := req.RequestWith(t.Context(), client)
			if err != nil {
				return err
			}
			code = resp.Topics[0].Partitions[0].ErrorCode
			if code == 0 {
				break
			}
			time.Sleep(100 * time.Millisecond)
		}
		return kerr.ErrorForCode(code)
	}
}

// Broker 1 is the controller too, where the brokers vote.
func TestFullDiskIsLeftAndReturnedTo(t *testing.T) {
	for name, replicas := range map[string][]int32{"leader": {1, 2, 3}, "follower": {2, 1, 3}} {
		for controllers := range 2 {
			t.Run(fmt.Sprint(name, controllers), func(t *testing.T) {
				Run(t, Layout{Brokers: 3, Controllers: controllers}, func(t *testing.T, c *Cluster) {
					c.CreateTopic("t", replicas, "min.insync.replicas=2")
					c.CreateTopic("idle", []int32{1, 2, 3})
					c.CreateTopic("alone", []int32{1})
					c.Node(1).Produce("alone", -1, "a")
					write := writer(t, c, "t")
					wantError(t, "a write", write(), nil)
					c.Node(1).fill()
					within(t, 3*time.Second, "a write", write)

					time.Sleep(time.Second)
					index := c.Metadata().Index
					time.Sleep(6 * time.Minute) // past a rebalance
					c.Node(1).wantDisk(t, vfs.Full)
					if now := c.Metadata(); now.Index != index || now.Load(1).Leads != 1 {
						t.Fatalf("after %d more entries, the full broker leads %d partitions", now.Index-index, now.Load(1).Leads)
					}
					wantLog(t, "its only copy", c.Node(1).Consume("alone"), "a")

					c.Node(1).Disk.SetCapacity(-1)
					time.Sleep(5 * time.Second)
					wantError(t, "readiness", c.Node(1).Ready(), nil)
					if isr := c.Metadata().TopicNamed("t").Partition(0).ISR; len(isr) != 3 {
						t.Fatalf("the ISR is %v", isr)
					}
					time.Sleep(5 * time.Minute)
					c.Node(1).AwaitState("idle", 1, 1, 2, 3)
				})
			})
		}
	}
}

func TestCoordinatorLeavesAFullDisk(t *testing.T) {
	Run(t, Layout{Brokers: 3, Settings: []string{"offsets.topic.num.partitions=1"}}, func(t *testing.T, c *Cluster) {
		c.CreateTopic("t", []int32{1})
		commit := committer(t, c)
		wantError(t, "a commit", commit(), nil)
		c.Node(c.Metadata().TopicNamed(metadata.OffsetsTopic).Partition(0).Leader).fill()
		within(t, 3*time.Second, "a commit", commit)
	})
}

// stallMetadata holds back each sync of the metadata log until a time. No lock is held there, so the bubble's clock goes on.
func (m *Machine) stallMetadata(until time.Time) {
	m.Disk.Intercept(func(op vfs.Op, name string) error {
		if op == vfs.OpSync && strings.HasSuffix(name, "metadata.log") {
			time.Sleep(time.Until(until))
		}
		return nil
	})
}

// askTwice asks for the leaders twice on one connection. The first must be answered.
func askTwice(t *testing.T, m *Machine) error {
	conn, err := m.cluster.Net.Host(ClientHost).Dial(t.Context(), m.Addr())
	wantError(t, "dialling", err, nil)
	defer conn.Close()
	frame := kmsg.NewRequestFormatter().AppendRequest(nil, &kmsg.MetadataRequest{Version: 1}, 1)
	ask := func() error {
		_, _ = conn.Write(frame) // The read tells whether the connection is closed.
		var size int32
		if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
			return io.EOF
		}
		_, err := io.CopyN(io.Discard, conn, int64(size))
		return err
	}
	wantError(t, "the first answer", ask(), nil)
	return ask()
}

func TestBrokerWhoseMetadataLogStallsHandsOver(t *testing.T) {
	for controllers := range 2 {
		Run(t, Layout{Brokers: 3, Controllers: controllers}, func(t *testing.T, c *Cluster) {
			m := c.Node(1)
			c.CreateTopic("t", []int32{1, 2, 3}, "min.insync.replicas=2")
			c.CreateTopic("alone", []int32{1})
			c.CreateTopic("other", []int32{2})
			m.Produce("alone", -1, "a")
			write := writer(t, c, "t")
			wantError(t, "a write", write(), nil)

			start := time.Now()
			m.stallMetadata(start.Add(time.Minute))
			_ = deleteTopic(c.Node(2), "other") // It is the entry that meets the stall. A new controller may find it done.
			time.Sleep(time.Until(start.Add(7 * time.Second)))
			m.wantDisk(t, vfs.Stalled)
			if p := c.Metadata().TopicNamed("t").Partition(0); p.Leader == 1 || p.InISR(1) {
				t.Fatalf("the partition is %s", describe(p))
			}
			within(t, 2*time.Second, "a write", write)

			time.Sleep(30 * time.Second)
			wantLog(t, "its only copy", m.Consume("alone"), "a")
			if leads := c.Metadata().Load(1).Leads; leads != 1 {
				t.Fatalf("it leads %d partitions", leads)
			}
			newcomer := c.Client(kgo.SeedBrokers(m.Addr()), kgo.DefaultProduceTopic("t"))
			within(t, 3*time.Second, "a write by a client that starts at the stalled broker", func() error {
				return newcomer.ProduceSync(t.Context(), kgo.StringRecord("v")).FirstErr()
			})
			wantError(t, "asking twice on one connection", askTwice(t, m), io.EOF)
			_, err := m.Send(ProduceRequest("t", 1, time.Second, plain, "lost"))
			wantError(t, "a write to the old leader", err, kerr.KafkaStorageError)

			time.Sleep(30 * time.Second)
			wantError(t, "readiness", m.Ready(), nil)
			m.AwaitState("t", c.Metadata().TopicNamed("t").Partition(0).Leader, 1, 2, 3)
		})
	}
}

// This runs in real time, as the stalled write holds the partition's mutex. No timeout ends it or its request.
func TestLeaderWhoseWriteStallsHandsOver(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	c := launch(t, Layout{Brokers: 3, Settings: []string{"replica.lag.time.max.ms=600000", "offsets.topic.num.partitions=1"}})
	c.CreateTopic("t", []int32{1, 2, 3})
	commit := committer(t, c)
	wantError(t, "a commit", commit(), nil)
	m := c.Node(c.Metadata().TopicNamed(metadata.OffsetsTopic).Partition(0).Leader)
	c.CreateTopic("led", []int32{int32(m.ID), int32(m.ID)%3 + 1})
	client := c.Client(kgo.DefaultProduceTopic("led"), kgo.ProduceRequestTimeout(10*time.Minute))
	write := func(value string) error {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		done := make(chan error, 1)
		client.Produce(ctx, kgo.StringRecord(value), func(_ *kgo.Record, err error) { done <- err })
		select {
		case err := <-done:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	wantError(t, "a write", write("a"), nil)

	stall, end := context.WithCancel(t.Context())
	defer end()
	m.Disk.Intercept(func(op vfs.Op, _ string) error {
		if op == vfs.OpWrite {
			<-stall.Done()
		}
		return nil
	})
	committed := make(chan error, 1)
	go func() { committed <- commit() }()
	wantError(t, "a write during the stall", write("b"), nil)
	wantError(t, "a commit during the stall", <-committed, nil)
	m.wantDisk(t, vfs.Stalled)

	end()
	c.Eventually(func() error {
		return wantNone("replicas out of sync", 2-len(c.Metadata().TopicNamed("led").Partition(0).ISR))
	})
	wantLog(t, "the old leader", m.Stored("led"), "a b")
}

func createWide(m *Machine, name string, partitions int32, factor int16) error {
	resp := Ask[*kmsg.CreateTopicsResponse](m, &kmsg.CreateTopicsRequest{
		Version: 7, TimeoutMillis: 10_000, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: name, NumPartitions: partitions, ReplicationFactor: factor}},
	})
	return kerr.ErrorForCode(resp.Topics[0].ErrorCode)
}

func deleteTopic(m *Machine, name string) error {
	resp := Ask[*kmsg.DeleteTopicsResponse](m, &kmsg.DeleteTopicsRequest{Version: 5, TimeoutMillis: 10_000, TopicNames: []string{name}})
	return kerr.ErrorForCode(resp.Topics[0].ErrorCode)
}

func deleteAllRecords(m *Machine, topic string) error {
	resp := Ask[*kmsg.DeleteRecordsResponse](m, &kmsg.DeleteRecordsRequest{Version: 2, TimeoutMillis: 10_000, Topics: []kmsg.DeleteRecordsRequestTopic{
		{Topic: topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: -1}}},
	}})
	return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
}

func TestRestartsOnFullDisksLeaveRoomToDelete(t *testing.T) {
	skipIfShort(t)
	for _, brokers := range []int{1, 3} {
		Run(t, Layout{Brokers: brokers}, func(t *testing.T, c *Cluster) {
			first := c.Node(1)
			wantError(t, "a wide topic", createWide(first, "wide", 1000, int16(brokers)), nil)
			wantError(t, "the ballast", createWide(first, "ballast", 1, int16(brokers)), nil)
			leader := func() *Machine { return c.Node(c.Metadata().TopicNamed("ballast").Partition(0).Leader) }
			leader().Produce("ballast", -1, strings.Repeat("x", 500_000))
			var swaps atomic.Int32
			for _, m := range c.Machines() {
				m.fill()
			}
			first.Disk.Intercept(func(op vfs.Op, name string) error {
				if op == vfs.OpRename && strings.HasSuffix(name, ".next") {
					swaps.Add(1)
				}
				return nil
			})
			for round := 0; swaps.Load() == 0; round++ {
				if round == 100 {
					t.Fatal("the metadata log's reserve has not been used up")
				}
				m := c.Node(ids.Node(1 + round%brokers))
				if round%2 == 0 {
					m.Kill()
				} else {
					_ = m.Stop() // There is no room for the marker of a clean stop.
				}
				m.Start()
				c.AwaitReady()
				letEventsRun()
			}
			wantError(t, "a large new topic", createWide(first, "more", 2000, 1), kerr.KafkaStorageError)
			wantError(t, "deleting records", deleteAllRecords(leader(), "ballast"), nil)
			wantError(t, "deleting a topic", deleteTopic(first, "ballast"), nil)
			if c.Metadata().TopicNamed("more") != nil {
				t.Error("the refused topic exists")
			}
			for _, m := range c.Machines() {
				m.Disk.SetCapacity(-1)
			}
			wantError(t, "the new topic, with room", createWide(c.AnyBroker(), "more", 2000, 1), nil)
		})
	}
}

func TestFullFollowerThatLacksRecordsStillDeletes(t *testing.T) {
	Run(t, Layout{Brokers: 2, Controllers: 1}, func(t *testing.T, c *Cluster) {
		leader, follower := c.Node(1), c.Node(2)
		c.CreateTopic("t", []int32{1, 2}, "min.insync.replicas=2")
		leader.Produce("t", -1, "old")
		follower.Disk.SetCapacity(0)
		leader.Produce("t", 1, "new")
		letEventsRun()
		wantError(t, "deleting records", deleteAllRecords(leader, "t"), nil)
		wantLog(t, "the follower", follower.Stored("t"), "")
	})
}
