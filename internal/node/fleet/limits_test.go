package fleet

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/node/limits"
	"github.com/kserve-broker/kserve/protocol"
)

// limitedFleet is a fleet within limits, with a client and a topic "t" that has a replica on each broker.
type limitedFleet struct {
	*machine
	*Fleet
	producer *kgo.Client
}

const limitedPartitions = 40

func (m *machine) runWithin(p limits.Process, brokers int, settings string) limitedFleet {
	m.t.Helper()
	o := m.options(brokers, 0, settings)
	o.Limits = p
	l := limitedFleet{machine: m, Fleet: m.await(m.start(o))}
	l.producer = l.connect(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	_, err := kadm.NewClient(l.producer).CreateTopic(m.t.Context(), limitedPartitions, int16(brokers), nil, "t")
	m.check(err)
	return l
}

func (l limitedFleet) connect(opts ...kgo.Opt) *kgo.Client {
	dial := func(ctx context.Context, _, addr string) (net.Conn, error) { return l.host.Dial(ctx, addr) }
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(l.Addrs()...), kgo.Dialer(dial))...)
	l.machine.check(err)
	l.t.Cleanup(client.Close)
	return client
}

// writeAll writes a record to each partition.
func (l limitedFleet) writeAll() error {
	ctx, cancel := context.WithTimeout(l.t.Context(), 5*time.Minute)
	defer cancel()
	var records []*kgo.Record
	for p := range int32(limitedPartitions) {
		records = append(records, &kgo.Record{Topic: "t", Partition: p, Value: []byte("v")})
	}
	return l.producer.ProduceSync(ctx, records...).FirstErr()
}

func (l limitedFleet) readAll(rounds int) {
	l.t.Helper()
	ctx, cancel := context.WithTimeout(l.t.Context(), time.Minute)
	defer cancel()
	consumer, read := l.connect(kgo.ConsumeTopics("t")), 0
	defer consumer.Close()
	for read < rounds*limitedPartitions && ctx.Err() == nil {
		read += consumer.PollFetches(ctx).NumRecords()
	}
	if read != rounds*limitedPartitions {
		l.t.Fatalf("read %d records, want %d\n%s", read, rounds*limitedPartitions, l.logged())
	}
}

func TestRunningOutOfDescriptorsPasses(t *testing.T) {
	for _, brokers := range []int{1, 3} {
		t.Run(fmt.Sprint(brokers, " brokers"), func(t *testing.T) {
			onOneMachine(t, func(_ *testing.T, m *machine) {
				// The file cache is smaller than the topic, and every write is synced, so both need to open files.
				l := m.runWithin(limits.Process{Descriptors: 180 * brokers}, brokers, "log.flush.interval.ms=1000")
				m.check(l.writeAll())
				until := time.Now().Add(40 * time.Second)
				m.disk.Intercept(func(op vfs.Op, _ string) error {
					opens := op == vfs.OpOpen || op == vfs.OpCreate || op == vfs.OpList || op == vfs.OpSyncDir
					if opens && time.Now().Before(until) {
						return syscall.EMFILE
					}
					return nil
				})
				m.check(l.writeAll())
				time.Sleep(time.Minute)
				m.check(l.writeAll())
				l.readAll(3)
				m.check(l.Ready())
				if log := m.logged(); !strings.Contains(log, syscall.EMFILE.Error()) || strings.Contains(log, "offline") {
					m.t.Errorf("want the shortage in the log, and nothing offline:\n%s", log)
				}
				m.check(l.Close())
			})
		})
	}
}

func TestFollowersConnectWhileClientsHoldEverySeat(t *testing.T) {
	onOneMachine(t, func(t *testing.T, m *machine) {
		l := m.runWithin(limits.Process{Descriptors: 512}, 3, "")
		m.check(l.writeAll())
		for _, addr := range append(l.Addrs(), l.HTTPAddr()) {
			for range 200 {
				conn, err := m.host.Dial(t.Context(), addr)
				m.check(err)
				defer conn.Close()
			}
		}
		synctest.Wait()
		if log := m.logged(); strings.Count(log, "ulimit -n") != 4 {
			t.Errorf("want each port to name the remedy:\n%s", log)
		}
		m.check(l.Restart(t.Context(), 2))
		time.Sleep(time.Minute)
		for p := range l.Metadata().TopicNamed("t").Partitions() {
			if len(p.ISR) != 3 {
				t.Fatalf("the ISR is %v", p.ISR)
			}
		}
	})
}

