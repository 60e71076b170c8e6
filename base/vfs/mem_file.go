package vfs

import (
	"io"
	"os"
	"syscall"
)

// contents keeps a file's bytes twice: as reads see them, and as they would survive a power loss. Applying changes to
// disk gives cache, except for data that a failed Sync has forgotten.
type contents struct {
	cache   []byte   // what reads see
	disk    []byte   // what is certain to survive
	changes []change // not yet synced, oldest first
	refs    int      // counts the file's name and its handles
	locked  bool
	// removeOnClose is the name of a file that was removed under Windows' rules while it was open.
	removeOnClose *dirEntry
}

// change is a write of data that ends at end, an extension to end (without data), or a truncation at end.
type change struct {
	end      int64
	data     []byte
	truncate bool
}

func (c change) start() int64 { return c.end - int64(len(c.data)) }

func (c change) apply(file []byte) []byte {
	if c.truncate {
		return file[:min(c.end, int64(len(file)))]
	}
	if missing := c.end - int64(len(file)); missing > 0 {
		file = append(file, make([]byte, missing)...)
	}
	copy(file[c.start():], c.data)
	return file
}

// modify makes a change visible, and keeps a copy of it for Sync and PowerLoss.
func (m *Mem) modify(c *contents, ch change) {
	m.used -= int64(len(c.cache))
	c.cache = ch.apply(c.cache)
	m.used += int64(len(c.cache))

	if n := len(c.changes); n > 0 && len(ch.data) > 0 {
		if last := &c.changes[n-1]; len(last.data) > 0 && last.end == ch.start() {
			last.data, last.end = append(last.data, ch.data...), ch.end
			return
		}
	}
	ch.data = append([]byte(nil), ch.data...)
	c.changes = append(c.changes, ch)
}

func (m *Mem) resize(c *contents, size int64) {
	if old := int64(len(c.cache)); size != old {
		m.modify(c, change{end: size, truncate: size < old})
	}
}

// maxSize returns how long a file can get before the disk is full.
func (m *Mem) maxSize(c *contents) int64 { return int64(len(c.cache)) + max(m.capacity-m.used, 0) }

// release drops a file's name or one of its handles.
func (m *Mem) release(c *contents) {
	c.refs--
	if c.refs == 0 {
		m.used -= int64(len(c.cache))
		c.cache = nil
	}
}

// memFile is a handle on a file of a [Mem].
type memFile struct {
	mem       *Mem
	contents  *contents
	name      string
	boot      int
	holdsLock bool
	closed    bool
}

func (f *memFile) dead() bool { return f.closed || f.boot != f.mem.boot }

// locked runs an action under the disk's lock. It fails if the handle was closed or has not survived a power loss.
func (f *memFile) locked(op string, action func(*contents) error) error {
	f.mem.mu.Lock()
	defer f.mem.mu.Unlock()
	if f.dead() {
		return pathError(op, f.name, os.ErrClosed)
	}
	return pathError(op, f.name, action(f.contents))
}

// do calls the intercept function and, unless that fails the operation, runs the action as locked does.
func (f *memFile) do(op Op, action func(*contents) error) error {
	if err := f.mem.callIntercept(op, f.name); err != nil {
		return pathError(op.String(), f.name, err)
	}
	return f.locked(op.String(), action)
}

func (f *memFile) ReadAt(p []byte, off int64) (n int, err error) {
	err = f.do(OpRead, func(c *contents) error {
		if off < 0 {
			return syscall.EINVAL
		}
		n = copy(p, c.cache[min(off, int64(len(c.cache))):])
		return nil
	})
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (f *memFile) WriteAt(p []byte, off int64) (n int, err error) {
	failure := f.mem.callIntercept(OpWrite, f.name)
	if failure != nil {
		p = p[:len(p)/2]
	}
	err = f.locked("write", func(c *contents) error {
		if off < 0 {
			return syscall.EINVAL
		}
		n = int(min(int64(len(p)), max(f.mem.maxSize(c)-off, 0)))
		if n > 0 {
			f.mem.modify(c, change{end: off + int64(n), data: p[:n]})
		}
		if failure == nil && n < len(p) {
			return syscall.ENOSPC
		}
		return failure
	})
	return n, err
}

func (f *memFile) Size() (size int64, err error) {
	err = f.locked("stat", func(c *contents) error {
		size = int64(len(c.cache))
		return nil
	})
	return size, err
}

func (f *memFile) Truncate(size int64) error {
	return f.do(OpTruncate, func(*contents) error { return f.setSize(size) })
}

func (f *memFile) Allocate(size int64) error {
	return f.do(OpAllocate, func(c *contents) error { return f.setSize(max(size, int64(len(c.cache)))) })
}

func (f *memFile) setSize(size int64) error {
	switch {
	case size < 0:
		return syscall.EINVAL
	case size > f.mem.maxSize(f.contents):
		return syscall.ENOSPC
	}
	f.mem.resize(f.contents, size)
	return nil
}

func (f *memFile) Sync() error {
	failure := f.mem.callIntercept(OpSync, f.name)
	return f.locked("sync", func(c *contents) error {
		if failure != nil {
			for i := range c.changes {
				c.changes[i].data = nil // The file size that the write caused can still become durable.
			}
			return failure
		}
		for _, ch := range c.changes {
			c.disk = ch.apply(c.disk)
		}
		clear(c.changes)
		c.changes = c.changes[:0]
		return nil
	})
}

func (f *memFile) Close() error {
	m := f.mem
	m.mu.Lock()
	defer m.mu.Unlock()
	if f.closed {
		return pathError("close", f.name, os.ErrClosed)
	}
	if !f.dead() {
		if f.holdsLock {
			f.contents.locked = false
		}
		m.release(f.contents)
		m.handles--
		if p := f.contents.removeOnClose; p != nil && !p.node().inUse() {
			m.unlink(*p)
		}
	}
	f.closed = true
	return nil
}
