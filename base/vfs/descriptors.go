package vfs

import (
	"errors"
	"syscall"
)

// OutOfDescriptors reports whether a file could not be opened because the process or the system has too many open.
// That passes, and says nothing about the file or the disk.
func OutOfDescriptors(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}
