package fault

import (
	"errors"
	"io/fs"
	"sync/atomic"
	"syscall"

	"github.com/kserve-broker/kserve/base/vfs"
)

// Disk is a node's disk, which can be made full. While it is full, no file can grow and no directory can be made, even
// after files are deleted. As on a real disk, an empty file needs no space, and neither does a write into allocated
// space.
type Disk struct {
	vfs.FS
	Full atomic.Bool
}

func noSpace(op, name string) error { return &fs.PathError{Op: op, Path: name, Err: syscall.ENOSPC} }

// Create implements [vfs.FS].
func (d *Disk) Create(name string) (vfs.File, error) { return d.open(d.FS.Create, name) }

// Open implements [vfs.FS].
func (d *Disk) Open(name string) (vfs.File, error) { return d.open(d.FS.Open, name) }

func (d *Disk) open(op func(string) (vfs.File, error), name string) (vfs.File, error) {
	opened, err := op(name)
	if err != nil {
		return nil, err
	}
	if conn, ok := opened.(syscall.Conn); ok {
		return &realFile{file{opened, d, name}, conn}, nil
	}
	return &file{opened, d, name}, nil
}

// MkdirAll implements [vfs.FS].
func (d *Disk) MkdirAll(dir string) error {
	if d.Full.Load() {
		if _, err := d.List(dir); errors.Is(err, fs.ErrNotExist) {
			return noSpace("mkdir", dir)
		}
	}
	return d.FS.MkdirAll(dir)
}

// Space implements [vfs.FS].
func (d *Disk) Space(dir string) (vfs.Space, error) {
	space, err := d.FS.Space(dir)
	if d.Full.Load() {
		space.Usable = 0
	}
	return space, err
}

type file struct {
	vfs.File
	disk *Disk
	name string
}

// realFile is a file on the real disk. It implements [syscall.Conn], so that sendfile can still use it.
type realFile struct {
	file
	syscall.Conn
}

func (f *file) WriteAt(p []byte, off int64) (int, error) {
	if err := f.fits("write", off+int64(len(p))); err != nil {
		return 0, err
	}
	return f.File.WriteAt(p, off)
}

func (f *file) Allocate(size int64) error {
	if err := f.fits("allocate", size); err != nil {
		return err
	}
	return f.File.Allocate(size)
}

func (f *file) fits(op string, end int64) error {
	if !f.disk.Full.Load() {
		return nil
	}
	size, err := f.Size()
	if err == nil && end > size {
		return noSpace(op, f.name)
	}
	return err
}
