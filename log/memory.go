package log

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// fewProducers is how many producers a partition accepts even when memory is short.
	fewProducers = 8
	// fewEntries is how many index entries an active segment keeps in memory even when memory is short.
	fewEntries = 128
)

// readLimiter bounds how many batches are read into memory at once for clients. Without a memory limit it is nil, and
// never blocks.
type readLimiter chan struct{}

func newReadLimiter(memory config.Memory) readLimiter {
	const memoryForEach = 16 << 20
	if memory == 0 {
		return nil
	}
	return make(readLimiter, max(memory/memoryForEach, 1))
}

func (r readLimiter) enter() {
	if r != nil {
		r <- struct{}{}
	}
}

func (r readLimiter) leave() {
	if r != nil {
		<-r
	}
}

// admitProducer rejects a new producer's batch if there is no room for its state. While memory is short, it makes room
// by removing the producers that can no longer send a retry. The caller holds mu.
func (l *Log) admitProducer(b record.Batch, now int64) error {
	ps := &l.producers
	if len(ps.byID) < fewProducers || b.ProducerID() < 0 || !hasSequence(b) || ps.byID[b.ProducerID()] != nil {
		return nil
	}
	if !l.manager.heap.Refuses(config.MoreState) {
		return ps.checkRoom(b, now)
	}
	before := len(ps.byID)
	ps.expire(now - retryWindow.Milliseconds())
	if len(ps.byID) < before {
		return nil
	}
	return errcode.New(kerr.NotEnoughReplicas,
		"the broker has no memory for another producer: send more records with each producer, or raise its memory limit")
}

// indexIsCostly reports whether the active segment's index should move to its summary to free memory. The caller holds mu.
func (l *Log) indexIsCostly() bool {
	return len(l.segments) > 0 && len(l.active().entries) > fewEntries && l.manager.heap.Refuses(config.NewState)
}

// summaryLag returns by how many bytes the active segment may outgrow its summary before a new one is written.
func (l *Log) summaryLag() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.indexIsCostly() {
		return 1
	}
	return runningSummaryBytes
}
