package handlers_test

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol/record"
)

// A probe writes to partition 0 of the topic "t", and reports whether it sees a setting at work.
type probe func(t *testing.T, m *sim.Machine) bool

// offer writes a batch of one record under the key "k", and returns the error code.
func offer(m *sim.Machine, header record.BatchHeader, age time.Duration, value []byte) int16 {
	b, err := record.NewCodecs().Build(header, []record.Record{{Timestamp: time.Now().Add(-age).UnixMilli(), Key: []byte("k"), Value: value}})
	if err != nil {
		panic(err)
	}
	return produce(m, produceRequest(12, -1, topic{name: "t"}, 0, b)).ErrorCode
}

func refusesBatch(codec record.Codec, age time.Duration) probe {
	return func(_ *testing.T, m *sim.Machine) bool {
		return offer(m, record.Plain(codec), age, make([]byte, 1000)) != 0
	}
}

// afterWrites writes three values of a size, a minute apart, and looks at what is stored.
func afterWrites(size int, look func(batches []record.Batch, segments int) bool) probe {
	return func(t *testing.T, m *sim.Machine) bool {
		for range 3 {
			wantCode(t, "writing", offer(m, plain, 0, make([]byte, size)), nil)
			time.Sleep(time.Minute)
		}
		batches, err := m.Batches("t", 0)
		segments, listErr := m.Segments("t", 0)
		if err = errors.Join(err, listErr); err != nil {
			t.Fatal(err)
		}
		return look(batches, len(segments))
	}
}

func syncsSegment(t *testing.T, m *sim.Machine) bool {
	var synced atomic.Bool
	m.Disk.Intercept(func(op vfs.Op, name string) error {
		if op == vfs.OpSync && strings.Contains(name, "t-0") && strings.HasSuffix(name, ".log") {
			synced.Store(true)
		}
		return nil
	})
	defer m.Disk.Intercept(nil)
	wantCode(t, "writing", offer(m, plain, 0, nil), nil)
	time.Sleep(time.Second)
	return synced.Load()
}

func forgetsProducers(t *testing.T, m *sim.Machine) bool {
	header := plain
	header.ProducerID, header.ProducerEpoch, header.BaseSequence = time.Now().Unix(), 0, 0
	wantCode(t, "writing", offer(m, header, 0, nil), nil)
	time.Sleep(11 * time.Minute)
	return len(sim.Ask[*kmsg.DescribeProducersResponse](m, &kmsg.DescribeProducersRequest{
		Topics: []kmsg.DescribeProducersRequestTopic{{Topic: "t", Partitions: []int32{0}}},
	}).Topics[0].Partitions[0].ActiveProducers) == 0
}

// Each setting changes under a partition that is open and has records.
func TestSettingsApplyWithoutARestart(t *testing.T) {
	const rolling, compacting = "log.roll.ms=1000", "log.roll.ms=1000 log.cleanup.policy=compact"
	rolls := func(size int) probe {
		return afterWrites(size, func(_ []record.Batch, segments int) bool { return segments > 2 })
	}
	drops := afterWrites(1, func(batches []record.Batch, _ int) bool { return len(sim.Values(batches...)) < 3 })
	last := func(look func(record.Batch) bool) probe {
		return afterWrites(1, func(batches []record.Batch, _ int) bool { return look(batches[len(batches)-1]) })
	}
	for _, tc := range []struct {
		topicName, brokerName, value string
		static                       string
		shows                        probe
	}{
		{"max.message.bytes", "message.max.bytes", "500", "", refusesBatch(record.None, 0)},
		{"max.decompressed.message.bytes", "max.decompressed.message.bytes", "500", "", refusesBatch(record.Gzip, 0)},
		{"message.timestamp.before.max.ms", "log.message.timestamp.before.max.ms", "1000", "", refusesBatch(record.None, time.Minute)},
		{"message.timestamp.after.max.ms", "log.message.timestamp.after.max.ms", "1000", "", refusesBatch(record.None, -time.Minute)},
		{"message.timestamp.type", "log.message.timestamp.type", "LogAppendTime", "", last(record.Batch.LogAppendTime)},
		{"compression.type", "compression.type", "lz4", "", last(func(b record.Batch) bool { return b.Codec() == record.LZ4 })},
		{"flush.messages", "log.flush.interval.messages", "1", "", syncsSegment},
		{"flush.ms", "log.flush.interval.ms", "10", "", syncsSegment},
		{"segment.bytes", "log.segment.bytes", "1048576", "", rolls(600_000)},
		{"segment.ms", "log.roll.ms", "1000", "", rolls(1)},
		{"retention.ms", "log.retention.ms", "1000", rolling, drops},
		{"retention.bytes", "log.retention.bytes", "1", rolling, drops},
		{"cleanup.policy", "log.cleanup.policy", "compact", rolling, drops},
		{"min.compaction.lag.ms", "log.cleaner.min.compaction.lag.ms", "0", compacting + " log.cleaner.min.compaction.lag.ms=9000000", drops},
		{"", "log.cleaner.backoff.ms", "1000", compacting + " log.cleaner.backoff.ms=9000000", drops},
		{"", "producer.id.expiration.ms", "1000", "", forgetsProducers},
	} {
		for _, on := range []struct {
			kind           kmsg.ConfigResourceType
			resource, name string
		}{{kmsg.ConfigResourceTypeTopic, "t", tc.topicName}, {kmsg.ConfigResourceTypeBroker, "", tc.brokerName}} {
			if on.name == "" {
				continue
			}
			t.Run(on.name, func(t *testing.T) {
				settings := strings.Fields(tc.static + " log.retention.check.interval.ms=10000 log.cleaner.min.cleanable.ratio=0.01")
				sim.Run(t, sim.Layout{Brokers: 1, Settings: settings}, func(t *testing.T, c *sim.Cluster) {
					m := c.Node(1)
					newTopic(t, m, "t", 1)
					equal(t, "before the change", tc.shows(t, m), false)
					wantCode(t, "the change", alterConfigs(m, 1, on.kind, on.resource, setTo(on.name, tc.value)), nil)
					equal(t, "after the change", tc.shows(t, m), true)
				})
			})
		}
	}
}
