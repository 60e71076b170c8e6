package vfs

import (
	"io"
	"os"
)

// OS returns the real disk. The files and directories that it makes are closed to other users.
func OS() FS { return withSharing(osFS{syncs: true}) }

// Ephemeral returns the real disk with Sync and SyncDir left out, for data that need not outlive
// the machine.
func Ephemeral() FS { return withSharing(osFS{}) }

type osFS struct{ syncs bool }

// openMode says what opening a name does about its presence and contents.
type openMode int

const (
	mustExist openMode = iota
	readOnly
	createOrKeep
	createOrEmpty
)

func (o osFS) Create(name string) (File, error) { return o.open(name, createOrEmpty) }
func (o osFS) Open(name string) (File, error)   { return o.open(name, mustExist) }

func (osFS) OpenToRead(name string) (Reader, error) { return openFile(name, readOnly) }

func (o osFS) open(name string, mode openMode) (File, error) {
	f, err := openFile(name, mode)
	if err != nil {
		return nil, err
	}
	return &osFile{f, o.syncs}, nil
}

func (osFS) Rename(oldName, newName string) error { return os.Rename(native(oldName), native(newName)) }
func (osFS) Remove(name string) error             { return os.Remove(native(name)) }
func (osFS) RemoveAll(name string) error          { return os.RemoveAll(native(name)) }
func (osFS) MkdirAll(dir string) error            { return mkdirAll(dir) }

func (osFS) List(dir string) ([]Entry, error) {
	found, err := os.ReadDir(native(dir))
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, len(found))
	for i, e := range found {
		entries[i] = Entry{e.Name(), e.IsDir()}
	}
	return entries, nil
}

func (o osFS) SyncDir(dir string) error {
	if !o.syncs {
		return nil
	}
	return syncDir(dir)
}

func (osFS) Lock(name string) (io.Closer, error) {
	f, err := openFile(name, createOrKeep)
	if err != nil {
		return nil, err
	}
	if err := control(f, "lock", lock); err != nil {
		_ = f.Close()
		return nil, err
	}
	return heldLock{f}, nil
}

type heldLock struct{ file *os.File }

// Close unlocks explicitly, because a child process between fork and exec shares the descriptor, and would keep the
// lock held after a plain close.
func (l heldLock) Close() error {
	_ = control(l.file, "unlock", unlock)
	return l.file.Close()
}

type osFile struct {
	*os.File
	syncs bool
}

func (f *osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (f *osFile) Allocate(size int64) error { return allocate(f.File, size) }

func (f *osFile) Sync() error {
	if !f.syncs {
		return nil
	}
	return syncData(f.File)
}

// writeZeros reserves space where the system has no call for it.
func writeZeros(f *os.File, size int64) error {
	const chunk = 256 << 10
	info, err := f.Stat()
	if err != nil || info.Size() >= size {
		return err
	}
	zeros := make([]byte, min(chunk, size-info.Size()))
	for at := info.Size(); at < size; at += chunk {
		if _, err := f.WriteAt(zeros[:min(chunk, size-at)], at); err != nil {
			return err
		}
	}
	return nil
}

// control runs a system call on f's descriptor, which cannot be closed meanwhile.
func control(f *os.File, op string, call func(fd uintptr) error) error {
	conn, err := f.SyscallConn()
	if err != nil {
		return err
	}
	if conn.Control(func(fd uintptr) { err = call(fd) }) != nil {
		err = os.ErrClosed
	}
	return pathError(op, f.Name(), err)
}

// pathError wraps err with the operation and the path. It returns nil if err is nil.
func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &os.PathError{Op: op, Path: name, Err: err}
}
