//go:build unix && !linux

package vfs

import "golang.org/x/sys/unix"

// Birth returns the inode number, because on these systems a copy can keep the creation time.
func (osFS) Birth(dir string) (uint64, error) {
	var stat unix.Stat_t
	err := unix.Stat(dir, &stat)
	return stat.Ino, pathError("stat", dir, err)
}

// Times returns zero times, because on these systems a copy can keep the creation time.
func (osFS) Times(string) Times { return Times{} }
