package log

import (
	"bytes"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/setaside"
	"github.com/kserve-broker/kserve/base/vfs"
)

func TestRecoveryKeepsWhatMayHaveBeenSynced(t *testing.T) {
	const size = 170
	path := filepath.Join(dataDir, checkpointName)
	intact := func(*rig) {}
	missing := func(r *rig) { must.NoError(t, r.disk.Remove(path)) }
	damaged := func(r *rig) { r.edit(path, flip(12)) }
	torn := func(b []byte) []byte { return b[:len(b)-1] }
	for name, tc := range map[string]struct {
		checkpoint   func(*rig)
		perSegment   int64
		spoil        func([]byte) []byte
		sound        int // batches
		kept, isHeld bool
	}{
		"no checkpoint, and batches follow":       {missing, 9, flip(size + 100), 1, true, true},
		"no checkpoint, and a wrong length":       {missing, 9, flip(size + 8), 1, true, true},
		"a bad checkpoint, and segments follow":   {damaged, 3, flip(-1), 2, true, true},
		"no checkpoint, and a bad last batch":     {missing, 9, flip(-1), 8, true, false},
		"a bad checkpoint, and a torn tail":       {damaged, 9, torn, 8, true, false},
		"batches follow, past the recovery point": {intact, 9, flip(size + 100), 1, true, false},
		"a torn tail": {intact, 9, torn, 8, false, false},
	} {
		for _, full := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				r := newRig(t, segmentBytes(tc.perSegment*size))
				all := r.fill(1)
				r.restart()
				all = append(all, r.fill(8)...)
				r.kill()
				tc.checkpoint(r)
				r.edit(logPath(segmentName(0)), func(b []byte) []byte {
					rest := all[len(b):]
					b = tc.spoil(b)
					all = append(bytes.Clone(b), rest...)
					return b
				})
				r.disk.Intercept(func(op vfs.Op, name string) error {
					if full && op == vfs.OpWrite && strings.Contains(name, setaside.Dir) {
						return syscall.ENOSPC
					}
					return nil
				})
				err := r.boot()
				r.disk.Intercept(nil)
				equal(t, "held until there is room", err != nil, full && tc.isHeld)
				if err != nil {
					must.NoError(t, r.open())
				}
				r.restart()
				defer func() { must.NoError(t, r.store.Close()) }()
				r.wantContents(all[:tc.sound*size])
				var want []byte
				if tc.kept && (!full || tc.isHeld) {
					want = all[tc.sound*size:]
				}
				equal(t, "bytes kept", len(r.keptBatches("1")), len(want))
				equal(t, "kept as found", bytes.Equal(r.keptBatches("1"), want), true)
			})
		}
	}
}
