package fleet

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/memnet"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/record"
)

const openAuthorizer = "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer super.users=User:ANONYMOUS "

func (m *machine) seeded(brokers int, settings, text string) Options {
	m.t.Helper()
	o := m.options(brokers, 0, settings)
	m.check(o.Seed.AddText("seed.yaml", []byte(text)))
	return o
}

func (m *machine) seedClient(f *Fleet, opts ...kgo.Opt) *kgo.Client {
	m.t.Helper()
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(f.Addrs()...), kgo.Dialer(func(ctx context.Context, _, addr string) (net.Conn, error) { return m.host.Dial(ctx, addr) }))...)
	m.check(err)
	m.t.Cleanup(client.Close)
	return client
}

// polled returns what a client reads until it has had nothing for a minute, by partition and offset.
func (m *machine) polled(client *kgo.Client) string {
	var lines []string
	for {
		ctx, cancel := context.WithTimeout(m.t.Context(), time.Minute)
		for _, r := range client.PollFetches(ctx).Records() {
			lines = append(lines, fmt.Sprintf("%d@%d:%s", r.Partition, r.Offset, r.Value))
		}
		idle := ctx.Err() != nil
		cancel()
		if idle {
			slices.Sort(lines)
			return strings.Join(lines, " ")
		}
	}
}

func (m *machine) holdsRecords(f *Fleet, topic, want string) {
	m.t.Helper()
	client := m.seedClient(f, kgo.ConsumeTopics(topic))
	defer client.Close()
	if got := m.polled(client); got != want {
		m.t.Errorf("%s holds %q, want %q", topic, got, want)
	}
}

// resettable renders what a reset has to restore.
func resettable(image *metadata.Image) string {
	lines := []string{fmt.Sprint(image.ACLs.Sorted(), image.Quotas.Len(), image.Subscriptions.Len(), image.ConfiguredGroups(), image.Dynamic(1), image.Features.Level(metadata.GroupVersion))}
	for id := range image.Credentials.All() {
		lines = append(lines, fmt.Sprint(id))
	}
	for t := range image.Topics() {
		for p := range t.Partitions() {
			lines = append(lines, fmt.Sprint(t.Describe(p.ID.Index), t.Overrides, p.Replicas, p.Leader, len(p.ISR)))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func TestTheManualsSeedIsSownAndResetTo(t *testing.T) {
	page, err := os.ReadFile("../../../docs/seeding.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(page), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	const orders = `0@0:a bare value 1@0:{"id":1,"total":9.50,"items":["tea","milk"]} 1@1: 2@0:` + "\x00\x01\x02\xff"
	onOneMachine(t, func(t *testing.T, m *machine) {
		f, ctx := m.await(m.start(m.seeded(3, openAuthorizer, example))), t.Context()
		first := f.Metadata()
		if first.ACLs.Len() != 3 || first.Credentials.Len() != 1 || first.TopicMinISR(first.TopicNamed("audit")) != 2 {
			t.Fatalf("the seed gave\n%s", resettable(first))
		}
		m.holdsRecords(f, "orders", orders)

		client := m.seedClient(f, kgo.ConsumerGroup("g"), kgo.ConsumeTopics("orders"))
		admin, set := kadm.NewClient(client), func(name, value string) []kadm.AlterConfig { return []kadm.AlterConfig{{Name: name, Value: &value}} }
		m.check(client.ProduceSync(ctx, &kgo.Record{Topic: "orders", Value: []byte("later")}).FirstErr())
		m.polled(client)
		client.LeaveGroup()
		m.check(second(admin.CreateTopic(ctx, 2, 2, nil, "other")))
		m.check(second(admin.AlterTopicConfigs(ctx, set("segment.ms", "77777"), "orders")))
		m.check(second(admin.AlterBrokerConfigs(ctx, set("min.insync.replicas", "3"))))
		m.check(second(admin.AlterBrokerConfigs(ctx, set("log.retention.ms", "999999"), 1)))
		m.check(second(admin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{{User: "bob", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: "b"}})))
		m.check(second(admin.CreateACLs(ctx, kadm.NewACLs().Allow("User:bob").AllowHosts("*").Topics("x").Operations(kadm.OpRead).ResourcePatternType(kadm.ACLPatternLiteral))))
		m.check(second(admin.AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{{
			Entity: kadm.ClientQuotaEntity{{Type: "user"}}, Ops: []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 1e6}},
		}})))
		m.check(second(admin.AlterPartitionAssignments(ctx, kadm.AlterPartitionAssignmentsReq{"orders": {0: {3}, 1: {3, 2, 1}}})))
		m.check(second(f.Ask(ctx, 1, &kmsg.UpdateFeaturesRequest{FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{{Feature: "group.version", UpgradeType: 2}}})))
		m.check(second(f.Ask(ctx, 1, &kmsg.IncrementalAlterConfigsRequest{Resources: settingsOfGroup("g")})))
		m.check(second(f.Ask(ctx, 1, &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeClientMetrics, ResourceName: "s",
			Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: "metrics", Value: new("*")}},
		}}})))
		if image := f.Metadata(); image.ACLs.Len() != 4 || image.Credentials.Len() != 2 || image.Quotas.Len() != 1 ||
			image.Subscriptions.Len() != 1 || image.ConfiguredGroups() != 1 {
			t.Fatalf("the test changed too little:\n%s", resettable(image))
		}

		m.check(f.Reset(ctx))
		if got, want := resettable(f.Metadata()), resettable(first); got != want {
			t.Errorf("the reset left\n%s\nwant\n%s", got, want)
		}
		if f.Metadata().TopicNamed("orders").ID != first.TopicNamed("orders").ID {
			t.Error("orders has a new id")
		}
		m.holdsRecords(f, "orders", orders)
		if offsets, _ := admin.FetchOffsets(ctx, "g"); len(offsets) > 0 {
			t.Errorf("the group still has %v", offsets)
		}
	})
}

