package log

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Truncate durably drops every batch that ends above to, and rewinds the producer state, the epoch
// history and the high watermark with it. Below the log's start it is [Log.Reset], and if it drops a
// batch that straddles the start, the log ends up empty there. After a failure the log is unchanged or
// offline.
func (l *Log) Truncate(to record.Offset) error {
	l.mu.Lock()
	idle, err := to >= l.end(), l.err
	l.mu.Unlock()
	if idle || err != nil {
		return err
	}
	defer l.excludeCleaning()()
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	start := l.Bounds().Start
	if to >= start {
		if done, err := l.truncateWithin(to); done {
			return err
		}
	}
	return l.empty(min(to, start), min(to, start))
}

// truncateWithin does nothing if the log would end below its start.
func (l *Log) truncateWithin(to record.Offset) (done bool, err error) {
	l.cutMu.Lock()
	defer l.cutMu.Unlock()
	l.mu.Lock()
	if l.err != nil {
		defer l.mu.Unlock()
		return true, l.err
	}
	i := l.segmentAt(to)
	v := l.view(l.segments[i])
	l.mu.Unlock()
	at, _, err := v.seek(func(b boundary) bool { return b.offset <= to })
	if err != nil {
		return true, l.searchFailed(err)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if at.offset < l.start() {
		return false, nil
	}
	if err := l.cutBack(i, at, min(l.highWatermark, at.offset), l.removeDurably); err != nil {
		return true, err
	}
	l.publish()
	l.enlist(false)
	return true, nil
}

// Reset durably empties the log, which then starts and ends at start.
func (l *Log) Reset(start record.Offset) error {
	l.mu.Lock()
	idle, err := l.start() == start && l.end() == start, l.err
	l.mu.Unlock()
	if idle || err != nil {
		return err
	}
	return l.reset(start, start)
}

func (l *Log) reset(start, base record.Offset) error {
	defer l.excludeCleaning()()
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	return l.empty(start, base)
}

// empty durably leaves one empty segment, whose base is at most the start, and no derived state. The
// caller holds syncMu.
func (l *Log) empty(start, base record.Offset) error {
	if start < 0 {
		return errcode.New(kerr.OffsetOutOfRange, "%s cannot start at offset %d", l.id, start)
	}
	if err := l.discard(start, base); err != nil {
		return err
	}
	return l.sync()
}

func (l *Log) discard(start, base record.Offset) error {
	l.cutMu.Lock()
	defer l.cutMu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return l.err
	}
	if len(l.segments) == 0 {
		if err := l.create(start); err != nil {
			return &diskError{l.id, "starting a segment", err}
		}
		l.markChanged()
		return nil
	}
	old := l.segments[0]
	if err := l.cutBack(0, old.start(), min(old.base, start), l.removeDurably); err != nil {
		return err
	}
	seg := old
	err := l.removeDurably(l.path(old.base, originSuffix))
	if err == nil && start != l.floor {
		err = l.moveStartFile(l.floor, start)
	}
	if err == nil && base != old.base {
		seg = newSegment(l.store.path(l.id), base)
		old.retire(l.store.files)
		err = l.store.fs.Rename(old.file.path, seg.file.path)
	}
	if err != nil {
		return l.fail("resetting", err)
	}
	seg.lacksOrigin = false // an emptied log is meant to know no producer
	l.segments, l.newSegment = []*segment{seg}, true
	l.producers, l.epochs, l.unsavedOrigin = producers{}, nil, nil
	l.startEmptyAt(start)
	l.markChanged()
	return nil
}

// cutBack makes a boundary of the i-th segment the log's end, and has dispose durably take away the file of
// each later segment. The caller holds all the locks.
func (l *Log) cutBack(i int, at boundary, highWatermark record.Offset, dispose func(path string) error) error {
	// The checkpoint goes first. Were it still to vouch for the old bytes after a crash, the cut
	// would look like damage, or new batches in their place would look synced and committed.
	p := l.progress()
	p.highWatermark, p.cleaned, p.cutting = highWatermark, min(l.cleaned, highWatermark), true
	if seg := l.segments[i]; at.offset <= p.synced.offset && seg.base <= p.synced.base {
		p.synced = syncedPoint{seg.base, at.pos, at.offset}
	}
	if err := l.store.checkpoint.saveUrgently(p); err != nil {
		l.publish()
		return &diskError{l.id, "saving the checkpoint before truncating", err}
	}
	l.synced, l.cleaned, l.recent = p.synced, p.cleaned, l.recent[:0]
	l.highWatermark, l.flushed = max(min(l.highWatermark, at.offset), l.floor), min(l.flushed, at.offset)

	err := l.dropSegmentsAfter(i, dispose)
	if err == nil {
		err = l.cutFiles(i, at.pos)
	}
	if err == nil {
		err = l.rederive(at.pos)
	}
	if err != nil {
		l.highWatermark, l.flushed = min(l.highWatermark, l.end()), min(l.flushed, l.end())
		return l.fail("truncating", err)
	}
	l.applyFlushPolicy()
	return nil
}

// cutFiles durably removes all from a position in the i-th segment on. It works from the back, one
// durable step at a time, so that a crash leaves a prefix and no summary of bytes that are gone.
func (l *Log) cutFiles(i int, pos int64) error {
	if err := l.dropSegmentsAfter(i, l.removeDurably); err != nil {
		return err
	}
	seg := l.active()
	if seg.summary == nil || seg.summary.end.pos > pos {
		seg.dropSummary(l.store.files)
		if err := l.removeDurably(seg.summaryPath()); err != nil {
			return err
		}
	}
	seg.announceCut(pos)
	return l.shorten(seg, pos)
}

func (l *Log) dropSegmentsAfter(i int, dispose func(path string) error) error {
	for len(l.segments) > i+1 {
		seg := l.active()
		seg.announceCut(0)
		seg.retire(l.store.files)
		if err := l.removeDurably(seg.summaryPath()); err != nil {
			return err
		}
		if err := dispose(seg.file.path); err != nil {
			return err
		}
		l.segments = slices.Delete(l.segments, len(l.segments)-1, len(l.segments))
	}
	return nil
}

func (l *Log) removeDurably(path string) error {
	if err := l.store.fs.Remove(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return l.store.fs.SyncDir(l.store.path(l.id))
}

// shorten cuts a segment's file and syncs it: otherwise a power loss could bring the old bytes back,
// behind new ones.
func (l *Log) shorten(seg *segment, size int64) error {
	return l.store.files.with(seg.file, func(f vfs.File) error {
		if err := f.Truncate(size); err != nil {
			return err
		}
		return seg.file.sync()
	})
}

// rederive rebuilds all derived state after the last segment was cut to a size.
func (l *Log) rederive(size int64) error {
	last := len(l.segments) - 1
	sizes := make([]int64, len(l.segments))
	for i, seg := range l.segments {
		sizes[i] = seg.end.pos
	}
	sizes[last] = size
	first, err := l.rewindToSummary(last)
	if err != nil {
		return err
	}
	for i := first; i <= last; i++ {
		if err := l.replay(l.segments[i], sizes[i], sizes[i], progress{}); err != nil {
			return err
		}
	}
	l.summarizeRolledLater()
	return nil
}
