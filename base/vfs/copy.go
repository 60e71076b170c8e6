package vfs

import (
	"io"
	"math"
	"path/filepath"
)

// CopyDurable copies a file, from a position on, to a new file that survives a power loss.
func CopyDurable(fs FS, from string, pos int64, to string) error {
	source, err := fs.OpenToRead(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := fs.Create(to)
	if err != nil {
		return err
	}
	defer target.Close()
	if _, err := io.Copy(io.NewOffsetWriter(target, 0), io.NewSectionReader(source, pos, math.MaxInt64-pos)); err != nil {
		return err
	}
	if err := target.Sync(); err != nil {
		return err
	}
	return fs.SyncDir(filepath.Dir(to))
}
