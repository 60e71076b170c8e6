//go:build !linux && !darwin && !windows

package vfs

import "errors"

func (osFS) Space(dir string) (Space, error) {
	return Space{}, pathError("statfs", dir, errors.ErrUnsupported)
}
