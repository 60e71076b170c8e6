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

// rewindToSummary sets the derived state back to the latest summary, up to the i-th segment's, that
// has the producer state; failing that, to the log's origin. It returns the index of the segment with
// which to start replaying.
func (l *Log) rewindToSummary(i int) (int, error) {
	for ; i >= 0; i-- {
		seg := l.segments[i]
		if seg.summary != nil {
			producers, err := seg.summary.readProducers(l.store.files)
			if err == nil {
				seg.rewind()
				l.producers, l.epochs = producers, l.epochs.below(seg.end.offset)
				return i, nil
			}
			if !lost(err) {
				return 0, err
			}
			seg.dropSummary(l.store.files)
		}
		seg.rewind()
	}
	origin, err := l.readOrigin()
	l.producers, l.epochs = origin.producers, origin.epochs
	return 0, err
}

// lost reports whether reading a derived file failed for good. What compaction has taken from the
// segments is not given up over a passing error.
func lost(err error) bool {
	return errors.Is(err, errBadFrame) || errors.Is(err, wire.ErrMalformed) || errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist)
}

// producersAfter returns the state at the end of a rolled segment, of the producers that have not
// expired since. The caller holds syncMu.
func (l *Log) producersAfter(seg *segment) (producers, error) {
	then, err := l.storedProducers(seg)
	if lost(err) {
		then, _, err = l.retrace(seg, seg.end.pos)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	then.forget(func(p *producer) bool { return l.producers.byID[p.id] == nil })
	then.transactions.settle(l.highWatermark)
	return then, err
}

// storedProducers reads the state that was kept at the end of a rolled segment.
func (l *Log) storedProducers(seg *segment) (then producers, err error) {
	l.mu.Lock()
	frame, sum := seg.producers, seg.summary
	l.mu.Unlock()
	if frame == nil && sum != nil && sum.end == seg.end {
		return sum.readProducers(l.store.files)
	}
	_, err = decodeFrame(frame, &then)
	return then, err
}

// producersBefore returns the state at a segment's base. The caller holds syncMu or cutMu.
func (l *Log) producersBefore(seg *segment) (producers, error) {
	l.mu.Lock()
	i := l.segmentAt(seg.base)
	if i == 0 {
		defer l.mu.Unlock()
		origin, err := l.readOrigin()
		return origin.producers, err
	}
	previous := l.segments[i-1]
	l.mu.Unlock()
	then, err := l.storedProducers(previous)
	if lost(err) {
		then, _, err = l.retrace(previous, previous.end.pos)
	}
	return then, err
}

// retrace derives from a segment's first size bytes what a lost summary said of producers and aborted
// transactions, and changes nothing. The caller holds syncMu or cutMu.
func (l *Log) retrace(seg *segment, size int64) (producers, []abort, error) {
	then, err := l.producersBefore(seg)
	if err != nil {
		return producers{}, nil, err
	}
	var ix index
	w := window{files: l.store.files, file: seg.file, size: size, ahead: scanRead}
	now := time.Now().UnixMilli()
	for at := seg.start(); at.pos < size; {
		b, err := w.batch(at, record.NoEpoch)
		if err != nil {
			return producers{}, nil, err
		}
		then.note(b, at.offset, now, &ix)
		at = at.after(b)
	}
	return then, ix.aborts, nil
}

// replay checks and notes a segment's batches from its known end up to size. A bad batch in the
// first trusted bytes is damage; a later one is a tear, at which replay stops.
func (l *Log) replay(seg *segment, size, trusted int64, saved progress) error {
	w := window{files: l.store.files, file: seg.file, size: size, ahead: scanRead}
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
		l.note(seg, b, now)
		reachesSynced := seg.base == l.synced.base && at.pos < l.synced.pos && seg.end.pos >= l.synced.pos
		if reachesSynced && (seg.end.pos != l.synced.pos || seg.end.offset != l.synced.offset) {
			return w.damage(at.pos, fmt.Errorf("a batch ends at offset %d, but the synced data ended at %d",
				seg.end.offset, l.synced.offset))
		}
	}
	l.producers.transactions.settle(l.highWatermark)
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
