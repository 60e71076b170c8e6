package log

import (
	"cmp"
	"sync"

	"github.com/kserve-broker/kserve/base/vfs"
)

// defaultMaxOpenFiles is the most files that stay open while unused, however high the descriptor limit is.
// A log whose file was evicted pays one open at its next use.
const defaultMaxOpenFiles = 1024

// file is a file that the fileCache opens on demand.
type file struct {
	path    string
	evicted func() // if set, it is called when the file closes, to free data cached with it

	// Guarded by fileCache.mu. Whoever holds a reference may use handle without it.
	handle       vfs.File
	refs         int
	pins         int // how many of the references belong to fetch responses
	retired      bool
	older, newer *file // set while open and unreferenced

	syncMu  sync.Mutex
	syncErr error
}

// sync syncs the file, to which the caller holds a reference. The kernel reports a failed write-back to only one
// caller, so syncs run one at a time and a failure is remembered.
func (f *file) sync() error {
	f.syncMu.Lock()
	defer f.syncMu.Unlock()
	if f.syncErr == nil {
		f.syncErr = f.handle.Sync()
	}
	return f.syncErr
}

// fileCache bounds a manager's file descriptors by closing the least recently used files. A file stays open while it is
// referenced, so the limit is exceeded only while more files than that are in use at once.
type fileCache struct {
	fs    vfs.FS
	limit int

	mu   sync.Mutex
	open int
	// pinned counts the files that fetch responses keep open. maxPinned is its limit, or 0 for no limit.
	pinned, maxPinned int
	idle              file // the head of a ring of unreferenced open files; idle.newer is closed next
}

// newFileCache returns a cache that may use the given number of descriptors. With 0, only defaultMaxOpenFiles limits
// it.
func newFileCache(fs vfs.FS, descriptors int) *fileCache {
	c := &fileCache{fs: fs, limit: min(cmp.Or(descriptors, defaultMaxOpenFiles), defaultMaxOpenFiles), maxPinned: descriptors}
	c.idle.older, c.idle.newer = &c.idle, &c.idle
	return c
}

// acquire takes a reference to f, which keeps it open until release.
func (c *fileCache) acquire(f *file) error {
	c.mu.Lock()
	if f.handle != nil {
		c.unlink(f)
		f.refs++
		c.mu.Unlock()
		return nil
	}
	c.mu.Unlock()
	handle, err := c.fs.Open(f.path)
	if vfs.OutOfDescriptors(err) && c.closeIdleHalf() {
		handle, err = c.fs.Open(f.path)
	}
	if err != nil {
		return err
	}
	c.adopt(f, handle)
	return nil
}

// closeIdleHalf closes unused files until only half as many files are open, and reports whether it has closed any.
func (c *fileCache) closeIdleHalf() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := c.open
	c.trimTo(before / 2)
	return c.open < before
}

// pin marks a reference as held by a fetch response, which a slow client can keep for long. It reports false if too
// many files are pinned. Half of the limit is reserved for the first file of each response, so that a few fetches of
// many partitions cannot block all others.
func (c *fileCache) pin(f *file, first bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.pins == 0 {
		if c.maxPinned > 0 && (c.pinned >= c.maxPinned || !first && c.pinned >= c.maxPinned/2) {
			return false
		}
		c.pinned++
	}
	f.pins++
	return true
}

// unpin releases a reference that was pinned.
func (c *fileCache) unpin(f *file) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f.pins--
	if f.pins == 0 {
		c.pinned--
	}
	c.unreference(f)
}

// adopt is acquire for a caller that has opened the file itself.
func (c *fileCache) adopt(f *file, handle vfs.File) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f.refs++
	if f.handle != nil { // a concurrent reader has opened it first
		c.unlink(f)
		handle.Close()
		return
	}
	f.handle = handle
	c.open++
	c.trim()
}

func (c *fileCache) release(f *file) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unreference(f)
}

func (c *fileCache) unreference(f *file) {
	f.refs--
	switch {
	case f.refs > 0:
	case f.retired:
		c.close(f)
	default:
		f.older, f.newer = c.idle.older, &c.idle
		f.older.newer, c.idle.older = f, f
		c.trim()
	}
}

// with calls use while f is open.
func (c *fileCache) with(f *file, use func(vfs.File) error) error {
	if err := c.acquire(f); err != nil {
		return err
	}
	defer c.release(f)
	return use(f.handle)
}

// retire closes f as soon as nobody uses it.
func (c *fileCache) retire(f *file) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f.retired = true
	if f.handle != nil && f.refs == 0 {
		c.close(f)
	}
}

func (c *fileCache) trim() { c.trimTo(c.limit) }

func (c *fileCache) trimTo(limit int) {
	for c.open > limit && c.idle.newer != &c.idle {
		c.close(c.idle.newer)
	}
}

func (c *fileCache) close(f *file) {
	c.unlink(f)
	f.handle.Close()
	f.handle = nil
	c.open--
	if f.evicted != nil {
		f.evicted()
	}
}

func (*fileCache) unlink(f *file) {
	if f.older != nil {
		f.older.newer, f.newer.older = f.newer, f.older
		f.older, f.newer = nil, nil
	}
}
