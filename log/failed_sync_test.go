package log

import (
	"syscall"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
)

func TestAFailedSyncThatNobodyCouldRecordLosesNothingLater(t *testing.T) {
	r := newRig(t, nil)
	all := r.fill(2)
	r.restart()
	all = append(all, r.fill(3)...)
	r.disk.Intercept(func(op vfs.Op, _ string) error {
		if op == vfs.OpSync || op == vfs.OpWrite {
			return syscall.EIO
		}
		return nil
	})
	wantIs(t, r.maintain(), ErrOffline)
	r.kill()
	r.disk.Intercept(nil)

	must.NoError(t, r.boot())
	all = append(all, r.fill(30)...)
	r.restart()
	r.wantContents(all)
}
