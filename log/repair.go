package log

import (
	"errors"
	"path/filepath"
	"slices"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/protocol/record"
)

// WithFixedStart returns the report that applies if the log start offset must not move: if the first segments are
// missing, nothing counts as intact. This matters because a leader with a later start offset makes its followers delete
// their records up to that offset.
func (e *Findings) WithFixedStart() *Findings {
	if e.First == e.Start {
		return e
	}
	rest := *e
	rest.First, rest.End, rest.IntactBytes = e.Start, e.Start, 0
	rest.last, rest.end = -1, boundary{}
	return &rest
}

// Truncate reduces a damaged log to its intact part, and gives it the identity id. It moves the rest into keep, a
// directory that it creates. The checkpoint is updated last, so after an interruption the log still counts as damaged
// and is truncated at the same place again. Afterwards the report is out of date for this log.
func (r *Report) Truncate(e *Findings, id ID, keep string) error {
	m := r.manager
	l := &Log{manager: m, id: id}
	if e.Missing {
		m.checkpoint.drop(id.key())
		return m.checkpoint.save()
	}
	if _, err := l.listSwapped(); err != nil {
		return err
	}
	if err := vfs.MkdirDurable(m.fs, keep); err != nil {
		return err
	}
	point, err := e.truncateSegments(l, keep)
	if err != nil {
		return err
	}
	if e.First != e.Start {
		// The record of the loss must be durable before the start moves, or a crash could make the loss look like a
		// deletion.
		if err := createEmpty(m.fs, filepath.Join(m.path(id), LostStart{e.Start, e.First}.name())); err != nil {
			return err
		}
		if err := m.fs.SyncDir(m.path(id)); err != nil {
			return err
		}
		if err := l.moveStartFile(e.Start, e.First); err != nil {
			return err
		}
	}
	if err := m.fs.SyncDir(m.path(id)); err != nil {
		return err
	}
	if e.ID != id {
		if err := vfs.WriteAtomic(m.fs, filepath.Join(m.path(id), identityName), encodeFrame(&identity{ID: id})); err != nil {
			return err
		}
	}
	if !e.saved.hasSyncedData() {
		return nil
	}
	p := e.saved
	p.start, p.highWatermark, p.firstDirty, p.truncating = e.First, min(p.highWatermark, e.End), min(p.firstDirty, e.End), true
	if point.offset <= p.recoveryPoint.offset {
		p.recoveryPoint = point
	}
	m.checkpoint.put(p)
	return m.checkpoint.save()
}

// truncateSegments moves everything after the intact part into keep, beginning with the last segment. It returns the
// log's new end.
func (e *Findings) truncateSegments(l *Log, keep string) (recoveryPoint, error) {
	for i, seg := range slices.Backward(e.segments) {
		var err error
		switch {
		case i > e.last || i == e.last && e.end.pos == 0 && seg.size > 0:
			err = l.moveSegment(seg.base, keep)
		case i == e.last:
			err = l.moveTail(seg, e.end, keep)
		}
		if err != nil {
			return recoveryPoint{}, err
		}
	}
	point := recoveryPoint{base: e.Start, offset: e.Start}
	if len(e.segments) > 0 && e.last >= 0 {
		point = recoveryPoint{e.segments[e.last].base, e.end.pos, e.end.offset}
	}
	if point.pos > 0 {
		return point, nil
	}
	if err := l.removeDurably(l.path(point.base, summarySuffix)); err != nil {
		return recoveryPoint{}, err
	}
	return point, createEmpty(l.manager.fs, l.path(point.base, segmentSuffix))
}

func (l *Log) moveSegment(base record.Offset, keep string) error {
	disk := l.manager.fs
	if err := l.removeDurably(l.path(base, summarySuffix)); err != nil {
		return err
	}
	if err := disk.Rename(l.path(base, segmentSuffix), filepath.Join(keep, segmentName(base))); err != nil {
		return err
	}
	return errors.Join(disk.SyncDir(keep), disk.SyncDir(l.manager.path(l.id)))
}

// moveTail copies a segment's bytes from a boundary on into keep, and then truncates the segment at that boundary.
func (l *Log) moveTail(seg storedSegment, at boundary, keep string) error {
	disk, path := l.manager.fs, l.path(seg.base, segmentSuffix)
	if at.pos < seg.size {
		// The copy has its own suffix, because a later segment may begin at the same offset and is moved here under its
		// own name.
		kept := filepath.Join(keep, offsetName(at.offset, tailSuffix))
		if err := vfs.CopyDurable(disk, path, at.pos, kept); err != nil {
			return err
		}
	}
	if err := l.removeDurably(l.path(seg.base, summarySuffix)); err != nil {
		return err
	}
	f, err := disk.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := f.Truncate(at.pos); err != nil {
		return err
	}
	return f.Sync()
}

// CheckpointPath returns the path of the checkpoint.
func (r *Report) CheckpointPath() string { return r.manager.checkpoint.path }

// RewriteCheckpoint replaces the checkpoint by one with the entries that could be read. The next start reads
// the other logs in full.
func (r *Report) RewriteCheckpoint() error {
	err := r.manager.checkpoint.rewrite()
	if err == nil {
		r.Checkpoint = nil
	}
	return err
}
