package log

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
)

func cacheWithFiles(t *testing.T, descriptors, count int) (*fileCache, *vfs.Mem, []*file) {
	disk, files := vfs.NewMem(), make([]*file, count)
	for i := range files {
		files[i] = &file{path: fmt.Sprint("/", i)}
		must.NoError(t, createEmpty(disk, files[i].path))
	}
	return newFileCache(disk, descriptors), disk, files
}

func TestAnswersKeepABoundedNumberOfFilesOpen(t *testing.T) {
	c, disk, files := cacheWithFiles(t, 4, 6)
	lend := func(i int, first, want bool) {
		t.Helper()
		must.NoError(t, c.acquire(files[i]))
		got := c.pin(files[i], first)
		if !got {
			c.release(files[i])
		}
		if got != want || disk.OpenFiles() > 4 {
			t.Fatalf("file %d is lent: %t, want %t; %d are open", i, got, want, disk.OpenFiles())
		}
	}
	lend(0, true, true)
	lend(1, false, true)
	lend(2, false, false) // The other half is for first files.
	lend(1, false, true)  // It is open anyway.
	lend(2, true, true)
	lend(3, true, true)
	lend(4, true, false)
	c.unpin(files[1])
	lend(4, true, false)
	c.unpin(files[1])
	lend(4, true, true)
}

func TestCacheClosesUnusedFilesWhenDescriptorsRunOut(t *testing.T) {
	c, disk, files := cacheWithFiles(t, 0, 6)
	exhausted := false
	disk.Intercept(func(op vfs.Op, _ string) error {
		if op == vfs.OpOpen && exhausted {
			exhausted = false
			return syscall.EMFILE
		}
		return nil
	})
	for i, f := range files {
		exhausted = i == 4
		must.NoError(t, c.with(f, func(vfs.File) error { return nil }))
	}
	if open := disk.OpenFiles(); open != 4 {
		t.Errorf("%d files are open, want half of the first four and the last two", open)
	}
}

func TestBackgroundSyncWaitsOutAShortageOfDescriptors(t *testing.T) {
	r := newRig(t, func(c *config.Topic) { c.FlushMs = 1 })
	r.add(plain(1, 1), 0)
	r.disk.Intercept(func(op vfs.Op, _ string) error {
		if op == vfs.OpSyncDir {
			return syscall.EMFILE
		}
		return nil
	})
	r.background()
	equal(t, "failures", len(r.failed), 0)
	r.disk.Intercept(nil)
	r.background()
	r.powerLoss(nil)
	must.NoError(t, r.boot())
	equal(t, "the end after a power loss", r.Bounds().End, 1)
}
