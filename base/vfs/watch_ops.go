package vfs

import (
	"sync/atomic"
	"syscall"
	"time"
)

// slowestRate is the lowest rate, in bytes per second, at which a working disk is assumed to sync.
const slowestRate = 1 << 20

// pendingOp tracks one operation that is in progress, or all the writes to one open file.
type pendingOp struct {
	op   Op
	name string
	// syncBytes is how much a sync may have to write.
	syncBytes int64
	// Each write adds its length plus one to begun when it starts, and to ended when it returns. The two therefore
	// differ while a write is in progress.
	begun, ended atomic.Int64
	// tracked is set while the operation is in Watch.pending.
	tracked atomic.Bool

	// The rest is guarded by Watch.mu.
	lastEnded int64
	// waited is how long the operation has made no progress. idle is for how much of that time no write or sync on the
	// whole disk has returned.
	waited, idle time.Duration
	// grace is the extra time allowed for the syncs that are in progress, including this operation if it is one.
	grace time.Duration
}

// step accounts for one tick, and reports whether a write has returned during it.
func (t *pendingOp) step() (moved bool) {
	ended := t.ended.Load()
	if ended == t.lastEnded {
		t.waited += watchTick
		return false
	}
	t.lastEnded, t.waited, t.idle, t.grace = ended, 0, 0, 0
	return true
}

// finished reports whether no write is in progress. If so, the file's next write adds it to Watch.pending again.
func (t *pendingOp) finished() bool {
	t.tracked.Store(false) // This comes first, so that a write which begins now is either seen below or sees the cleared flag.
	if t.begun.Load() == t.lastEnded {
		t.waited, t.idle, t.grace = 0, 0, 0
		return true
	}
	t.tracked.Store(true)
	return false
}

// overdue reports whether the operation has taken longer than a working disk needs. Syncs may delay any operation, so
// the limit grows with syncing, the bytes that are being synced. A write is also overdue if nothing on the disk has
// made progress for stallTimeout.
func (t *pendingOp) overdue(stallTimeout time.Duration, syncing int64, diskMoved bool) bool {
	t.grace = max(t.grace, time.Duration(syncing/slowestRate)*time.Second)
	t.idle += watchTick
	if diskMoved {
		t.idle = 0
	}
	return t.waited > stallTimeout+t.grace || t.op == OpWrite && t.idle > stallTimeout
}

// do runs an operation other than a write.
func (w *Watch) do(op Op, name string, syncBytes int64, operation func() error) error {
	t := &pendingOp{op: op, name: name, syncBytes: syncBytes}
	t.begun.Store(1)
	w.track(t)
	err := operation()
	if IsFull(err) {
		w.recordFailure(err, 0)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.pending, t)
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
	f := &watchedFile{File: opened, watch: w, writes: pendingOp{op: OpWrite, name: name}}
	f.maybeDirty.Store(op == OpOpen)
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
	writes pendingOp
	// syncedAt is the value of writes.ended at the last sync.
	syncedAt atomic.Int64
	// maybeDirty is set until the first sync of an existing file. Earlier handles may have written to it, so that sync
	// may have to write the whole file.
	maybeDirty atomic.Bool
}

// watchedConnFile is a watchedFile on the real disk. It implements [syscall.Conn], so that sendfile can still use it.
type watchedConnFile struct {
	*watchedFile
	syscall.Conn
}

func (f *watchedFile) WriteAt(p []byte, off int64) (int, error) {
	size := int64(len(p))
	f.writes.begun.Add(size + 1)
	if !f.writes.tracked.Load() {
		f.watch.track(&f.writes)
	}
	n, err := f.File.WriteAt(p, off)
	f.writes.ended.Add(size + 1)
	if err != nil {
		f.watch.recordFailure(err, size)
	}
	return n, err
}

func (f *watchedFile) Sync() error {
	written := f.writes.ended.Load()
	bytes := written - f.syncedAt.Swap(written)
	if f.maybeDirty.Swap(false) {
		size, _ := f.Size() // If Size fails, the sync is merely allowed less time.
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
