package vfs

import (
	"time"

	"golang.org/x/sys/unix"
)

// Birth returns the directory's creation time, which no tool can set. The inode number is only the fallback, because a
// copy on a new volume may get the same one.
func (osFS) Birth(dir string) (uint64, error) {
	var stat unix.Statx_t
	err := uninterrupted(func() error { return unix.Statx(unix.AT_FDCWD, dir, 0, unix.STATX_BTIME|unix.STATX_INO, &stat) })
	if stat.Mask&unix.STATX_BTIME == 0 {
		return stat.Ino, pathError("statx", dir, err)
	}
	return uint64(stat.Btime.Sec)*1e9 + uint64(stat.Btime.Nsec), nil
}

func (osFS) Times(name string) Times {
	const both = unix.STATX_BTIME | unix.STATX_MTIME
	var stat unix.Statx_t
	err := uninterrupted(func() error { return unix.Statx(unix.AT_FDCWD, name, 0, both, &stat) })
	if err != nil || stat.Mask&both != both {
		return Times{}
	}
	return Times{Made: time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec)), Modified: time.Unix(stat.Mtime.Sec, int64(stat.Mtime.Nsec))}
}
