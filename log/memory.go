package log

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// fewProducers is how many producers a partition takes however short memory is.
	fewProducers = 8
	// fewEntries is how much of its index an active segment keeps in memory however short that is.
	fewEntries = 128
)

// readers bounds how many batches are read into memory at once for clients. It is nil, and bounds nothing, without a memory limit.
type readers chan struct{}

func newReaders(memory config.Memory) readers {
	const memoryForEach = 16 << 20
	if memory == 0 {
		return nil
	}
	return make(readers, max(memory/memoryForEach, 1))
}

func (r readers) enter() {
	if r != nil {
		r <- struct{}{}
	}
}

func (r readers) leave() {
	if r != nil {
		<-r
	}
}

// admitProducer refuses a new producer's batch if there is no room for its state. While memory is short, it makes room
// by forgetting the producers that can no longer send a retry. The caller holds mu.
func (l *Log) admitProducer(b record.Batch, now int64) error {
	ps := &l.producers
	if len(ps.byID) < fewProducers || b.ProducerID() < 0 || !hasSequence(b) || ps.byID[b.ProducerID()] != nil {
		return nil
	}
	if !l.store.heap.Refuses(config.MoreState) {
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
	return len(l.segments) > 0 && len(l.active().entries) > fewEntries && l.store.heap.Refuses(config.NewState)
}

// summaryLag returns how far the active segment's summary may be behind.
func (l *Log) summaryLag() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.indexIsCostly() {
		return 1
	}
	return runningSummaryBytes
}
