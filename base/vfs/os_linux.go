package vfs

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func syncData(f *os.File) error {
	return control(f, "sync", func(fd uintptr) error {
		return uninterrupted(func() error { return unix.Fdatasync(int(fd)) })
	})
}

func allocate(f *os.File, size int64) error {
	if size <= 0 {
		return nil
	}
	err := control(f, "allocate", func(fd uintptr) error {
		return uninterrupted(func() error { return unix.Fallocate(int(fd), 0, 0, size) })
	})
	if errors.Is(err, errors.ErrUnsupported) {
		return writeZeros(f, size)
	}
	return err
}

// blockBytes returns the unit of a volume's block counts. Bsize is only the preferred size of a transfer, and for a
// directory shared into a container it can be hundreds of times larger.
func blockBytes(volume *unix.Statfs_t) uint64 { return uint64(volume.Frsize) }
