package log

import (
	"path/filepath"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/protocol/record"
)

// A follower on a full disk is emptied each time that its leader's start passes its end.
func TestRepeatedCutsOnAFullDiskDoNotUseUpTheReserve(t *testing.T) {
	r := newRig(t, nil)
	r.fill(9)
	r.restart()
	r.disk.SetCapacity(0)
	must.NoError(t, r.Truncate(5))
	must.NoError(t, r.Truncate(3))
	r.powerLoss(nil)
	must.NoError(t, r.boot())
	equal(t, "the end", r.Bounds().End, 3)
	for start := record.Offset(10); start < 2000; start++ {
		must.NoError(t, r.Reset(start))
	}
	r.powerLoss(nil)
	must.NoError(t, r.boot())
	equal(t, "the end", r.Bounds().End, 1999)
}

func TestCheckpointsReserveIsMadeWholeWithoutAChange(t *testing.T) {
	r := newRig(t, nil)
	r.fill(9)
	r.restart()
	path := filepath.Join(dataDir, checkpointName)
	whole, err := vfs.ReadFile(r.disk, path)
	must.NoError(t, err)
	must.NoError(t, vfs.WriteAtomic(r.disk, path, whole[:len(whole)-checkpointReserve]))
	r.powerLoss(nil)
	must.NoError(t, r.boot())
	r.background()
	restored, err := vfs.ReadFile(r.disk, path)
	must.NoError(t, err)
	equal(t, "the reserve is back", len(restored) > checkpointReserve, true)
}