func second[T any](_ T, err error) error { return err }

func settingsOfGroup(id string) []kmsg.IncrementalAlterConfigsRequestResource {
	return []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: id,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "consumer.session.timeout.ms", Value: new("50000")}},
	}}
}

func TestASecondStartAddsOnlyWhatIsMissing(t *testing.T) {
	onOneMachine(t, func(t *testing.T, m *machine) {
		m.refuses(m.seeded(1, "", "topics: [a, 'b:1:2']"), "seed.yaml:1: topic b needs 2 brokers")
		// This leaves what a crash between the topics and the records would.
		m.check(m.await(m.start(m.seeded(1, "", "topics: [{name: a, configs: {max.message.bytes: 80}}, 'b:2', c]"))).Close())
		const text = "topics: [{name: a, configs: {max.message.bytes: 80}, records: [x, y, z]}, {name: b, records: [x, y]}, 'c:2']"
		m.check(m.await(m.start(m.seeded(1, "", text))).Close())
		f := m.await(m.start(m.seeded(1, "", text)))
		m.holdsRecords(f, "a", "0@0:x 0@1:y 0@2:z")
		m.holdsRecords(f, "b", "0@0:x 1@0:y")
		if log := m.logged(); !strings.Contains(log, `left as it is" topic=b`) || strings.Contains(log, `left as it is" topic=a`) {
			t.Errorf("want a warning of b and none of a:\n%s", log)
		}
		m.check(f.ForceReset(t.Context()))
		m.holdsRecords(f, "b", "0@0:x 0@1:y")
		if got := f.Metadata().TopicNamed("c").Len(); got != 2 {
			t.Errorf("c has %d partitions after the reset, want 2", got)
		}
	})
}

func TestProcessesShareASeed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, fleets := memnet.New(), map[*machine]*Fleet{}
		for id := 1; id <= 3; id++ {
			m := newMachine(t, network, fmt.Sprint("h", id))
			settings := fmt.Sprintf("%s node.id=%d listeners=PLAINTEXT://h%[2]d:9092", threeVoters, id)
			fleets[m] = m.start(m.seeded(0, settings, "topics: [{name: t, partitions: 3, replicas: 3, records: [a, b, c, d]}]"))
		}
		for m, f := range fleets {
			m.await(f)
		}
		m := slices.Collect(maps.Keys(fleets))[0]
		if err := fleets[m].Reset(t.Context()); err == nil || !strings.Contains(err.Error(), "whole cluster in one process") {
			t.Errorf("a reset: %v", err)
		}
		m.holdsRecords(fleets[m], "t", "0@0:a 0@1:d 1@0:b 2@0:c")
	})
}

