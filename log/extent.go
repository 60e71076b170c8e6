package log

import (
	"math"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Extent is a sealed segment from some offset to its end, with everything that is needed to serve it from tiered
// storage. A segment is sealed once it has rolled and lies below the last stable offset.
type Extent struct {
	// Range begins with the batch that holds Base. The caller releases it.
	*Range
	Base record.Offset
	// Newest is the timestamp from which retention counts the segment's age.
	Newest int64
	// Epochs are those in force from Base on.
	Epochs []EpochEntry
	Aborts Aborts
	// Producers is the encoded producer state at the end of the segment, for [Log.Restore].
	Producers []byte
}

// Extent returns the segment that holds an offset, from that offset on. It returns nil if the segment is not sealed.
func (l *Log) Extent(from record.Offset) (*Extent, error) {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.mu.Lock()
	if ok, err := l.readable(readRequest{from: from, limit: l.sealed()}); !ok {
		l.mu.Unlock()
		return nil, err
	}
	seg := l.segments[l.segmentAt(from)]
	end := seg.end.offset
	x := &Extent{Base: from, Newest: seg.largestTimestamp(), Epochs: l.epochs.between(from, end)}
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
	return l.segments[l.segmentAt(l.lastStable())].base
}

// Tail describes the segments that end above some offset.
type Tail struct {
	Bytes, SealedBytes int64
	// Straddling is the size of the first segment if that begins below the offset, and otherwise 0.
	Straddling int64
	// FirstBytes is the size of the first segment, and FirstNewest the timestamp from which retention counts its age.
	FirstBytes, FirstNewest int64
}

// Tail describes the segments that end above from. It makes no system call.
func (l *Log) Tail(from record.Offset) (t Tail) {
	l.mu.Lock()
	defer l.mu.Unlock()
	sealed := l.sealed()
	for _, seg := range l.segments[max(l.segmentAt(from), 0):] {
		if seg.end.offset <= from {
			continue
		}
		if t.Bytes == 0 {
			t.FirstBytes, t.FirstNewest = seg.end.pos, seg.largestTimestamp()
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

// RollIfOlder rolls the active segment if it has batches and its largest timestamp is before the given time.
func (l *Log) RollIfOlder(than int64) (rolled bool, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil || len(l.segments) == 0 || l.active().end.pos == 0 || l.active().largestTimestamp() >= than {
		return false, l.err
	}
	if err := l.roll(); err != nil {
		return false, &diskError{l.id, "starting a segment", err}
	}
	return true, nil
}

// Continues reports whether the log is a continuation of a history that ends at the given offset and leader epoch. The
// log must reach that offset, and if it still has batches below it, the last of them must have that epoch.
func (l *Log) Continues(end record.Offset, last record.Epoch) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.end() >= end && (l.startOffset >= end || l.epochs.below(end).last() == last)
}

// Restore durably empties the log, and leaves it as if retention had deleted everything below start. producers comes
// from an [Extent], or is nil if there are none. After a crash or an error the log may be as [Log.Reset] leaves it.
func (l *Log) Restore(start record.Offset, last EpochEntry, producers []byte) error {
	o := origin{epochs: epochCache{last}}
	if producers != nil {
		if _, err := decodeFrame(producers, &o.producers); err != nil {
			return &diskError{l.id, "reading the producer state from the tier", err}
		}
	}
	defer l.pauseCleaning()()
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	if err := l.truncateFully(start, start); err != nil {
		return err
	}
	if err := vfs.WriteAtomic(l.manager.fs, l.path(start, originSuffix), encodeFrame(&o)); err != nil {
		return &diskError{l.id, "saving the producer state", err}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.producers, l.epochs = o.producers, o.epochs
	l.scheduleTasks(false)
	return nil
}
