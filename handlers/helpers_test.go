package handlers_test

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol/record"
)

var (
	oneBroker = sim.Layout{Brokers: 1}
	// threeBrokers has a controller of its own, so that any broker can fail.
	threeBrokers = sim.Layout{Brokers: 3, Controllers: 1}

	plain     = record.Plain(record.None)
	unknownID = [16]byte{9}
)

// eachVersion calls f with every version that a broker serves of an API.
func eachVersion(m *sim.Machine, key kmsg.Key, f func(version int16)) {
	for _, api := range sim.Ask[*kmsg.ApiVersionsResponse](m, kmsg.NewPtrApiVersionsRequest()).ApiKeys {
		if api.ApiKey != key.Int16() {
			continue
		}
		if key == kmsg.Produce {
			api.MinVersion = 3 // older ones are advertised only to make librdkafka compress
		}
		for v := api.MinVersion; v <= api.MaxVersion; v++ {
			f(v)
		}
		return
	}
	panic(key.Name() + " is not advertised")
}

// since returns the value of a field that the first version introduced: present from then on, and
// absent before.
func since[T any](version, first int16, present, absent T) T {
	if version >= first {
		return present
	}
	return absent
}

// at labels a check with its version.
func at(version int16, what string) string { return fmt.Sprintf("version %d, %s", version, what) }

// equal tells null from empty, as clients do.
func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// wantCode checks an error code. A nil want is success.
func wantCode(t *testing.T, what string, got int16, want *kerr.Error) {
	t.Helper()
	if err := kerr.TypedErrorForCode(got); err != want {
		t.Errorf("%s: got %s, want %s", what, nameOf(err), nameOf(want))
	}
}

func nameOf(err *kerr.Error) string {
	if err == nil {
		return "no error"
	}
	return err.Message
}

// timed returns how much simulated time f takes.
func timed(f func()) time.Duration {
	start := time.Now()
	f()
	return time.Since(start)
}

// topic is a topic that exists.
type topic struct {
	name string
	id   [16]byte
}

var unknownTopic = topic{"unknown", unknownID}

// newTopic creates a topic of replication factor 1, with NAME=VALUE settings.
func newTopic(t *testing.T, m *sim.Machine, name string, partitions int32, settings ...string) topic {
	t.Helper()
	made := createTopics(m, 7, counted(name, partitions, 1, settings...))[0]
	wantCode(t, "creating "+name, made.ErrorCode, nil)
	return topic{name, made.TopicID}
}

// replicatedTopic creates a topic of one partition on brokers 1, 2 and 3, of which 1 leads.
func replicatedTopic(t *testing.T, c *sim.Cluster, settings ...string) topic {
	t.Helper()
	c.CreateTopic("t", []int32{1, 2, 3}, settings...)
	return topic{"t", describe(t, c.Node(1), "t").TopicID}
}

func describe(t *testing.T, m *sim.Machine, name string) kmsg.MetadataResponseTopic {
	t.Helper()
	described, err := m.Describe(name)
	if err != nil {
		t.Fatalf("describing %s: %v", name, err)
	}
	return described
}

func exists(m *sim.Machine, name string) bool {
	_, err := m.Describe(name)
	return err == nil
}

// replicasOf returns the replicas of each of a topic's partitions.
func replicasOf(t *testing.T, m *sim.Machine, name string) (replicas [][]int32) {
	t.Helper()
	for _, p := range describe(t, m, name).Partitions {
		replicas = append(replicas, p.Replicas)
	}
	return replicas
}

// batch returns a batch of one record for each value.
func batch(header record.BatchHeader, values ...string) []byte {
	return sim.ProduceRequest("", 1, 0, header, values...).Topics[0].Partitions[0].Records
}

// batchAt returns a batch of one record for each timestamp.
func batchAt(codec record.Codec, times ...int64) []byte {
	var records []record.Record
	for i, timestamp := range times {
		records = append(records, record.Record{Offset: record.Offset(i), Timestamp: timestamp})
	}
	b, err := record.NewCodecs().Build(record.Plain(codec), records)
	if err != nil {
		panic(err)
	}
	return b
}

// fill writes each value as a batch of its own.
func fill(t *testing.T, m *sim.Machine, to topic, partition int32, values ...string) {
	t.Helper()
	for _, v := range values {
		wantCode(t, "writing "+v, produce(m, produceRequest(13, -1, to, partition, batch(plain, v))).ErrorCode, nil)
	}
}
