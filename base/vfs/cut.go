package vfs

import (
	"errors"
	"io"
	"sync/atomic"
	"syscall"
)

// ErrCut is the error that a view from [Cuttable] returns once it has been cut off.
var ErrCut = errors.New("the node was cut off from its disk")

// Cuttable returns a view of fs and a function that cuts it off, as if the process behind it had
// died: from then on every operation but Close fails with [ErrCut].
//
// The cut does not wait for operations that have already begun. Stop the view's users before
// handing the disk to their successor or to [Mem.PowerLoss].
func Cuttable(fs FS) (FS, func()) {
	view := &cutFS{fs: fs}
	return view, func() { view.cut.Store(true) }
}

type cutFS struct {
	fs  FS
	cut atomic.Bool
}

func (c *cutFS) Create(name string) (File, error) { return c.open(c.fs.Create, name) }
func (c *cutFS) Open(name string) (File, error)   { return c.open(c.fs.Open, name) }
func (c *cutFS) Remove(name string) error         { return c.do(c.fs.Remove, name) }
func (c *cutFS) RemoveAll(name string) error      { return c.do(c.fs.RemoveAll, name) }
func (c *cutFS) MkdirAll(dir string) error        { return c.do(c.fs.MkdirAll, dir) }
func (c *cutFS) SyncDir(dir string) error         { return c.do(c.fs.SyncDir, dir) }

func (c *cutFS) OpenToRead(name string) (Reader, error) { return c.Open(name) }

func (c *cutFS) do(op func(string) error, name string) error {
	if c.cut.Load() {
		return ErrCut
	}
	return op(name)
}

func (c *cutFS) open(op func(string) (File, error), name string) (File, error) {
	if c.cut.Load() {
		return nil, ErrCut
	}
	f, err := op(name)
	if err != nil {
		return nil, err
	}
	if conn, ok := f.(syscall.Conn); ok {
		return &cutConnFile{cutFile{f, &c.cut}, conn}, nil
	}
	return &cutFile{f, &c.cut}, nil
}

func (c *cutFS) Rename(oldName, newName string) error {
	if c.cut.Load() {
		return ErrCut
	}
	return c.fs.Rename(oldName, newName)
}

func (c *cutFS) List(dir string) ([]Entry, error) {
	if c.cut.Load() {
		return nil, ErrCut
	}
	return c.fs.List(dir)
}

func (c *cutFS) Lock(name string) (io.Closer, error) {
	if c.cut.Load() {
		return nil, ErrCut
	}
	return c.fs.Lock(name)
}

func (c *cutFS) Space(dir string) (Space, error) {
	if c.cut.Load() {
		return Space{}, ErrCut
	}
	return c.fs.Space(dir)
}

func (c *cutFS) Birth(dir string) (uint64, error) {
	if c.cut.Load() {
		return 0, ErrCut
	}
	return c.fs.Birth(dir)
}

func (c *cutFS) Times(name string) Times {
	if c.cut.Load() {
		return Times{}
	}
	return c.fs.Times(name)
}

type cutFile struct {
	file File
	cut  *atomic.Bool
}

func (f *cutFile) Close() error { return f.file.Close() }

func (f *cutFile) ReadAt(p []byte, off int64) (int, error) {
	if f.cut.Load() {
		return 0, ErrCut
	}
	return f.file.ReadAt(p, off)
}

func (f *cutFile) WriteAt(p []byte, off int64) (int, error) {
	if f.cut.Load() {
		return 0, ErrCut
	}
	return f.file.WriteAt(p, off)
}

func (f *cutFile) Size() (int64, error) {
	if f.cut.Load() {
		return 0, ErrCut
	}
	return f.file.Size()
}

func (f *cutFile) Truncate(size int64) error {
	if f.cut.Load() {
		return ErrCut
	}
	return f.file.Truncate(size)
}

func (f *cutFile) Allocate(size int64) error {
	if f.cut.Load() {
		return ErrCut
	}
	return f.file.Allocate(size)
}

func (f *cutFile) Sync() error {
	if f.cut.Load() {
		return ErrCut
	}
	return f.file.Sync()
}

// cutConnFile is a cutFile on the real disk. It implements [syscall.Conn], so that sendfile can still use it.
type cutConnFile struct {
	cutFile
	conn syscall.Conn
}

func (f *cutConnFile) SyscallConn() (syscall.RawConn, error) {
	if f.cut.Load() {
		return nil, ErrCut
	}
	return f.conn.SyscallConn()
}
