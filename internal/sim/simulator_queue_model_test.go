package sim

import (
	"context"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol"
)

// queueModel is what has been asked and promised about the records of a queue. It watches the requests at the brokers, because
// only there can it tell a record that is delivered again from one that had been waiting in a consumer's buffer.
type queueModel struct {
	mu sync.Mutex
	// clock counts the requests, as they begin.
	clock int
	// mayEnd holds the records that a consumer has asked to accept or reject, or that have had their last delivery.
	mayEnd map[queued]bool
	// ended holds the records whose acceptance or rejection a broker has confirmed.
	ended   map[queued]confirmation
	starts  map[int32]int64
	failure error
}

// queued names a record of the queue's topic.
type queued struct {
	partition int32
	offset    int64
}

type confirmation struct {
	by ids.Node
	at int
}

func newQueueModel() *queueModel {
	return &queueModel{mayEnd: map[queued]bool{}, ended: map[queued]confirmation{}, starts: map[int32]int64{}}
}

// watch is a [Layout.Intercept].
func (m *queueModel) watch(mux *protocol.Mux, broker ids.Node, _ func() *metadata.Image) {
	serve := mux.Handler()
	mux.Intercept(func(ctx context.Context, c *protocol.Call, req kmsg.Request) protocol.Reply {
		if key := kmsg.Key(req.Key()); key != kmsg.ShareFetch && key != kmsg.ShareAcknowledge {
			return serve(ctx, c, req)
		}
		ending := endingIn(req)
		began := m.begin(ending)
		reply := serve(ctx, c, req)
		switch resp := reply.Body.(type) {
		case *kmsg.ShareFetchResponse:
			for _, t := range resp.Topics {
				for _, p := range t.Partitions {
					m.delivered(broker, began, p.Partition, p.AcquiredRecords)
					if resp.ErrorCode == 0 && p.AcknowledgeErrorCode == 0 {
						m.confirmed(broker, ending[p.Partition])
					}
				}
			}
		case *kmsg.ShareAcknowledgeResponse:
			for _, t := range resp.Topics {
				for _, p := range t.Partitions {
					if resp.ErrorCode == 0 && p.ErrorCode == 0 {
						m.confirmed(broker, ending[p.Partition])
					}
				}
			}
		}
		return reply
	})
}

// endingIn returns the records that a request accepts or rejects, by partition.
func endingIn(req kmsg.Request) map[int32][]queued {
	ending := map[int32][]queued{}
	add := func(partition int32, first, last int64, types []int8) {
		for offset := first; offset <= last; offset++ {
			how := kgo.AckStatus(types[min(int(offset-first), len(types)-1)]) // A single type stands for all offsets.
			if how == kgo.AckAccept || how == kgo.AckReject {
				ending[partition] = append(ending[partition], queued{partition, offset})
			}
		}
	}
	switch req := req.(type) {
	case *kmsg.ShareFetchRequest:
		for _, t := range req.Topics {
			for _, p := range t.Partitions {
				for _, b := range p.AcknowledgementBatches {
					add(p.Partition, b.FirstOffset, b.LastOffset, b.AcknowledgeTypes)
				}
			}
		}
	case *kmsg.ShareAcknowledgeRequest:
		for _, t := range req.Topics {
			for _, p := range t.Partitions {
				for _, b := range p.AcknowledgementBatches {
					add(p.Partition, b.FirstOffset, b.LastOffset, b.AcknowledgeTypes)
				}
			}
		}
	}
	return ending
}

// begin notes what a request asks for, and returns its number.
func (m *queueModel) begin(ending map[int32][]queued) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, records := range ending {
		for _, r := range records {
			m.mayEnd[r] = true
		}
	}
	m.clock++
	return m.clock
}

func (m *queueModel) confirmed(by ids.Node, records []queued) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range records {
		if _, found := m.ended[r]; !found { // As in Kafka, a late acknowledgement below the start offset succeeds too.
			m.ended[r] = confirmation{by, m.clock}
		}
	}
}

// delivered checks that a request got no record whose end was confirmed before the request began.
func (m *queueModel) delivered(by ids.Node, began int, partition int32, acquired []kmsg.ShareFetchResponseTopicPartitionAcquiredRecord) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, a := range acquired {
		for offset := a.FirstOffset; offset <= a.LastOffset; offset++ {
			r := queued{partition, offset}
			if end, found := m.ended[r]; found && end.at < began {
				m.failLocked("broker %d delivered offset %d of partition %d, after broker %d had confirmed its acknowledgement",
					by, offset, partition, end.by)
			}
			if a.DeliveryCount >= queueDeliveryLimit {
				m.mayEnd[r] = true
			}
		}
	}
}

// sawStart checks that a start offset has not gone back, and has passed only records that were acknowledged or deleted.
func (m *queueModel) sawStart(partition int32, start, deletable int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before, seen := m.starts[partition]
	if seen && start < before {
		m.failLocked("the start offset of partition %d went back from %d to %d", partition, before, start)
	}
	for offset := max(before, deletable); offset < start; offset++ {
		if !m.mayEnd[queued{partition, offset}] {
			m.failLocked("offset %d of partition %d was skipped: the start offset is %d", offset, partition, start)
		}
	}
	m.starts[partition] = start
}

func (m *queueModel) isOpen(r queued) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return !m.mayEnd[r]
}

func (m *queueModel) fail(format string, args ...any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failLocked(format, args...)
}

func (m *queueModel) failLocked(format string, args ...any) {
	if m.failure == nil {
		m.failure = fmt.Errorf("the queue: "+format, args...)
	}
}

func (m *queueModel) check() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.failure
}
