package log

import (
	"cmp"
	"sync"

	"github.com/kserve-broker/kserve/base/vfs"
)

// defaultMaxOpenFiles is the most files that stay open while unused, however high the descriptor limit is.
// A log whose file was evicted pays one open at its next use.
const defaultMaxOpenFiles = 1024

// file is a name that the cache opens on demand.
type file struct {
	path    string
	evicted func() // if set, frees what is worth keeping only while the file is open

	// Guarded by fileCache.mu. Whoever holds a reference may use handle without it.
	handle       vfs.File
	refs         int
	loans        int // the references that are for fetch answers
	retired      bool
	older, newer *file // set while open and unreferenced

	syncMu  sync.Mutex
	syncErr error
}

// sync needs a reference. The kernel reports a failed write-back to one caller only, so syncs take
// turns and a failure is remembered.
func (f *file) sync() error {
	f.syncMu.Lock()
	defer f.syncMu.Unlock()
	if f.syncErr == nil {
		f.syncErr = f.handle.Sync()
	}
	return f.syncErr
}

// fileCache bounds a store's descriptors by closing the least recently used. Referenced files stay
// open, so the bound is exceeded only while more than that are in use at once.
type fileCache struct {
	fs    vfs.FS
	limit int

	mu   sync.Mutex
	open int
	// lent counts the files that fetch answers keep open, and maxLent bounds that unless it is 0.
	lent, maxLent int
	idle          file // head of a ring: idle.newer is the next to go
}

// newFileCache returns a cache that may use so many descriptors, or with 0 any number.
func newFileCache(fs vfs.FS, descriptors int) *fileCache {
	c := &fileCache{fs: fs, limit: min(cmp.Or(descriptors, defaultMaxOpenFiles), defaultMaxOpenFiles), maxLent: descriptors}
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
	if vfs.OutOfDescriptors(err) && c.shed() {
		handle, err = c.fs.Open(f.path)
	}
	if err != nil {
		return err
	}
	c.adopt(f, handle)
	return nil
}

// shed closes half of the open files, as far as they are unused, and reports whether it has closed any.
func (c *fileCache) shed() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := c.open
	c.trimTo(before / 2)
	return c.open < before
}

// lend marks a reference as one that a client can prolong, and reports false if too many files are held that way.
// Half of them are kept for the first file of an answer, so that a few wide fetches cannot stop all others.
func (c *fileCache) lend(f *file, first bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.loans == 0 {
		if c.maxLent > 0 && (c.lent >= c.maxLent || !first && c.lent >= c.maxLent/2) {
			return false
		}
		c.lent++
	}
	f.loans++
	return true
}

// takeBack is release for a reference that was lent.
func (c *fileCache) takeBack(f *file) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f.loans--
	if f.loans == 0 {
		c.lent--
	}
	c.unreference(f)
}

// adopt is acquire for a caller that has opened the file itself.
func (c *fileCache) adopt(f *file, handle vfs.File) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f.refs++
	if f.handle != nil { // a concurrent reader was faster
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
