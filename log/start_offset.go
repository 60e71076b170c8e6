package log

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// startSuffix marks the start file, an empty file whose name is the log start offset. Moving the start offset is
	// therefore a rename, which succeeds on a full disk.
	startSuffix  = ".start"
	originSuffix = ".origin"
)

// origin is the derived state at the base offset of the first segment. It is saved when the segments before that one
// are deleted.
type origin struct {
	epochs    epochCache // only the last epoch of the deleted segments
	producers producerState
}

func (o *origin) Fields(c *wire.Codec) {
	wire.Structs(c, (*[]EpochEntry)(&o.epochs))
	c.Nested(&o.producers)
}

// AdvanceStart durably raises the log start offset to o, or to the high watermark if that is lower, and deletes the
// segments that lie wholly below it. The producer state is kept. AdvanceStart needs no free space, and makes no system
// call if the start offset is already that high.
func (l *Log) AdvanceStart(o record.Offset) error {
	l.mu.Lock()
	idle, err := min(o, l.highWatermark) <= l.startOffset, l.err
	l.mu.Unlock()
	if idle || err != nil {
		return err
	}
	defer l.pauseCleaning()()
	return l.deleteBelow(o)
}

// deleteBelow does the work of AdvanceStart. The caller holds cleanMu.
func (l *Log) deleteBelow(o record.Offset) error {
	l.mu.Lock()
	if l.err != nil {
		defer l.mu.Unlock()
		return l.err
	}
	var rollErr error
	o = max(min(o, l.highWatermark), l.startOffset)
	if active := l.active(); active.end.pos > 0 && active.end.offset <= o {
		if err := l.roll(); err != nil {
			// The older segments are deleted all the same, which may free the space that the roll needs.
			o, rollErr = max(active.base, l.startOffset), &diskError{l.id, "starting a segment", err}
		}
	}
	gone := slices.Clone(l.segments[:l.segmentAt(o)])
	l.mu.Unlock()

	if err := l.moveStart(o, gone); err != nil {
		return err
	}
	if err := l.removeSegments(gone); err != nil {
		return l.takeOfflineAndReport("deleting a segment", err)
	}
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.saveOrigin()
	return rollErr
}

// moveStart saves the origin, durably makes o the log start offset, and drops the segments in gone from the log. It
// leaves their files to the caller.
func (l *Log) moveStart(o record.Offset, gone []*segment) error {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	var unsaved []byte
	if len(gone) > 0 {
		last := gone[len(gone)-1]
		frame, err := l.originAfter(last)
		if err == nil {
			err = vfs.WriteAtomic(l.manager.fs, l.path(last.end.offset, originSuffix), frame)
		}
		if vfs.IsFull(err) {
			unsaved = frame
		} else if err != nil {
			return &diskError{l.id, "saving the producer state", err}
		}
	}
	l.mu.Lock()
	from, newDirectory := l.startOffset, l.newDirectory
	l.mu.Unlock()
	if err := l.moveStartFile(from, o); err != nil {
		return &diskError{l.id, "moving the start", err}
	}
	if err := l.syncFiles(nil, true, newDirectory); err != nil {
		return l.takeOfflineAndReport("moving the start", err)
	}

	l.filesMu.Lock()
	defer l.filesMu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.startOffset, l.segments = o, slices.Clone(l.segments[len(gone):])
	if len(gone) > 0 {
		base := l.segments[0].base
		l.unsavedOrigin, l.epochs = unsaved, l.epochs.between(base, l.end())
		if l.recoveryPoint.base < base {
			l.recoveryPoint = recoveryPoint{base: base, offset: base}
			l.applyFlushPolicy()
		}
	}
	l.markChanged()
	return nil
}

func (l *Log) moveStartFile(from, to record.Offset) error {
	err := l.manager.fs.Rename(l.path(from, startSuffix), l.path(to, startSuffix))
	if errors.Is(err, fs.ErrNotExist) {
		return createEmpty(l.manager.fs, l.path(to, startSuffix))
	}
	return err
}

// removeSegments deletes the files of the log's oldest segments. It deletes them in order and makes each step durable,
// so that a crash leaves no hole in the log.
func (l *Log) removeSegments(gone []*segment) error {
	for _, seg := range gone {
		seg.retire(l.manager.files)
	}
	for _, seg := range gone {
		if err := l.manager.remove(seg.summaryPath(), l.path(seg.base, originSuffix)); err != nil {
			return err
		}
		if err := l.removeDurably(seg.file.path); err != nil {
			return err
		}
	}
	return nil
}

// originAfter encodes the origin of a log that begins after a rolled segment. The caller holds syncMu.
func (l *Log) originAfter(seg *segment) ([]byte, error) {
	producers, err := l.producersAfter(seg)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return encodeFrame(&origin{l.epochs.between(seg.end.offset, seg.end.offset), producers}), nil
}

// saveOrigin writes the origin if a full disk has kept it in memory. The caller holds syncMu.
func (l *Log) saveOrigin() {
	if l.unsavedOrigin == nil {
		return
	}
	l.mu.Lock()
	path := l.path(l.segments[0].base, originSuffix)
	l.mu.Unlock()
	if err := vfs.WriteAtomic(l.manager.fs, path, l.unsavedOrigin); err != nil {
		l.manager.logger.Warn("cannot save the producer state of deleted segments", "partition", l.id, "error", err)
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unsavedOrigin = nil
}

// readOrigin returns the zero origin if none is stored. The caller holds mu, and syncMu or filesMu.
func (l *Log) readOrigin() (o origin, err error) {
	frame, base := l.unsavedOrigin, l.segments[0].base
	if frame == nil && base > 0 {
		frame, err = vfs.ReadFile(l.manager.fs, l.path(base, originSuffix))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return o, err
		}
	}
	if frame == nil {
		l.segments[0].lacksOrigin = base > 0
		return o, nil
	}
	if _, err := decodeFrame(frame, &o); err != nil {
		l.manager.logger.Warn("the producer state of deleted segments is damaged", "file", l.path(base, originSuffix), "error", err)
		l.segments[0].lacksOrigin = true
		// Without the file, the next start also sees that the origin is missing, even if it finds a summary.
		_ = l.removeDurably(l.path(base, originSuffix))
		return origin{}, nil
	}
	return o, nil
}
