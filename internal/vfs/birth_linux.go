package vfs

import "golang.org/x/sys/unix"

// Birth prefers the time of creation, which no tool can set. An inode number is the second choice,
// because a copy to a new volume may get the same one.
func (osFS) Birth(dir string) (uint64, error) {
	var stat unix.Statx_t
	err := uninterrupted(func() error { return unix.Statx(unix.AT_FDCWD, dir, 0, unix.STATX_BTIME|unix.STATX_INO, &stat) })
	if stat.Mask&unix.STATX_BTIME == 0 {
		return stat.Ino, pathError("statx", dir, err)
	}
	return uint64(stat.Btime.Sec)*1e9 + uint64(stat.Btime.Nsec), nil
}
