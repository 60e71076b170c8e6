package log

import (
	"time"

	"github.com/kserve-broker/kserve/protocol/record"
)

// LacksOrigin returns the base offset of the first segment, and whether the producer state at that offset is unknown.
// It makes no system call.
func (l *Log) LacksOrigin() (base record.Offset, lacks bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.segments) == 0 {
		return 0, false
	}
	return l.segments[0].base, l.segments[0].lacksOrigin
}

// RestoreOrigin gives the log the last leader epoch and the producer state before base, and rebuilds its derived state
// from them, which reads every segment. It does nothing if the first segment no longer begins at base.
func (l *Log) RestoreOrigin(base record.Offset, last EpochEntry, producers []byte) error {
	o := origin{epochs: epochCache{last}}
	if _, err := decodeFrame(producers, &o.producers); err != nil {
		return &diskError{l.id, "reading the producer state from the tier", err}
	}
	defer l.pauseCleaning()()
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	if err := l.rebuildFromOrigin(base, encodeFrame(&o)); err != nil {
		return err
	}
	l.saveOrigin()
	return nil
}

// rebuildFromOrigin rebuilds the derived state from an encoded origin, which the caller saves afterwards. It first
// removes the summaries, because they may have been written without that origin.
func (l *Log) rebuildFromOrigin(base record.Offset, frame []byte) error {
	l.filesMu.Lock()
	defer l.filesMu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil || len(l.segments) == 0 || l.segments[0].base != base {
		return l.err
	}
	for _, seg := range l.segments {
		seg.dropSummary(l.manager.files)
		if err := l.removeDurably(seg.summaryPath()); err != nil {
			return l.takeOffline("removing a summary", err)
		}
	}
	l.unsavedOrigin, l.recent = frame, l.recent[:0]
	l.segments[0].lacksOrigin = false
	if err := l.rebuildState(l.active().end.pos); err != nil {
		return l.takeOffline("restoring the producer state", err)
	}
	l.scheduleTasks(false)
	return nil
}

// ProducerReplay derives the producer state from batches that are in no log. Its zero value knows no producer.
type ProducerReplay struct {
	producers producerState
	end       record.Offset
}

// ResumeReplay returns a replay that begins with the producer state of an [Extent], at that extent's end offset.
func ResumeReplay(producers []byte, end record.Offset) (*ProducerReplay, error) {
	r := &ProducerReplay{end: end}
	_, err := decodeFrame(producers, &r.producers)
	return r, err
}

// Note applies the next batch, which must be committed.
func (r *ProducerReplay) Note(b record.Batch) {
	r.producers.update(b, r.end, time.Now().UnixMilli(), new(index))
	r.end = b.NextOffset()
	r.producers.transactions.onHighWatermark(r.end)
}

// Producers returns the producer state after the last batch, encoded as in an [Extent].
func (r *ProducerReplay) Producers() []byte { return encodeFrame(&r.producers) }
