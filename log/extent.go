package log

import (
	"math"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Extent is the end of a sealed segment, with all that it takes to serve it from elsewhere. A segment is
// sealed once it has rolled and lies below the last stable offset.
type Extent struct {
	// Range begins with the batch that holds Base. The caller releases it.
	*Range
	Base record.Offset
	// Newest is the time from which its age counts.
	Newest int64
	// Epochs are those in force from Base on.
	Epochs []EpochStart
	Aborts Aborts
	// Producers is the state at its end, for [Log.Restore].
	Producers []byte
}

// Extent returns the rest of the segment that holds an offset, or nil if that is not sealed.
func (l *Log) Extent(from record.Offset) (*Extent, error) {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.mu.Lock()
	if ok, err := l.readable(request{from: from, limit: l.sealed()}); !ok {
		l.mu.Unlock()
		return nil, err
	}
	seg := l.segments[l.segmentAt(from)]
	end := seg.end.offset
	x := &Extent{Base: from, Newest: seg.newest(), Epochs: l.epochs.between(from, end)}
	l.mu.Unlock()

	producers, err := l.producersAfter(seg)
	if err != nil {
		return nil, l.searchFailed(err)
	}
	x.Producers = encodeFrame(&producers)
	x.Aborts, err = l.findAborts(from, end)
	if err != nil {
		return nil, err
	}
	x.Range, err = l.Read(from, end, math.MaxInt, true)
	if x.Range == nil {
		return nil, err
	}
	return x, nil
}

// Sealed returns the end of the sealed segments. It makes no system call.
func (l *Log) Sealed() record.Offset {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.sealed()
}

func (l *Log) sealed() record.Offset {
	if len(l.segments) == 0 {
		return 0
	}
	return l.segments[l.segmentAt(l.stable())].base
}

// Tail describes the segments that end above some offset.
type Tail struct {
	Bytes, SealedBytes int64
	// Straddling is the size of the first, if it begins below the offset.
	Straddling int64
	// FirstBytes and FirstNewest are the first one's size, and the time from which its age counts.
	FirstBytes, FirstNewest int64
}

// Tail makes no system call.
func (l *Log) Tail(from record.Offset) (t Tail) {
	l.mu.Lock()
	defer l.mu.Unlock()
	sealed := l.sealed()
	for _, seg := range l.segments[max(l.segmentAt(from), 0):] {
		if seg.end.offset <= from {
			continue
		}
		if t.Bytes == 0 {
			t.FirstBytes, t.FirstNewest = seg.end.pos, seg.newest()
		}
		t.Bytes += seg.end.pos
		if seg.end.offset <= sealed {
			t.SealedBytes = t.Bytes
		}
		if seg.base < from {
			t.Straddling = seg.end.pos
		}
	}
	return t
}

// RollIfOlder starts a new segment if the active one has batches, and its age counts from before a time.
func (l *Log) RollIfOlder(than int64) (rolled bool, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil || len(l.segments) == 0 || l.active().end.pos == 0 || l.active().newest() >= than {
		return false, l.err
	}
	if err := l.roll(); err != nil {
		return false, &diskError{l.id, "starting a segment", err}
	}
	return true, nil
}

// Continues reports whether the log goes on from a history that ends at an offset in an epoch: it reaches
// that far, and what it still has below it is the same.
func (l *Log) Continues(end record.Offset, last record.Epoch) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.end() >= end && (l.start() >= end || l.epochs.below(end).last() == last)
}

// Restore durably empties the log, and leaves it as if retention had taken all below start. producers is
// an [Extent]'s, or nil for none. After a crash or an error the log may be as [Log.Reset] leaves it.
func (l *Log) Restore(start record.Offset, last EpochStart, producers []byte) error {
	o := origin{epochs: epochs{last}}
	if producers != nil {
		if _, err := decodeFrame(producers, &o.producers); err != nil {
			return &diskError{l.id, "reading the producer state from the tier", err}
		}
	}
	defer l.excludeCleaning()()
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	if err := l.empty(start, start); err != nil {
		return err
	}
	if err := vfs.WriteAtomic(l.store.fs, l.path(start, originSuffix), encodeFrame(&o)); err != nil {
		return &diskError{l.id, "saving the producer state", err}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.producers, l.epochs = o.producers, o.epochs
	l.enlist(false)
	return nil
}