func TestClientsOutliveAReset(t *testing.T) {
	for _, brokers := range []int{1, 3} {
		onOneMachine(t, func(t *testing.T, m *machine) {
			f, ctx := m.await(m.start(m.seeded(brokers, "", fmt.Sprintf("topics: [{name: t, replicas: %d, records: [a, b]}]", brokers)))), t.Context()
			producer, member := m.seedClient(f, kgo.DefaultProduceTopic("t")), m.seedClient(f, kgo.ConsumerGroup("g"), kgo.ConsumeTopics("t"))
			transactor := m.seedClient(f, kgo.DefaultProduceTopic("t"), kgo.TransactionalID("x"), kgo.RecordRetries(20))
			transact := func(value string) error {
				if err := transactor.BeginTransaction(); err != nil {
					return err
				}
				if err := transactor.ProduceSync(ctx, kgo.StringRecord(value)).FirstErr(); err != nil {
					return err
				}
				return transactor.EndTransaction(ctx, kgo.TryCommit)
			}
			m.check(producer.ProduceSync(ctx, kgo.StringRecord("old")).FirstErr())
			m.check(transact("old"))
			m.polled(member)

			m.check(f.Reset(ctx))
			m.check(producer.ProduceSync(ctx, kgo.StringRecord("new")).FirstErr())
			// It reads them on finding the log cut, and may again on finding its group gone.
			if got := slices.Compact(strings.Fields(m.polled(member))); fmt.Sprint(got) != "[0@0:a 0@1:b 0@2:new]" {
				t.Errorf("the member read %q", got)
			}
			m.check(transact("committed"))
			m.holdsRecords(f, "t", "0@0:a 0@1:b 0@2:new 0@3:committed")

			m.check(transactor.BeginTransaction())
			m.check(transactor.ProduceSync(ctx, kgo.StringRecord("open")).FirstErr())
			m.check(f.Reset(ctx))
			if err := transactor.EndTransaction(ctx, kgo.TryCommit); !errors.Is(err, kerr.TransactionAbortable) {
				t.Errorf("committing what the reset has wiped: %v", err)
			}
			m.check(transactor.EndTransaction(ctx, kgo.TryAbort))
			m.check(transact("next"))
			m.holdsRecords(f, "t", "0@0:a 0@1:b 0@2:next")
		})
	}
}

// A library's producer backs off for longer than a reset takes, so this one is written out: it dials
// as soon as it is cut off, and sends without a pause.
func TestAnEagerProducerComesAfterTheSeed(t *testing.T) {
	batch, err := record.NewCodecs().Build(record.Plain(record.None), []record.Record{{Timestamp: -1, Value: []byte("eager")}})
	if err != nil {
		t.Fatal(err)
	}
	frame := kmsg.NewRequestFormatter().AppendRequest(nil, &kmsg.ProduceRequest{Version: 3, Acks: 1, Topics: []kmsg.ProduceRequestTopic{
		{Topic: "t", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}},
	}}, 1)
	onOneMachine(t, func(t *testing.T, m *machine) {
		f := m.await(m.start(m.seeded(1, "", "{topics: [{name: t, records: [first]}], users: [{name: a, password: b}]}")))
		idle, err := m.host.Dial(t.Context(), f.Addrs()[0])
		m.check(err)
		defer idle.Close()
		var eager sync.WaitGroup
		eager.Go(func() {
			_, _ = idle.Read(make([]byte, 1))
			for try := 1; t.Context().Err() == nil && !producesOnce(t.Context(), m.host, f.Addrs()[0], frame); try++ {
				// A reset takes no simulated time, so any sleep would last to its end.
				runtime.Gosched()
				if try%100_000 == 0 {
					time.Sleep(time.Millisecond)
				}
			}
		})
		m.check(f.Reset(t.Context()))
		eager.Wait()
		m.holdsRecords(f, "t", "0@0:first 0@1:eager")
	})
}

// producesOnce sends a frame of Produce 3 until it is taken, or the connection fails.
func producesOnce(ctx context.Context, host *memnet.Host, addr string, frame []byte) bool {
	conn, err := host.Dial(ctx, addr)
	if err != nil {
		return false
	}
	defer conn.Close()
	for {
		var size uint32
		if _, err := conn.Write(frame); err != nil || binary.Read(conn, binary.BigEndian, &size) != nil {
			return false
		}
		body, resp := make([]byte, size), kmsg.ProduceResponse{Version: 3}
		if _, err := io.ReadFull(conn, body); err != nil || resp.ReadFrom(body[4:]) != nil {
			return false
		}
		if resp.Topics[0].Partitions[0].ErrorCode == 0 {
			return true
		}
	}
}
