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

// setAsideBackoff is how long a log waits after a failed attempt to set records aside, because each attempt may copy a
// whole segment.
const setAsideBackoff = 30 * time.Second

// SetAside removes a log as [Manager.Delete] does, but keeps its data: it moves the whole directory to the set-aside
// folder and logs the new path. An id without a topic id stands for a directory whose identity file is unreadable.
func (m *Manager) SetAside(id ID, reason string) error {
	return m.closeAndRemove(id, "setting aside", func() error {
		m.mu.Lock()
		owner, exists := m.directories[id.String()]
		m.mu.Unlock()
		if !exists || owner != id && owner != (ID{}) {
			return nil
		}
		if err := m.moveAside(id, reason); err != nil {
			return err
		}
		// On a case-insensitive file system, this name may from now on lead to another topic's directory.
		m.forgetDirectory(id)
		return nil
	})
}

// moveAside moves whatever has the name of a partition's directory to the set-aside folder.
func (m *Manager) moveAside(id ID, reason string) error {
	kept, err := setaside.Move(m.fs, m.dir, m.path(id), reason)
	if kept != "" {
		m.logger.Warn("a log is set aside: "+reason, "partition", id.String(), "kept", kept)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// setAsideConflicting sets aside an unknown directory that has the name which a new log needs. It returns an error if
// the directory belongs to another log.
func (m *Manager) setAsideConflicting(id ID) error {
	// The disk is asked instead of the manager's own list, so that a name which differs only in case is found too.
	_, err := m.fs.List(m.path(id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	m.dirMu.Lock()
	defer m.dirMu.Unlock()
	if m.hasDirectoryLike(id.String()) {
		return errors.New(m.path(id) + " belongs to another topic, perhaps one whose name differs only in case: delete one of the two")
	}
	return m.moveAside(id, "it was put here while the broker ran, and is in the way of a partition of the same name")
}

func (m *Manager) hasDirectoryLike(name string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for other := range m.directories {
		if strings.EqualFold(other, name) {
			return true
		}
	}
	return false
}

// TruncateAndSetAside truncates as [Log.Truncate] does, but saves the dropped batches as segments in the set-aside
// folder, and logs the path. It copies the tail of one segment and moves the later ones, so it needs free space for
// that tail.
func (l *Log) TruncateAndSetAside(to record.Offset, reason string) error {
	if err := l.setAsideFrom(to, reason); err != nil {
		return err
	}
	return l.Truncate(to)
}

// setAsideFrom sets aside every batch that ends above an offset. The batches in the segment that holds the offset are
// copied, so they also stay in the log.
func (l *Log) setAsideFrom(from record.Offset, reason string) error {
	defer l.pauseCleaning()()
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.filesMu.Lock()
	defer l.filesMu.Unlock()
	l.mu.Lock()
	from = max(from, l.startOffset)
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
	disk := l.manager.fs
	kept, err := setaside.Reserve(disk, l.manager.dir, l.id.String(), reason)
	if err != nil {
		return &diskError{l.id, "setting records aside", err}
	}
	if err := l.copyTail(v, at, kept); err != nil {
		return l.discardCopy(kept, &diskError{l.id, "setting records aside", err})
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	err = l.truncateTo(i, v.end, min(l.highWatermark, v.end.offset), func(segment string) error {
		if err := disk.Rename(segment, filepath.Join(kept, filepath.Base(segment))); err != nil {
			return err
		}
		return errors.Join(disk.SyncDir(kept), disk.SyncDir(filepath.Dir(segment)))
	})
	if err != nil && l.err == nil {
		return l.discardCopy(kept, err) // The log is unchanged, and the next try makes its own copy.
	}
	l.manager.logger.Warn("records are set aside: "+reason, "partition", l.id.String(), "from", at.offset, "to", end, "kept", kept)
	l.updateCheckpoint()
	return err
}

// mayCopy returns an error if a copy of the given size would not fit on the disk, or if the last copy failed too
// recently.
func (l *Log) mayCopy(bytes int64) error {
	if time.Now().Before(l.setAsideRetry) {
		return l.setAsideErr
	}
	if space, err := l.manager.fs.Space(l.manager.dir); err == nil && space.Usable < bytes {
		return &diskError{l.id, fmt.Sprintf("setting %d bytes of records aside", bytes), syscall.ENOSPC}
	}
	return nil
}

// discardCopy removes a failed copy, and delays the next attempt by setAsideBackoff.
func (l *Log) discardCopy(dir string, cause error) error {
	l.setAsideErr, l.setAsideRetry = errors.Join(cause, l.manager.fs.RemoveAll(dir)), time.Now().Add(setAsideBackoff)
	return l.setAsideErr
}

// copyTail durably copies a segment from a boundary on, as a segment of a new directory.
func (l *Log) copyTail(v segmentView, from boundary, dir string) error {
	disk := l.manager.fs
	if err := vfs.MkdirDurable(disk, dir); err != nil {
		return err
	}
	f, err := disk.Create(filepath.Join(dir, segmentName(from.offset)))
	if err != nil {
		return err
	}
	defer f.Close()
	w := segmentReader{files: l.manager.files, file: v.seg.file, size: v.end.pos}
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
