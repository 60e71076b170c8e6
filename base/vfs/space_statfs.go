//go:build linux || darwin

package vfs

import "golang.org/x/sys/unix"

func (osFS) Space(dir string) (Space, error) {
	var volume unix.Statfs_t
	if err := uninterrupted(func() error { return unix.Statfs(dir, &volume) }); err != nil {
		return Space{}, pathError("statfs", dir, err)
	}
	unit := blockBytes(&volume)
	return Space{Total: int64(volume.Blocks * unit), Usable: int64(volume.Bavail * unit)}, nil
}