func TestFullHeapRefusesGrowthAndServesWhatExists(t *testing.T) {
	onOneMachine(t, func(t *testing.T, m *machine) {
		var full atomic.Bool
		heap := func(config.Growth) bool { return full.Load() }
		l := m.runWithin(limits.Process{Cgroup: 128 << 20, Heap: heap}, 1, "")
		client := protocol.NewClient(m.host, l.Addrs()[0], "test")
		defer client.Close()
		ask := func(req kmsg.Request) kmsg.Response {
			resp, err := client.Do(t.Context(), req)
			m.check(err)
			return resp
		}
		commit := func(group string, partition int32) int16 {
			offsets := []kmsg.OffsetCommitRequestTopic{{Topic: "t", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: partition}}}}
			resp := ask(&kmsg.OffsetCommitRequest{Version: 8, Group: group, Generation: -1, Topics: offsets})
			return resp.(*kmsg.OffsetCommitResponse).Topics[0].Partitions[0].ErrorCode
		}
		for _, kind := range []int8{0, 1} {
			ask(&kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: "old", CoordinatorType: kind})
		}
		time.Sleep(time.Second)
		commit("old", 0)
		commit("joined", 0)
		commit("subscribed", 0)

		growths := map[string]func() int16{
			"a group":   func() int16 { return commit("new", 0) },
			"an offset": func() int16 { return commit("old", 1) },
			"a classic member": func() int16 {
				return ask(&kmsg.JoinGroupRequest{
					Version: 3, Group: "joined", SessionTimeoutMillis: 10_000, RebalanceTimeoutMillis: 10_000,
					ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range"}},
				}).(*kmsg.JoinGroupResponse).ErrorCode
			},
			"a consumer": func() int16 {
				return ask(&kmsg.ConsumerGroupHeartbeatRequest{
					Group: "subscribed", RebalanceTimeoutMillis: 10_000, SubscribedTopicNames: []string{"t"},
					Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
				}).(*kmsg.ConsumerGroupHeartbeatResponse).ErrorCode
			},
			"a transactional id": func() int16 {
				req := &kmsg.InitProducerIDRequest{Version: 2, TransactionalID: new("id"), TransactionTimeoutMillis: 10_000}
				return ask(req).(*kmsg.InitProducerIDResponse).ErrorCode
			},
		}
		full.Store(true)
		if code := commit("old", 0); code != 0 {
			t.Errorf("a commit that adds nothing got %v", kerr.ErrorForCode(code))
		}
		m.check(l.writeAll())
		for _, want := range []int16{kerr.CoordinatorLoadInProgress.Code, 0} {
			for name, grow := range growths {
				if got := grow(); got != want {
					t.Errorf("%s got %v, want %v", name, kerr.ErrorForCode(got), kerr.ErrorForCode(want))
				}
			}
			full.Store(false)
		}
	})
}

// fetchOfAll asks for every partition of "t" from its start, without a session.
func fetchOfAll(minBytes int32) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.MinBytes, req.MaxBytes, req.MaxWaitMillis, req.SessionEpoch = 12, minBytes, 50<<20, 600_000, -1
	req.Topics = []kmsg.FetchRequestTopic{{Topic: "t"}}
	for i := range int32(limitedPartitions) {
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.PartitionMaxBytes = i, 1<<20
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, p)
	}
	return req
}

// sendAndStall sends a request on each of many new connections, and reads no answer.
func (l limitedFleet) sendAndStall(count int, req kmsg.Request) {
	for range count {
		conn, err := l.host.Dial(l.t.Context(), l.Addrs()[0])
		l.machine.check(err)
		l.t.Cleanup(func() { conn.Close() })
		_, err = conn.Write(kmsg.NewRequestFormatter().AppendRequest(nil, req, 1))
		l.machine.check(err)
		synctest.Wait()
	}
}

// servedPartitions returns how many partitions have records in the answer to a fetch of all.
func (l limitedFleet) servedPartitions() (served int) {
	client := protocol.NewClient(l.host, l.Addrs()[0], "test")
	defer client.Close()
	resp, err := client.Do(l.t.Context(), fetchOfAll(1))
	l.machine.check(err)
	for _, p := range resp.(*kmsg.FetchResponse).Topics[0].Partitions {
		if len(p.RecordBatches) > 0 {
			served++
		}
	}
	return served
}

func TestFetchServesFewerPartitionsWhileOthersHoldWhatItNeeds(t *testing.T) {
	const all = limitedPartitions
	for name, tc := range map[string]struct {
		limits limits.Process
		others int
		want   int
	}{
		"no limit":        {limits.Process{}, 10, all},
		"few descriptors": {limits.Process{Descriptors: 180}, 10, 15},
		"little memory":   {limits.Process{Cgroup: 48 << 20}, 3, 16},
	} {
		t.Run(name, func(t *testing.T) {
			onOneMachine(t, func(t *testing.T, m *machine) {
				l := m.runWithin(tc.limits, 1, "")
				l.fillAll(50_000)
				l.sendAndStall(tc.others, fetchOfAll(1))
				if got := l.servedPartitions(); got != tc.want {
					t.Errorf("%d partitions have records, want %d", got, tc.want)
				}
			})
		})
	}
}

func (l limitedFleet) fillAll(size int) {
	for p := range int32(limitedPartitions) {
		value := make([]byte, size)
		rand.Read(value)
		l.machine.check(l.producer.ProduceSync(l.t.Context(), &kgo.Record{Topic: "t", Partition: p, Value: value}).FirstErr())
	}
}

func TestWaitingFetchKeepsNoFileOpen(t *testing.T) {
	onOneMachine(t, func(t *testing.T, m *machine) {
		l := m.runWithin(limits.Process{Descriptors: 180}, 1, "")
		l.fillAll(1)
		alone, waiting := l.servedPartitions(), fetchOfAll(1<<20)
		waiting.Topics[0].Partitions = waiting.Topics[0].Partitions[limitedPartitions-10:]
		l.sendAndStall(1, waiting)
		if got := l.servedPartitions(); got != alone {
			t.Errorf("%d partitions have records, and %d had before a fetch was waiting", got, alone)
		}
	})
}

func TestFetchWithNoRoomToWaitPolls(t *testing.T) {
	onOneMachine(t, func(t *testing.T, m *machine) {
		l := m.runWithin(limits.Process{Cgroup: 48 << 20}, 1, "")
		l.sendAndStall(40, fetchOfAll(1))
		client, began := protocol.NewClient(m.host, l.Addrs()[0], "test"), time.Now()
		defer client.Close()
		for range 3 {
			_, err := client.Do(t.Context(), fetchOfAll(1))
			m.check(err)
		}
		if took := time.Since(began); took != time.Second {
			t.Errorf("three fetches took %v, want two pauses of 500ms", took)
		}
	})
}
