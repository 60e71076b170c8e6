//go:build !race

// The race detector changes what is allocated.

package metrics_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/observe/traffic"
	"github.com/kserve-broker/kserve/protocol"
)

// Package replica has the like for bytes and records.
func TestCountingARequestAllocatesNothing(t *testing.T) {
	for req, resp := range map[kmsg.Request]kmsg.Response{
		new(kmsg.ProduceRequest):      &kmsg.ProduceResponse{Topics: []kmsg.ProduceResponseTopic{{Partitions: make([]kmsg.ProduceResponseTopicPartition, 3)}}},
		new(kmsg.FetchRequest):        &kmsg.FetchResponse{Topics: []kmsg.FetchResponseTopic{{Partitions: make([]kmsg.FetchResponseTopicPartition, 3)}}},
		new(kmsg.OffsetCommitRequest): &kmsg.OffsetCommitResponse{Topics: make([]kmsg.OffsetCommitResponseTopic, 1)},
		new(kmsg.HeartbeatRequest):    new(kmsg.HeartbeatResponse),
	} {
		const runs = 100
		meter, key := traffic.NewRecorder(new(traffic.ClientList), nil, "PLAINTEXT"), kmsg.Key(req.Key())
		conn := meter.Observe(&protocol.Call{Listener: "PLAINTEXT", ClientID: "client"})
		allocs := testing.AllocsPerRun(runs, func() { conn.Answered(key, conn.Asked(key, req), resp, false) })
		if counted := meter.Requests()[0].Count; allocs != 0 || counted != runs+1 {
			t.Errorf("%s: %v allocations each, and %d of %d counted", key.Name(), allocs, counted, runs+1)
		}
	}
}
