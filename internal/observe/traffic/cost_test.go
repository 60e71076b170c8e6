package traffic_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/observe/traffic"
)

// outage is the Metadata of a topic with so many partitions, of which the last few are offline.
func outage(partitions, offline int) *kmsg.MetadataResponse {
	topic := kmsg.MetadataResponseTopic{Topic: new("t"), Partitions: make([]kmsg.MetadataResponseTopicPartition, partitions)}
	for i := partitions - offline; i < partitions; i++ {
		topic.Partitions[i] = kmsg.MetadataResponseTopicPartition{Partition: int32(i), ErrorCode: kerr.LeaderNotAvailable.Code}
	}
	return &kmsg.MetadataResponse{Topics: []kmsg.MetadataResponseTopic{topic}}
}

// Every client asks for Metadata again and again during an outage, so remembering the error must stay cheap.
func TestRememberingAnErrorAllocatesNothingForEachPartition(t *testing.T) {
	cost := func(resp kmsg.Response) float64 {
		return testing.AllocsPerRun(5, func() { answer(new(traffic.ClientList), nil, resp) })
	}
	small := cost(outage(1, 1))
	for _, offline := range []int{1, 10_000} {
		if large := cost(outage(10_000, offline)); large > 2*small {
			t.Errorf("%d of 10,000 partitions offline: %v allocations, against %v for a single partition", offline, large, small)
		}
	}
}

func BenchmarkAnAnswerDuringAnOutage(b *testing.B) {
	for name, resp := range map[string]kmsg.Response{"one": outage(10_000, 1), "all": outage(10_000, 10_000)} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				answer(new(traffic.ClientList), nil, resp)
			}
		})
	}
}
