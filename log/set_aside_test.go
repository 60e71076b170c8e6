package log

import (
	"bytes"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/setaside"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/protocol/record"
)

// keptBatches returns the segments in the n-th folder of the set-aside one, joined.
func (r *rig) keptBatches(n string) (all []byte) {
	files := r.tree(filepath.Join(dataDir, setaside.Dir, n, orders.String()))
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.HasSuffix(name, segmentSuffix) {
			all = append(all, files[name]...)
		}
	}
	return all
}

func TestTruncateAndSetAsideSplitsTheLog(t *testing.T) {
	for to := range record.Offset(10) {
		r := newRig(t, segmentBytes(600))
		all := r.fill(10)
		r.restart()
		must.NoError(t, r.TruncateAndSetAside(to, "a test"))
		r.powerLoss(nil)
		must.NoError(t, r.boot())
		at := int(to) * len(all) / 10
		r.wantContents(all[:at])
		if !bytes.Equal(r.keptBatches("1"), all[at:]) {
			t.Errorf("a cut at %d kept %d bytes, want %d", to, len(r.keptBatches("1")), len(all)-at)
		}
		must.NoError(t, r.store.Close())
	}
}

func TestTruncateAndSetAsideDoesNotCopyAtEveryRetryOnAFullDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, segmentBytes(1<<20))
		all := r.fill(10)
		copies, overQuota := 0, false
		r.disk.Intercept(func(op vfs.Op, name string) error {
			if op != vfs.OpWrite || !strings.Contains(name, setaside.Dir) || !strings.HasSuffix(name, segmentSuffix) {
				return nil
			}
			copies++
			if overQuota {
				return syscall.ENOSPC
			}
			return nil
		})
		retry := func(wantCopies int) {
			t.Helper()
			for range 10 {
				if err := r.TruncateAndSetAside(0, "a test"); !vfs.IsFull(err) || copies != wantCopies {
					t.Fatalf("got %v after %d copies, want a full disk after %d", err, copies, wantCopies)
				}
				time.Sleep(setAsideBackoff / 10)
			}
		}
		space, err := r.disk.Space(dataDir)
		must.NoError(t, err)
		r.disk.SetCapacity(space.Total - space.Usable + int64(len(all)) - 1)
		retry(0)
		r.disk.SetCapacity(space.Total)
		overQuota = true // which the free space does not show
		retry(1)
		retry(2)
		overQuota = false
		must.NoError(t, r.TruncateAndSetAside(0, "a test"))
		if !bytes.Equal(r.keptBatches("1"), all) {
			t.Error("the records are not set aside")
		}
	})
}

func TestTruncateAndSetAsideLosesNothingWhenTheDiskFails(t *testing.T) {
	for n, failed := 1, true; failed; n++ {
		r := newRig(t, segmentBytes(600))
		all := r.fill(10)
		r.restart()
		count := 0
		r.disk.Intercept(func(vfs.Op, string) error {
			count++
			if count >= n {
				return syscall.EIO
			}
			return nil
		})
		failed = r.TruncateAndSetAside(1, "a test") != nil
		r.kill()
		r.disk.Intercept(nil)
		r.disk.PowerLoss(nil)
		must.NoError(t, r.boot())
		found := r.contents()
		if len(found) < len(all) {
			found = append(found, r.keptBatches("1")...)
		}
		for batch := range slices.Chunk(all, len(all)/10) {
			if !bytes.Contains(found, batch) {
				t.Fatalf("a failure at operation %d lost offset %d", n, record.Batch(batch).BaseOffset())
			}
		}
		must.NoError(t, r.store.Close())
	}
}

func TestSetAsideKeepsTheLogAndFreesItsName(t *testing.T) {
	r := newRig(t, segmentBytes(600))
	all := r.fill(10)
	r.restart()
	must.NoError(t, r.store.SetAside(orders, "a test"))
	r.powerLoss(nil)
	must.NoError(t, r.boot())
	defer func() { must.NoError(t, r.store.Close()) }()
	equal(t, "the end", r.Bounds().End, 0)
	equal(t, "kept whole", bytes.Equal(r.keptBatches("1"), all), true)
}

func TestDirectoryInTheWayIsSetAside(t *testing.T) {
	r := newRig(t, nil)
	defer func() { must.NoError(t, r.store.Close()) }()
	must.NoError(t, r.disk.MkdirAll(logPath("")))
	must.NoError(t, vfs.WriteAtomic(r.disk, logPath(segmentName(0)), []byte("foreign")))
	r.wantContents(r.fill(1))
	equal(t, "what is kept", string(r.keptBatches("1")), "foreign")
}

func TestAssignmentOutlivesTheProcess(t *testing.T) {
	r := newRig(t, nil)
	first, second := Assignment{Term: [16]byte{1}, Index: 7, Directory: [16]byte{2}}, Assignment{Term: [16]byte{3}, Index: 9}
	r.Assign(first)
	r.add(plain(10, 1), 4)
	r.kill()
	must.NoError(t, r.boot())
	equal(t, "with the first write", r.store.Assignment(orders), first)
	r.Assign(second)
	r.background()
	r.powerLoss(nil)
	must.NoError(t, r.boot())
	defer func() { must.NoError(t, r.store.Close()) }()
	equal(t, "replaced", r.store.Assignment(orders), second)
}

func TestStartOfACleanStopOutlivesTheDirectory(t *testing.T) {
	for name, tc := range map[string]struct {
		older int // the batches in the directory that is put back
		start record.Offset
	}{"missing": {0, 5}, "ends below the start": {3, 5}, "ends at the start": {5, 5}, "holds deleted records": {5, 2}} {
		r := newRig(t, nil)
		r.fill(tc.older)
		var older map[string]string
		if tc.older > 0 {
			older = r.tree(logPath(""))
		}
		r.fill(5 - tc.older)
		r.SetHighWatermark(5)
		must.NoError(t, r.AdvanceStart(tc.start))
		must.NoError(t, r.store.Close())
		must.NoError(t, r.disk.RemoveAll(logPath("")))
		for path, data := range older {
			must.NoError(t, r.disk.MkdirAll(logPath("")))
			must.NoError(t, vfs.WriteAtomic(r.disk, logPath(filepath.Base(path)), []byte(data)))
		}

		s, err := OpenManager(ManagerOptions{FS: r.disk, Dir: dataDir, Codecs: testCodecs, CleanStop: true})
		must.NoError(t, err)
		l, err := s.Open(orders, r.cfg)
		must.NoError(t, err)
		equal(t, name, l.Bounds(), Bounds{Start: tc.start, HighWatermark: 5, Stable: 5, End: 5, Flushed: 5})
		must.NoError(t, s.Close())
	}
}
