package log

import (
	"time"

	"github.com/kserve-broker/kserve/protocol/record"
)

// LacksOrigin returns where the first segment begins, if the log does not know the producers of the records before that.
// It makes no system call.
func (l *Log) LacksOrigin() (base record.Offset, lacks bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.segments) == 0 {
		return 0, false
	}
	return l.segments[0].base, l.segments[0].lacksOrigin
}

// RestoreOrigin gives the log the last epoch and the producers before base, and derives its state from them again. It
// reads every segment. It does nothing if the first segment no longer begins there.
func (l *Log) RestoreOrigin(base record.Offset, last EpochStart, producers []byte) error {
	o := origin{epochs: epochs{last}}
	if _, err := decodeFrame(producers, &o.producers); err != nil {
		return &diskError{l.id, "reading the producer state from the tier", err}
	}
	defer l.excludeCleaning()()
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	if err := l.rederiveFrom(base, encodeFrame(&o)); err != nil {
		return err
	}
	l.saveOrigin()
	return nil
}

// rederiveFrom removes the summaries before the origin is saved, as they may have been written without it.
func (l *Log) rederiveFrom(base record.Offset, frame []byte) error {
	l.cutMu.Lock()
	defer l.cutMu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil || len(l.segments) == 0 || l.segments[0].base != base {
		return l.err
	}
	for _, seg := range l.segments {
		seg.dropSummary(l.store.files)
		if err := l.removeDurably(seg.summaryPath()); err != nil {
			return l.fail("removing a summary", err)
		}
	}
	l.unsavedOrigin, l.recent = frame, l.recent[:0]
	l.segments[0].lacksOrigin = false
	if err := l.rederive(l.active().end.pos); err != nil {
		return l.fail("restoring the producer state", err)
	}
	l.enlist(false)
	return nil
}

// ProducerReplay derives the producer state from batches that are in no log. Its zero value knows no producer.
type ProducerReplay struct {
	producers producers
	end       record.Offset
}

// ResumeReplay begins with an [Extent]'s producers, and that extent's end.
func ResumeReplay(producers []byte, end record.Offset) (*ProducerReplay, error) {
	r := &ProducerReplay{end: end}
	_, err := decodeFrame(producers, &r.producers)
	return r, err
}

// Note takes in the next batch, which must be committed.
func (r *ProducerReplay) Note(b record.Batch) {
	r.producers.note(b, r.end, time.Now().UnixMilli(), new(index))
	r.end = b.NextOffset()
	r.producers.transactions.settle(r.end)
}

// Producers returns the state after the last batch, as an [Extent] has it.
func (r *ProducerReplay) Producers() []byte { return encodeFrame(&r.producers) }
