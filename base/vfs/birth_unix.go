//go:build unix && !linux

package vfs

import "golang.org/x/sys/unix"

// Birth is the inode number, because on these systems a copy can keep the time of creation.
func (osFS) Birth(dir string) (uint64, error) {
	var stat unix.Stat_t
	err := unix.Stat(dir, &stat)
	return stat.Ino, pathError("stat", dir, err)
}

// Times cannot tell, because a copy can keep the time of creation.
func (osFS) Times(string) Times { return Times{} }
