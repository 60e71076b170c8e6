package vfs

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

// ReadFile returns a file's contents.
func ReadFile(fs FS, name string) ([]byte, error) {
	f, err := fs.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	size, err := f.Size()
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	n, err := f.ReadAt(data, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return data[:n], nil
}

// WriteAtomic durably replaces a file's contents, by way of name+".tmp". After an error or a
// power loss the file is either as it was or complete.
func WriteAtomic(fs FS, name string, data []byte) error {
	tmp := name + ".tmp"
	err := writeSynced(fs, tmp, data)
	if err == nil {
		err = fs.Rename(tmp, name)
	}
	if err != nil {
		_ = fs.Remove(tmp) // If it stays, the next attempt overwrites it.
		return err
	}
	return fs.SyncDir(filepath.Dir(name))
}

func writeSynced(fs FS, name string, data []byte) error {
	f, err := fs.Create(name)
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := f.WriteAt(data, 0); err != nil {
		return err
	}
	return f.Sync()
}

// MkdirDurable makes a directory and its missing parents so that they survive a power loss.
func MkdirDurable(fs FS, dir string) error {
	dir = filepath.Clean(dir)
	parent := filepath.Dir(dir)
	if parent == dir {
		return nil
	}
	switch f, err := fs.Open(dir); {
	case err == nil:
		f.Close()
		return pathError("mkdir", dir, syscall.ENOTDIR)
	case errors.Is(err, syscall.EISDIR):
		// An earlier attempt may have stopped after making the directory and before syncing its parent. If we may not
		// open the parent, somebody else made the directory, and no sync is needed.
		if err := fs.SyncDir(parent); !errors.Is(err, os.ErrPermission) {
			return err
		}
		return nil
	case !errors.Is(err, os.ErrNotExist):
		return err
	}
	if err := MkdirDurable(fs, parent); err != nil {
		return err
	}
	if err := fs.MkdirAll(dir); err != nil {
		return err
	}
	return fs.SyncDir(parent)
}

// IsFull reports whether err means that the disk is full or the user's quota is used up.
func IsFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, errDiskFull) || errors.Is(err, errOverQuota)
}
