package log

import (
	"errors"
	"path/filepath"
	"slices"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/protocol/record"
)

// WithoutLaterPart returns the log as it must be taken if its start may not move: when its first segments
// are missing, nothing is sound. A replica that leads with a later start has its followers delete up to there.
func (e *Examined) WithoutLaterPart() *Examined {
	if e.First == e.Start {
		return e
	}
	rest := *e
	rest.First, rest.End, rest.SoundBytes = e.Start, e.Start, 0
	rest.last, rest.end = -1, boundary{}
	return &rest
}

// Cut leaves of a damaged log only its sound part, as that of the given partition. The rest goes into keep, a
// directory that Cut makes. The checkpoint is lowered last, so that a log whose cut was interrupted is still
// damaged, and is cut at the same place again. The examination is out of date afterwards, for this log.
func (x *Examination) Cut(e *Examined, id ID, keep string) error {
	s := x.store
	l := &Log{store: s, id: id}
	if e.Missing {
		s.checkpoint.drop(id.key())
		return s.checkpoint.save()
	}
	if _, err := l.listSwapped(); err != nil {
		return err
	}
	if err := vfs.MkdirDurable(s.fs, keep); err != nil {
		return err
	}
	point, err := e.cutSegments(l, keep)
	if err != nil {
		return err
	}
	if e.First != e.Start {
		// The note of the loss is durable first, or a crash could make the loss look like a deletion.
		if err := createEmpty(s.fs, filepath.Join(s.path(id), LostStart{e.Start, e.First}.name())); err != nil {
			return err
		}
		if err := s.fs.SyncDir(s.path(id)); err != nil {
			return err
		}
		if err := l.moveStartFile(e.Start, e.First); err != nil {
			return err
		}
	}
	if err := s.fs.SyncDir(s.path(id)); err != nil {
		return err
	}
	if e.ID != id {
		if err := vfs.WriteAtomic(s.fs, filepath.Join(s.path(id), identityName), encodeFrame(&identity{ID: id})); err != nil {
			return err
		}
	}
	if !e.saved.vouches() {
		return nil
	}
	p := e.saved
	p.start, p.highWatermark, p.cleaned, p.cutting = e.First, min(p.highWatermark, e.End), min(p.cleaned, e.End), true
	if point.offset <= p.synced.offset {
		p.synced = point
	}
	s.checkpoint.put(p)
	return s.checkpoint.save()
}

// cutSegments works from the back, and returns the log's new end.
func (e *Examined) cutSegments(l *Log, keep string) (syncedPoint, error) {
	for i, seg := range slices.Backward(e.segments) {
		var err error
		switch {
		case i > e.last || i == e.last && e.end.pos == 0 && seg.size > 0:
			err = l.moveSegment(seg.base, keep)
		case i == e.last:
			err = l.moveTail(seg, e.end, keep)
		}
		if err != nil {
			return syncedPoint{}, err
		}
	}
	point := syncedPoint{base: e.Start, offset: e.Start}
	if len(e.segments) > 0 && e.last >= 0 {
		point = syncedPoint{e.segments[e.last].base, e.end.pos, e.end.offset}
	}
	if point.pos > 0 {
		return point, nil
	}
	if err := l.removeDurably(l.path(point.base, summarySuffix)); err != nil {
		return syncedPoint{}, err
	}
	return point, createEmpty(l.store.fs, l.path(point.base, segmentSuffix))
}

func (l *Log) moveSegment(base record.Offset, keep string) error {
	disk := l.store.fs
	if err := l.removeDurably(l.path(base, summarySuffix)); err != nil {
		return err
	}
	if err := disk.Rename(l.path(base, segmentSuffix), filepath.Join(keep, segmentName(base))); err != nil {
		return err
	}
	return errors.Join(disk.SyncDir(keep), disk.SyncDir(l.store.path(l.id)))
}

// moveTail copies a segment from a boundary on, as a segment that begins there, and then cuts it.
func (l *Log) moveTail(seg storedSegment, at boundary, keep string) error {
	disk, path := l.store.fs, l.path(seg.base, segmentSuffix)
	if at.pos < seg.size {
		// A later segment that begins at the same offset keeps its name.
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
func (x *Examination) CheckpointPath() string { return x.store.checkpoint.path }

// RewriteCheckpoint replaces the checkpoint by one with the entries that could be read. The next start reads
// the other logs in full.
func (x *Examination) RewriteCheckpoint() error {
	err := x.store.checkpoint.rewrite()
	if err == nil {
		x.Checkpoint = nil
	}
	return err
}
