package vfs

import (
	"sync/atomic"
	"syscall"
	"time"
)

// slowestRate is how many bytes a second a working disk is taken to sync at the least.
const slowestRate = 1 << 20

// task is an operation under way, or all the writes to one open file.
type task struct {
	op   Op
	name string
	// syncBytes is how much a sync may have to write.
	syncBytes int64
	// Each write adds its length and one to begun, and then to ended. They differ while it is under way.
	begun, ended atomic.Int64
	// listed is set while the task is among the watch's.
	listed atomic.Bool

	// The rest is guarded by Watch.mu.
	lastEnded int64
	// waited is for how long it has not moved, and idle for how long of that no write or sync at all has returned.
	waited, idle time.Duration
	// grace is the time that the syncs beside it, or the task itself, may need.
	grace time.Duration
}

// step lets a tick pass, and reports whether a write has returned in it.
func (t *task) step() (moved bool) {
	ended := t.ended.Load()
	if ended == t.lastEnded {
		t.waited += watchTick
		return false
	}
	t.lastEnded, t.waited, t.idle, t.grace = ended, 0, 0, 0
	return true
}

// finished reports whether the task has no write under way. The next one then lists it again.
func (t *task) finished() bool {
	t.listed.Store(false) // It comes first, so that a write which begins now either is seen here or sees this.
	if t.begun.Load() == t.lastEnded {
		t.waited, t.idle, t.grace = 0, 0, 0
		return true
	}
	t.listed.Store(true)
	return false
}

// overdue reports whether the task has taken longer than a working disk needs, while syncs of so many bytes are under
// way. Those may hold up any operation. A write, though, waits no longer than the patience for a disk on which nothing moves.
func (t *task) overdue(patience time.Duration, syncing int64, diskMoved bool) bool {
	t.grace = max(t.grace, time.Duration(syncing/slowestRate)*time.Second)
	t.idle += watchTick
	if diskMoved {
		t.idle = 0
	}
	return t.waited > patience+t.grace || t.op == OpWrite && t.idle > patience
}

// do runs an operation other than a write.
func (w *Watch) do(op Op, name string, syncBytes int64, operation func() error) error {
	t := &task{op: op, name: name, syncBytes: syncBytes}
	t.begun.Store(1)
	w.list(t)
	err := operation()
	if IsFull(err) {
		w.refused(err, 0)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.tasks, t)
	w.synced = w.synced || op == OpSync
	return err
}

// Create implements [FS].
func (w *Watch) Create(name string) (File, error) { return w.open(OpCreate, name, w.FS.Create) }

// Open implements [FS].
func (w *Watch) Open(name string) (File, error) { return w.open(OpOpen, name, w.FS.Open) }

func (w *Watch) open(op Op, name string, open func(string) (File, error)) (File, error) {
	var opened File
	err := w.do(op, name, 0, func() (err error) {
		opened, err = open(name)
		return err
	})
	if err != nil {
		return nil, err
	}
	f := &watchedFile{File: opened, watch: w, writes: task{op: OpWrite, name: name}}
	f.inherits.Store(op == OpOpen)
	if conn, ok := opened.(syscall.Conn); ok {
		return &watchedConnFile{f, conn}, nil
	}
	return f, nil
}

// Rename implements [FS].
func (w *Watch) Rename(oldName, newName string) error {
	return w.do(OpRename, oldName, 0, func() error { return w.FS.Rename(oldName, newName) })
}

// Remove implements [FS].
func (w *Watch) Remove(name string) error {
	return w.do(OpRemove, name, 0, func() error { return w.FS.Remove(name) })
}

// RemoveAll implements [FS].
func (w *Watch) RemoveAll(name string) error {
	return w.do(OpRemove, name, 0, func() error { return w.FS.RemoveAll(name) })
}

// MkdirAll implements [FS].
func (w *Watch) MkdirAll(dir string) error {
	return w.do(OpMkdir, dir, 0, func() error { return w.FS.MkdirAll(dir) })
}

// SyncDir implements [FS].
func (w *Watch) SyncDir(dir string) error {
	return w.do(OpSyncDir, dir, 0, func() error { return w.FS.SyncDir(dir) })
}

type watchedFile struct {
	File
	watch  *Watch
	writes task
	// syncedAt is what writes.ended was at the last sync.
	syncedAt atomic.Int64
	// inherits is set until the first sync of a file that others may have written to, which may have all of it to write.
	inherits atomic.Bool
}

// watchedConnFile is a file of the real disk, which keeps its way to sendfile.
type watchedConnFile struct {
	*watchedFile
	syscall.Conn
}

func (f *watchedFile) WriteAt(p []byte, off int64) (int, error) {
	size := int64(len(p))
	f.writes.begun.Add(size + 1)
	if !f.writes.listed.Load() {
		f.watch.list(&f.writes)
	}
	n, err := f.File.WriteAt(p, off)
	f.writes.ended.Add(size + 1)
	if err != nil {
		f.watch.refused(err, size)
	}
	return n, err
}

func (f *watchedFile) Sync() error {
	written := f.writes.ended.Load()
	bytes := written - f.syncedAt.Swap(written)
	if f.inherits.Swap(false) {
		size, _ := f.Size() // Without it, the sync merely gets less time.
		bytes = max(bytes, size)
	}
	return f.watch.do(OpSync, f.writes.name, bytes, f.File.Sync)
}

func (f *watchedFile) Truncate(size int64) error {
	return f.watch.do(OpTruncate, f.writes.name, 0, func() error { return f.File.Truncate(size) })
}

func (f *watchedFile) Allocate(size int64) error {
	return f.watch.do(OpAllocate, f.writes.name, 0, func() error { return f.File.Allocate(size) })
}
