package log

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/protocol/record"
)

// rewindToSummary resets the derived state to the latest summary that has a readable producer state, searching
// backwards from the i-th segment. If there is none, it resets the state to the log's origin. It returns the index of
// the segment at which to start replaying.
func (l *Log) rewindToSummary(i int) (int, error) {
	for ; i >= 0; i-- {
		seg := l.segments[i]
		if seg.summary != nil {
			producers, err := seg.summary.readProducers(l.manager.files)
			if err == nil {
				seg.rewind()
				l.producers, l.epochs = producers, l.epochs.below(seg.end.offset)
				return i, nil
			}
			if !isLost(err) {
				return 0, err
			}
			seg.dropSummary(l.manager.files)
		}
		seg.rewind()
	}
	origin, err := l.readOrigin()
	l.producers, l.epochs = origin.producers, origin.epochs
	return 0, err
}

// isLost reports whether an error means that a derived file is missing or corrupt. Any other error may be transient.
// The file must then be kept, because it may hold state whose batches compaction has removed.
func isLost(err error) bool {
	return errors.Is(err, errBadFrame) || errors.Is(err, wire.ErrMalformed) || errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist)
}

// producersAfter returns the producer state at the end of a rolled segment, without the producers that have expired
// since. The caller holds syncMu.
func (l *Log) producersAfter(seg *segment) (producerState, error) {
	snapshot, err := l.storedProducers(seg)
	if isLost(err) {
		snapshot, _, err = l.rebuildProducers(seg, seg.end.pos)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	snapshot.removeIf(func(p *producerEntry) bool { return l.producers.byID[p.id] == nil })
	snapshot.transactions.onHighWatermark(l.highWatermark)
	return snapshot, err
}

// storedProducers reads the producer snapshot that was taken at the end of a rolled segment.
func (l *Log) storedProducers(seg *segment) (snapshot producerState, err error) {
	l.mu.Lock()
	frame, sum := seg.producers, seg.summary
	l.mu.Unlock()
	if frame == nil && sum != nil && sum.end == seg.end {
		return sum.readProducers(l.manager.files)
	}
	_, err = decodeFrame(frame, &snapshot)
	return snapshot, err
}

// producersBefore returns the producer state at a segment's base offset. The caller holds syncMu or filesMu.
func (l *Log) producersBefore(seg *segment) (producerState, error) {
	l.mu.Lock()
	i := l.segmentAt(seg.base)
	if i == 0 {
		defer l.mu.Unlock()
		origin, err := l.readOrigin()
		return origin.producers, err
	}
	previous := l.segments[i-1]
	l.mu.Unlock()
	snapshot, err := l.storedProducers(previous)
	if isLost(err) {
		snapshot, _, err = l.rebuildProducers(previous, previous.end.pos)
	}
	return snapshot, err
}

// rebuildProducers replays the first size bytes of a segment whose summary is lost. It returns the producer state and
// the aborted transactions, and changes nothing. The caller holds syncMu or filesMu.
func (l *Log) rebuildProducers(seg *segment, size int64) (producerState, []abortEntry, error) {
	snapshot, err := l.producersBefore(seg)
	if err != nil {
		return producerState{}, nil, err
	}
	var ix index
	w := segmentReader{files: l.manager.files, file: seg.file, size: size, readAhead: scanRead}
	now := time.Now().UnixMilli()
	for at := seg.start(); at.pos < size; {
		b, err := w.batch(at, record.NoEpoch)
		if err != nil {
			return producerState{}, nil, err
		}
		snapshot.update(b, at.offset, now, &ix)
		at = at.after(b)
	}
	return snapshot, ix.aborts, nil
}

// replay verifies and applies a segment's batches, from its known end up to size. A bad batch within the first trusted
// bytes is damage. A later one is a torn tail, at which replay stops without an error.
func (l *Log) replay(seg *segment, size, trusted int64, saved checkpointEntry) error {
	w := segmentReader{files: l.manager.files, file: seg.file, size: size, readAhead: scanRead}
	now := time.Now().UnixMilli()
	for seg.end.pos < size {
		at := seg.end
		b, err := w.batch(at, l.epochs.last())
		if at.pos >= trusted {
			if _, torn := errors.AsType[*DamageError](err); torn || err == nil && b.BaseOffset()-at.offset > maxUnsyncedGap {
				return nil
			}
		}
		if err != nil {
			return err
		}
		if err := saved.checkEpoch(b); err != nil && at.pos < trusted {
			return w.damage(at.pos, err)
		}
		l.applyBatch(seg, b, now)
		reachesSynced := seg.base == l.recoveryPoint.base && at.pos < l.recoveryPoint.pos && seg.end.pos >= l.recoveryPoint.pos
		if reachesSynced && (seg.end.pos != l.recoveryPoint.pos || seg.end.offset != l.recoveryPoint.offset) {
			return w.damage(at.pos, fmt.Errorf("a batch ends at offset %d, but the synced data ended at %d",
				seg.end.offset, l.recoveryPoint.offset))
		}
	}
	l.producers.transactions.onHighWatermark(l.highWatermark)
	if seg != l.active() {
		l.snapshotProducers(seg)
	}
	return nil
}

// snapshotProducers encodes the current producer state for the summary of a segment that has just ended.
func (l *Log) snapshotProducers(seg *segment) {
	if seg.summarized() < seg.end.pos {
		seg.producers = encodeFrame(&l.producers)
	}
}

// summarizeRolledLater schedules the writing of the summaries that rolled segments lack.
func (l *Log) summarizeRolledLater() {
	for _, seg := range l.segments[:len(l.segments)-1] {
		if seg.summarized() < seg.end.pos {
			l.manager.scheduler.syncAfter(l, 0)
			return
		}
	}
}
