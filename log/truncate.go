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

// Truncate durably drops every batch that ends above to, and rewinds the producer state, the leader epochs and the high
// watermark to match. If to is below the log start offset, it acts as [Log.Reset]. If it drops a batch that straddles
// the start offset, the log ends up empty at that offset. After a failure the log is either unchanged or offline.
func (l *Log) Truncate(to record.Offset) error {
	l.mu.Lock()
	idle, err := to >= l.end(), l.err
	l.mu.Unlock()
	if idle || err != nil {
		return err
	}
	defer l.pauseCleaning()()
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	start := l.Bounds().Start
	if to >= start {
		if done, err := l.truncateWithin(to); done {
			return err
		}
	}
	return l.truncateFully(min(to, start), min(to, start))
}

// truncateWithin truncates the log at or above its start offset. If the log would end below that offset, it does
// nothing and returns done == false.
func (l *Log) truncateWithin(to record.Offset) (done bool, err error) {
	l.filesMu.Lock()
	defer l.filesMu.Unlock()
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
	if at.offset < l.startOffset {
		return false, nil
	}
	if err := l.truncateTo(i, at, min(l.highWatermark, at.offset), l.removeDurably); err != nil {
		return true, err
	}
	l.updateCheckpoint()
	l.scheduleTasks(false)
	return true, nil
}

// Reset durably empties the log, which then starts and ends at start.
func (l *Log) Reset(start record.Offset) error {
	l.mu.Lock()
	idle, err := l.startOffset == start && l.end() == start, l.err
	l.mu.Unlock()
	if idle || err != nil {
		return err
	}
	return l.reset(start, start)
}

func (l *Log) reset(start, base record.Offset) error {
	defer l.pauseCleaning()()
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	return l.truncateFully(start, base)
}

// truncateFully durably reduces the log to one empty segment and clears the derived state. The segment's base offset
// must be at most start. The caller holds syncMu.
func (l *Log) truncateFully(start, base record.Offset) error {
	if start < 0 {
		return errcode.New(kerr.OffsetOutOfRange, "%s cannot start at offset %d", l.id, start)
	}
	if err := l.clearSegments(start, base); err != nil {
		return err
	}
	return l.sync()
}

func (l *Log) clearSegments(start, base record.Offset) error {
	l.filesMu.Lock()
	defer l.filesMu.Unlock()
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
	if err := l.truncateTo(0, old.start(), min(old.base, start), l.removeDurably); err != nil {
		return err
	}
	seg := old
	err := l.removeDurably(l.path(old.base, originSuffix))
	if err == nil && start != l.startOffset {
		err = l.moveStartFile(l.startOffset, start)
	}
	if err == nil && base != old.base {
		seg = newSegment(l.manager.path(l.id), base)
		old.retire(l.manager.files)
		err = l.manager.fs.Rename(old.file.path, seg.file.path)
	}
	if err != nil {
		return l.takeOffline("resetting", err)
	}
	seg.lacksOrigin = false // an emptied log is meant to have no producer state
	l.segments, l.newSegment = []*segment{seg}, true
	l.producers, l.epochs, l.unsavedOrigin = producerState{}, nil, nil
	l.startEmptyAt(start)
	l.markChanged()
	return nil
}

// truncateTo makes a boundary of the i-th segment the end of the log. It calls dispose to durably remove or move the
// file of each later segment. The caller holds all of the log's locks.
func (l *Log) truncateTo(i int, at boundary, highWatermark record.Offset, dispose func(path string) error) error {
	// The checkpoint is saved first. If it still described the old bytes after a crash, the truncation would look like
	// damage, or new batches in their place would look synced and committed.
	p := l.checkpointEntry()
	p.highWatermark, p.firstDirty, p.truncating = highWatermark, min(l.firstDirty, highWatermark), true
	if seg := l.segments[i]; at.offset <= p.recoveryPoint.offset && seg.base <= p.recoveryPoint.base {
		p.recoveryPoint = recoveryPoint{seg.base, at.pos, at.offset}
	}
	if err := l.manager.checkpoint.saveBeforeTruncation(p); err != nil {
		l.updateCheckpoint()
		return &diskError{l.id, "saving the checkpoint before truncating", err}
	}
	l.recoveryPoint, l.firstDirty, l.recent = p.recoveryPoint, p.firstDirty, l.recent[:0]
	l.highWatermark, l.flushed = max(min(l.highWatermark, at.offset), l.startOffset), min(l.flushed, at.offset)

	err := l.dropSegmentsAfter(i, dispose)
	if err == nil {
		err = l.truncateFiles(i, at.pos)
	}
	if err == nil {
		err = l.rebuildState(at.pos)
	}
	if err != nil {
		l.highWatermark, l.flushed = min(l.highWatermark, l.end()), min(l.flushed, l.end())
		return l.takeOffline("truncating", err)
	}
	l.applyFlushPolicy()
	return nil
}

// truncateFiles durably removes everything from a position in the i-th segment on. It begins with the last segment and
// makes each step durable, so that a crash leaves a prefix of the log and no summary of bytes that are gone.
func (l *Log) truncateFiles(i int, pos int64) error {
	if err := l.dropSegmentsAfter(i, l.removeDurably); err != nil {
		return err
	}
	seg := l.active()
	if seg.summary == nil || seg.summary.end.pos > pos {
		seg.dropSummary(l.manager.files)
		if err := l.removeDurably(seg.summaryPath()); err != nil {
			return err
		}
	}
	seg.announceTruncation(pos)
	return l.truncateSegment(seg, pos)
}

func (l *Log) dropSegmentsAfter(i int, dispose func(path string) error) error {
	for len(l.segments) > i+1 {
		seg := l.active()
		seg.announceTruncation(0)
		seg.retire(l.manager.files)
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
	if err := l.manager.fs.Remove(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return l.manager.fs.SyncDir(l.manager.path(l.id))
}

// truncateSegment truncates a segment's file and syncs it. Without the sync, a power loss could bring the old bytes
// back after newly appended ones.
func (l *Log) truncateSegment(seg *segment, size int64) error {
	return l.manager.files.with(seg.file, func(f vfs.File) error {
		if err := f.Truncate(size); err != nil {
			return err
		}
		return seg.file.sync()
	})
}

// rebuildState rebuilds all derived state after the last segment was truncated to the given size.
func (l *Log) rebuildState(size int64) error {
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
		if err := l.replay(l.segments[i], sizes[i], sizes[i], checkpointEntry{}); err != nil {
			return err
		}
	}
	l.summarizeRolledLater()
	return nil
}
