package vfs

import (
	"errors"
	"syscall"
)

// OutOfDescriptors reports whether a file could not be opened because the process or the system has too many open
// files. That condition is temporary, and does not mean that the file or the disk is faulty.
func OutOfDescriptors(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}
