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
	// startSuffix marks an empty file whose name is the log's start. Moving the start is a rename,
	// which a full disk allows.
	startSuffix  = ".start"
	originSuffix = ".origin"
)

// origin is what deleted segments leave behind: the derived state at the base of the first that stays.
type origin struct {
	epochs    epochs // the last of theirs
	producers producers
}

func (o *origin) Fields(c *wire.Codec) {
	wire.Structs(c, (*[]EpochStart)(&o.epochs))
	c.Nested(&o.producers)
}

// AdvanceStart durably moves the log's start up to o, or to the high watermark if that is lower, and
// deletes the segments wholly below it. Producers stay known. It needs no free space, and makes no
// system call if the start is already there.
func (l *Log) AdvanceStart(o record.Offset) error {
	l.mu.Lock()
	idle, err := min(o, l.highWatermark) <= l.start(), l.err
	l.mu.Unlock()
	if idle || err != nil {
		return err
	}
	defer l.excludeCleaning()()
	return l.advance(o)
}

// advance needs cleanMu.
func (l *Log) advance(o record.Offset) error {
	l.mu.Lock()
	if l.err != nil {
		defer l.mu.Unlock()
		return l.err
	}
	var rollErr error
	o = max(min(o, l.highWatermark), l.start())
	if active := l.active(); active.end.pos > 0 && active.end.offset <= o {
		if err := l.roll(); err != nil {
			// Deleting the other segments may make the room for it.
			o, rollErr = max(active.base, l.start()), &diskError{l.id, "starting a segment", err}
		}
	}
	gone := slices.Clone(l.segments[:l.segmentAt(o)])
	l.mu.Unlock()

	if err := l.detach(o, gone); err != nil {
		return err
	}
	if err := l.removeSegments(gone); err != nil {
		return l.failAndReport("deleting a segment", err)
	}
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.saveOrigin()
	return rollErr
}

// detach makes o the durable start, and takes the segments that are gone off the log's front.
func (l *Log) detach(o record.Offset, gone []*segment) error {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	var unsaved []byte
	if len(gone) > 0 {
		last := gone[len(gone)-1]
		frame, err := l.originAfter(last)
		if err == nil {
			err = vfs.WriteAtomic(l.store.fs, l.path(last.end.offset, originSuffix), frame)
		}
		if vfs.IsFull(err) {
			unsaved = frame
		} else if err != nil {
			return &diskError{l.id, "saving the producer state", err}
		}
	}
	l.mu.Lock()
	from, newDirectory := l.floor, l.newDirectory
	l.mu.Unlock()
	if err := l.moveStartFile(from, o); err != nil {
		return &diskError{l.id, "moving the start", err}
	}
	if err := l.syncFiles(nil, true, newDirectory); err != nil {
		return l.failAndReport("moving the start", err)
	}

	l.cutMu.Lock()
	defer l.cutMu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.floor, l.segments = o, slices.Clone(l.segments[len(gone):])
	if base := l.segments[0].base; len(gone) > 0 {
		l.unsavedOrigin, l.epochs = unsaved, l.epochs.between(base, l.end())
		if l.synced.base < base {
			l.synced = syncedPoint{base: base, offset: base}
			l.applyFlushPolicy()
		}
	}
	l.markChanged()
	return nil
}

func (l *Log) moveStartFile(from, to record.Offset) error {
	err := l.store.fs.Rename(l.path(from, startSuffix), l.path(to, startSuffix))
	if errors.Is(err, fs.ErrNotExist) {
		return createEmpty(l.store.fs, l.path(to, startSuffix))
	}
	return err
}

// removeSegments deletes the files of what was the log's front. It works from the first, one durable
// step at a time, so that a crash leaves no hole.
func (l *Log) removeSegments(gone []*segment) error {
	for _, seg := range gone {
		seg.retire(l.store.files)
	}
	for _, seg := range gone {
		if err := l.store.remove(seg.summaryPath(), l.path(seg.base, originSuffix)); err != nil {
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
	if err := vfs.WriteAtomic(l.store.fs, path, l.unsavedOrigin); err != nil {
		l.store.logger.Warn("cannot save the producer state of deleted segments", "partition", l.id, "error", err)
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unsavedOrigin = nil
}

// readOrigin returns the zero origin if none is stored. The caller holds mu, and syncMu or cutMu.
func (l *Log) readOrigin() (o origin, err error) {
	frame, base := l.unsavedOrigin, l.segments[0].base
	if frame == nil && base > 0 {
		frame, err = vfs.ReadFile(l.store.fs, l.path(base, originSuffix))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return o, err
		}
	}
	if frame == nil {
		l.segments[0].lacksOrigin = base > 0
		return o, nil
	}
	if _, err := decodeFrame(frame, &o); err != nil {
		l.store.logger.Warn("the producer state of deleted segments is damaged", "file", l.path(base, originSuffix), "error", err)
		l.segments[0].lacksOrigin = true
		_ = l.removeDurably(l.path(base, originSuffix)) // so that the next start notices too, even if it finds a summary
		return origin{}, nil
	}
	return o, nil
}
