package log

import (
	"errors"
	"fmt"
)

// rewindToSummary sets the derived state back to the latest summary, up to the i-th segment's, that
// has the producer state; failing that, to the log's start. It returns the index of the segment with
// which to start replaying.
func (l *Log) rewindToSummary(i int) int {
	for ; i >= 0; i-- {
		seg := l.segments[i]
		if seg.summary != nil {
			if producers, err := seg.summary.readProducers(l.store.files); err == nil {
				seg.rewind()
				l.producers, l.epochs = producers, l.epochs.below(seg.end.offset)
				return i
			}
			seg.dropSummary(l.store.files)
		}
		seg.rewind()
	}
	l.producers, l.epochs = nil, nil
	return 0
}

// replay checks and notes a segment's batches from its known end up to size. A bad batch in the
// first trusted bytes is damage; a later one is a tear, at which replay stops.
func (l *Log) replay(seg *segment, size, trusted int64) error {
	w := window{files: l.store.files, file: seg.file, size: size, ahead: scanRead}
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
		l.note(seg, b)
		reachesSynced := seg.base == l.synced.base && at.pos < l.synced.pos && seg.end.pos >= l.synced.pos
		if reachesSynced && (seg.end.pos != l.synced.pos || seg.end.offset != l.synced.offset) {
			return w.damage(at.pos, fmt.Errorf("a batch ends at offset %d, but the synced data ended at %d",
				seg.end.offset, l.synced.offset))
		}
	}
	if seg != l.active() {
		l.keepProducers(seg)
	}
	return nil
}

// keepProducers saves the present producer state for the summary of a segment that ends here.
func (l *Log) keepProducers(seg *segment) {
	if seg.summarized() < seg.end.pos {
		seg.producers = encodeFrame(&l.producers)
	}
}

// summarizeRolledLater asks the background for the summaries that rolled segments lack.
func (l *Log) summarizeRolledLater() {
	for _, seg := range l.segments[:len(l.segments)-1] {
		if seg.summarized() < seg.end.pos {
			l.store.chores.syncAfter(l, 0)
			return
		}
	}
}
