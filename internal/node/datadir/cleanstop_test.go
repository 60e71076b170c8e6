package datadir

import (
	"path/filepath"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
)

func TestCleanStopCountsOnlyForItsCheckpoint(t *testing.T) {
	remove := func(_ *Dir, disk *vfs.Mem) { must.NoError(t, disk.Remove(filepath.Join("data", checkpointFile))) }
	for name, tc := range map[string]struct {
		formatOne bool
		change    func(*Dir, *vfs.Mem)
		want      CleanStop
	}{
		"untouched":          {false, func(*Dir, *vfs.Mem) {}, CleanStop{7, true}},
		"another checkpoint": {false, func(_ *Dir, disk *vfs.Mem) { put(t, disk, checkpointFile, "older") }, CleanStop{-1, true}},
		"no checkpoint":      {false, remove, CleanStop{-1, true}},
		"cleared by a run":   {false, func(d *Dir, _ *vfs.Mem) { must.NoError(t, d.ClearCleanStop()) }, CleanStop{-1, false}},
		"emptied by a reset": {false, func(d *Dir, _ *vfs.Mem) { must.NoError(t, d.RemoveLogs()) }, CleanStop{7, true}},
		"reset when it did not count": {false, func(d *Dir, disk *vfs.Mem) {
			put(t, disk, checkpointFile, "older")
			must.NoError(t, d.RemoveLogs())
		}, CleanStop{-1, true}},
		"format 1":                {true, func(*Dir, *vfs.Mem) {}, CleanStop{7, false}},
		"format 1, no checkpoint": {true, remove, CleanStop{-1, false}},
	} {
		disk := vfs.NewMem()
		if tc.formatOne {
			put(t, disk, identityFile, storedIdentity)
		}
		d := mustOpen(t, disk)
		must.NoError(t, vfs.WriteAtomic(disk, filepath.Join("data", checkpointFile), []byte("at the stop")))
		must.NoError(t, d.MarkCleanStop(7))
		tc.change(d, disk)
		if got := d.CleanStop(); got != tc.want {
			t.Errorf("%s: got %+v, want %+v", name, got, tc.want)
		}
	}
}
