package vfs

import (
	"errors"
	"io/fs"
	"path/filepath"
	"testing"
)

func TestSpaceOfTheRealDisk(t *testing.T) {
	dir := t.TempDir()
	if space, err := OS().Space(dir); err != nil || space.Usable <= 0 || space.Usable > space.Total {
		t.Errorf("got %+v, %v; want some of the volume to be usable", space, err)
	}
	if _, err := OS().Space(filepath.Join(dir, "missing")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing directory: got %v", err)
	}
}
