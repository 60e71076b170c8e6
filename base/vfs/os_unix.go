//go:build unix

package vfs

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// These are the errors by which the system reports that there is no space.
const (
	errDiskFull  = syscall.ENOSPC
	errOverQuota = syscall.EDQUOT
)

// errSharingViolation is the nearest that Unix has to Windows' error for a file that another program has open.
const errSharingViolation = syscall.EBUSY

// Only the owner may access files and directories, because they hold records and credentials.
const (
	fileMode = 0o600
	dirMode  = 0o700
)

func withSharing(disk osFS) FS { return disk }

func native(name string) string { return name }

func mkdirAll(dir string) error { return os.MkdirAll(dir, dirMode) }

func openFile(name string, mode openMode) (*os.File, error) {
	switch mode {
	case readOnly:
		return os.Open(name)
	case createOrKeep:
		return openUnpolled(name, unix.O_RDWR|unix.O_CREAT)
	case createOrEmpty:
		return openUnpolled(name, unix.O_RDWR|unix.O_CREAT|unix.O_TRUNC)
	default:
		return openUnpolled(name, unix.O_RDWR)
	}
}

// openUnpolled opens a file without the system calls with which os.OpenFile tries to register every file with the
// poller.
func openUnpolled(name string, flags int) (*os.File, error) {
	var fd int
	err := uninterrupted(func() (err error) {
		fd, err = unix.Open(name, flags|unix.O_CLOEXEC, fileMode)
		return err
	})
	if err != nil {
		return nil, pathError("open", name, err)
	}
	return os.NewFile(uintptr(fd), name), nil
}

func syncDir(dir string) error {
	f, err := openUnpolled(dir, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	err = f.Sync()
	_ = f.Close()
	if errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil // Network shares and read-only images have no such operation.
	}
	return err
}

func lock(fd uintptr) error {
	err := uninterrupted(func() error { return unix.Flock(int(fd), unix.LOCK_EX|unix.LOCK_NB) })
	if errors.Is(err, unix.EWOULDBLOCK) {
		return ErrLocked
	}
	return err
}

func unlock(fd uintptr) error { return unix.Flock(int(fd), unix.LOCK_UN) }

// uninterrupted repeats a system call that a signal cut short.
func uninterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
