package log

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/internal/vfs"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Truncate durably drops every batch that ends above to, and rewinds the producer state, the epoch
// history and the high watermark with it. Below the log's start it is [Log.Reset]. After a failure
// the log is unchanged or offline.
func (l *Log) Truncate(to record.Offset) error {
	if b := l.Bounds(); to < b.Start {
		return l.Reset(to)
	}
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.cutMu.Lock()
	defer l.cutMu.Unlock()
	l.mu.Lock()
	if l.err != nil || to >= l.end() {
		defer l.mu.Unlock()
		return l.err
	}
	i := l.segmentAt(to)
	v := l.view(l.segments[i])
	l.mu.Unlock()
	at, _, err := v.seek(func(b boundary) bool { return b.offset <= to })
	if err != nil {
		return l.searchFailed(err)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.cutBack(i, at, min(l.highWatermark, at.offset)); err != nil {
		return err
	}
	l.publish()
	return nil
}

// Reset durably empties the log, which then starts and ends at start.
func (l *Log) Reset(start record.Offset) error {
	if start < 0 {
		return errcode.New(kerr.OffsetOutOfRange, "%s cannot start at offset %d", l.id, start)
	}
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	if err := l.empty(start); err != nil {
		return err
	}
	return l.sync()
}

func (l *Log) empty(start record.Offset) error {
	l.cutMu.Lock()
	defer l.cutMu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil || l.start() == start && l.end() == start {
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
	if err := l.cutBack(0, old.start(), min(old.base, start)); err != nil {
		return err
	}
	if start != old.base {
		// Renaming the emptied segment moves the start in one step.
		seg := newSegment(l.store.path(l.id), start)
		old.retire(l.store.files)
		if err := l.store.fs.Rename(old.file.path, seg.file.path); err != nil {
			return l.fail("resetting", err)
		}
		l.segments, l.newSegment = []*segment{seg}, true
	}
	l.startEmptyAt(start)
	l.markChanged()
	return nil
}

// cutBack makes a boundary of the i-th segment the log's end. The caller holds all three locks.
func (l *Log) cutBack(i int, at boundary, highWatermark record.Offset) error {
	// The checkpoint goes first. Were it still to vouch for the old bytes after a crash, the cut
	// would look like damage, or new batches in their place would look synced and committed.
	p := l.progress()
	p.highWatermark, p.cutting = highWatermark, true
	if seg := l.segments[i]; at.offset <= p.synced.offset && seg.base <= p.synced.base {
		p.synced = syncedPoint{seg.base, at.pos, at.offset}
	}
	l.store.checkpoint.put(p)
	if err := l.store.checkpoint.save(); err != nil {
		l.publish()
		return &diskError{l.id, "saving the checkpoint before truncating", err}
	}
	l.synced, l.recent = p.synced, l.recent[:0]
	l.highWatermark, l.flushed = min(l.highWatermark, at.offset), min(l.flushed, at.offset)

	err := l.cutFiles(i, at.pos)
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
	for len(l.segments) > i+1 {
		seg := l.active()
		seg.announceCut(0)
		seg.retire(l.store.files)
		if err := l.removeDurably(seg.summaryPath()); err != nil {
			return err
		}
		if err := l.removeDurably(seg.file.path); err != nil {
			return err
		}
		l.segments = slices.Delete(l.segments, len(l.segments)-1, len(l.segments))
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
	first := l.rewindToSummary(last)
	for i := first; i <= last; i++ {
		if err := l.replay(l.segments[i], sizes[i], sizes[i]); err != nil {
			return err
		}
	}
	l.summarizeRolledLater()
	return nil
}
