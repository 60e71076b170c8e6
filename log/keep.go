package log

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/kserve-broker/kserve/base/setaside"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/protocol/record"
)

// keepPause is the least time from one failed copy of a log's records to the next, since each may write a whole segment.
const keepPause = 30 * time.Second

// SetAside is [Store.Delete] for a log that must be kept: it moves the directory, whole, to the store's
// set-aside folder and logs where. An id without a topic id names a directory whose own is unreadable.
func (s *Store) SetAside(id ID, reason string) error {
	return s.dispose(id, "setting aside", func() error {
		s.mu.Lock()
		owner, exists := s.directories[id.String()]
		s.mu.Unlock()
		if !exists || owner != id && owner != (ID{}) {
			return nil
		}
		if err := s.moveAside(id, reason); err != nil {
			return err
		}
		// Where the disk ignores case, whatever has the name from here on may be another topic's.
		s.forgetDirectory(id)
		return nil
	})
}

// moveAside moves whatever has the name of a partition's directory.
func (s *Store) moveAside(id ID, reason string) error {
	kept, err := setaside.Move(s.fs, s.dir, s.path(id), reason)
	if kept != "" {
		s.logger.Warn("a log is set aside: "+reason, "partition", id.String(), "kept", kept)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// clearWay sets aside a directory that has appeared under the name of a new log's, unless it is another log's.
func (s *Store) clearWay(id ID) error {
	// Asking the disk, not the store's own list, also finds a name that differs only in case.
	_, err := s.fs.List(s.path(id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	s.dirMu.Lock()
	defer s.dirMu.Unlock()
	if s.hasDirectoryLike(id.String()) {
		return errors.New(s.path(id) + " belongs to another topic, perhaps one whose name differs only in case: delete one of the two")
	}
	return s.moveAside(id, "it was put here while the broker ran, and is in the way of a partition of the same name")
}

func (s *Store) hasDirectoryLike(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for other := range s.directories {
		if strings.EqualFold(other, name) {
			return true
		}
	}
	return false
}

// TruncateKeeping is [Log.Truncate], but puts the batches that it drops into the store's set-aside folder, as
// segments, and logs where. It copies part of one segment and moves the later ones, so it needs room for that part.
func (l *Log) TruncateKeeping(to record.Offset, reason string) error {
	if err := l.keepFrom(to, reason); err != nil {
		return err
	}
	return l.Truncate(to)
}

// keepFrom sets aside every batch that ends above an offset. Those in the offset's own segment stay in the log too.
func (l *Log) keepFrom(from record.Offset, reason string) error {
	defer l.excludeCleaning()()
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.cutMu.Lock()
	defer l.cutMu.Unlock()
	l.mu.Lock()
	from = max(from, l.start())
	end := l.end()
	if l.err != nil || from >= end {
		defer l.mu.Unlock()
		return l.err
	}
	i := l.segmentAt(from)
	v := l.view(l.segments[i])
	l.mu.Unlock()
	at, _, err := v.seek(func(b boundary) bool { return b.offset <= from })
	if err != nil {
		return l.searchFailed(err)
	}

	if err := l.mayCopy(v.end.pos - at.pos); err != nil {
		return err
	}
	disk := l.store.fs
	kept, err := setaside.Reserve(disk, l.store.dir, l.id.String(), reason)
	if err != nil {
		return &diskError{l.id, "setting records aside", err}
	}
	if err := l.copyTail(v, at, kept); err != nil {
		return l.discardCopy(kept, &diskError{l.id, "setting records aside", err})
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	err = l.cutBack(i, v.end, min(l.highWatermark, v.end.offset), func(segment string) error {
		if err := disk.Rename(segment, filepath.Join(kept, filepath.Base(segment))); err != nil {
			return err
		}
		return errors.Join(disk.SyncDir(kept), disk.SyncDir(filepath.Dir(segment)))
	})
	if err != nil && l.err == nil {
		return l.discardCopy(kept, err) // The log is unchanged, and the next try makes its own copy.
	}
	l.store.logger.Warn("records are set aside: "+reason, "partition", l.id.String(), "from", at.offset, "to", end, "kept", kept)
	l.publish()
	return err
}

// mayCopy refuses a copy of so many bytes that would only fill the disk, or that follows a failed one too soon.
func (l *Log) mayCopy(bytes int64) error {
	if time.Now().Before(l.keepRetry) {
		return l.keepFailure
	}
	if space, err := l.store.fs.Space(l.store.dir); err == nil && space.Usable < bytes {
		return &diskError{l.id, fmt.Sprintf("setting %d bytes of records aside", bytes), syscall.ENOSPC}
	}
	return nil
}

// discardCopy removes a copy that has failed, and puts off the next.
func (l *Log) discardCopy(dir string, cause error) error {
	l.keepFailure, l.keepRetry = errors.Join(cause, l.store.fs.RemoveAll(dir)), time.Now().Add(keepPause)
	return l.keepFailure
}

// copyTail durably copies a segment from a boundary on, as a segment of a new directory.
func (l *Log) copyTail(v view, from boundary, dir string) error {
	disk := l.store.fs
	if err := vfs.MkdirDurable(disk, dir); err != nil {
		return err
	}
	f, err := disk.Create(filepath.Join(dir, segmentName(from.offset)))
	if err != nil {
		return err
	}
	defer f.Close()
	w := window{files: l.store.files, file: v.seg.file, size: v.end.pos}
	for pos := from.pos; pos < w.size; pos += scanRead {
		data, err := w.bytes(pos, int(min(scanRead, w.size-pos)))
		if err != nil {
			return err
		}
		if _, err := f.WriteAt(data, pos-from.pos); err != nil {
			return err
		}
	}
	if err := f.Sync(); err != nil {
		return err
	}
	return disk.SyncDir(dir)
}
