package log

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
)

var onWindows = flag.Bool("windows", false, "give the disks in memory Windows' rules")

func newDisk() *vfs.Mem {
	if *onWindows {
		return vfs.NewWindowsMem()
	}
	return vfs.NewMem()
}

// mount returns a disk from newDisk as one process has it.
func mount(disk vfs.FS) vfs.FS {
	if *onWindows {
		return vfs.UnixSharing(disk)
	}
	return disk
}

// TestAllUnderWindowsRules runs the package's other tests again with -windows and -short.
func TestAllUnderWindowsRules(t *testing.T) {
	if *onWindows || testing.Short() {
		t.Skip("this is that run, or a short one")
	}
	output, err := exec.CommandContext(t.Context(), os.Args[0], "-windows", "-test.short", "-test.timeout=5m").CombinedOutput()
	if err != nil {
		t.Fatalf("go test ./log -short -windows: %v\n%s", err, output)
	}
}

func windowsRig(t *testing.T, configure func(*config.Topic)) *rig {
	if !*onWindows {
		t.Skip("TestAllUnderWindowsRules runs this")
	}
	r := newRig(t, configure)
	t.Cleanup(r.kill)
	return r
}

func TestAnOpenRangeHoldsNothingUp(t *testing.T) {
	for name, tc := range map[string]struct {
		do   func(*rig) error
		want error // from the range afterwards
	}{
		"deletion":      {func(r *rig) error { return r.store.Delete(orders) }, nil},
		"setting aside": {func(r *rig) error { return r.store.SetAside(orders, "a test") }, nil},
		"retention":     {func(r *rig) error { return r.AdvanceStart(9) }, nil},
		"truncation":    {func(r *rig) error { return r.Truncate(1) }, ErrTruncated},
		"keeping":       {func(r *rig) error { return r.TruncateAndSetAside(1, "a test") }, ErrTruncated},
		"reset":         {func(r *rig) error { return r.Reset(0) }, ErrTruncated},
	} {
		t.Run(name, func(t *testing.T) {
			r := windowsRig(t, segmentBytes(400))
			all := r.fill(10)
			r.SetHighWatermark(10)
			held, err := r.Read(4, 5, unlimited, true)
			must.NoError(t, err)
			must.NoError(t, tc.do(r))

			// The names that the range's file had are used again, and its directory goes.
			must.NoError(t, r.store.Delete(orders))
			must.NoError(t, r.open())
			again := r.fill(10)
			got, err := drain(held, nil)
			wantIs(t, err, tc.want)
			if size := len(all) / 10; err == nil && !bytes.Equal(got, all[4*size:5*size]) {
				t.Error("the range has other bytes than its batch")
			}
			r.restart()
			r.wantContents(again)
		})
	}
}

func TestCompactionReplacesSegmentsThatAreBeingReadWithoutCopyingThem(t *testing.T) {
	r := windowsRig(t, compacted)
	r.seal("a=1 b=1")
	r.seal("a=2")
	before := r.contents()
	first, err := r.Read(0, 2, unlimited, true)
	must.NoError(t, err)
	second, err := r.Read(2, 3, unlimited, true)
	must.NoError(t, err)
	r.disk.Intercept(func(op vfs.Op, name string) error {
		if op == vfs.OpRename && filepath.Ext(name) == stagedSuffix {
			r.disk.SetCapacity(0) // From the commit on, compaction needs no room.
		}
		return nil
	})
	r.compactTo(nowMs(), "1:b=1 2:a=2")

	var held []byte
	for _, rg := range []*Range{first, second} {
		data, err := drain(rg, nil)
		must.NoError(t, err)
		held = append(held, data...)
	}
	equal(t, "the ranges have their batches", bytes.Equal(held, before), true)
}

var upperOrders = ID{Topic: "Orders", TopicID: [16]byte{2}}

func TestTopicsThatDifferOnlyInCaseCannotShareADirectory(t *testing.T) {
	r := windowsRig(t, nil)
	all := r.fill(2)
	must.NoError(t, createEmpty(r.disk, logPath(LostStart{0, 1}.name())))
	upper, err := r.store.Open(upperOrders, r.cfg)
	must.NoError(t, err)
	_, err = upper.AppendAsLeader(plain(1, 1), 0)
	wantCode(t, err, kerr.KafkaStorageError)
	lost, err := upper.LostStart()
	must.NoError(t, err)
	equal(t, "the second topic's loss", lost, LostStart{})
	must.NoError(t, r.store.SetAside(upperOrders, "a test"))
	must.NoError(t, r.store.Delete(upperOrders))
	r.restart()
	r.wantContents(all)
}

// afterRename calls a function once, when a rename from or to a name has been made and has not yet returned.
type afterRename struct {
	vfs.FS
	name string
	then atomic.Pointer[func()]
}

func (a *afterRename) Rename(oldName, newName string) error {
	err := a.FS.Rename(oldName, newName)
	if oldName == a.name || newName == a.name {
		if then := a.then.Swap(nil); then != nil {
			(*then)()
		}
	}
	return err
}

func TestATopicThatDiffersOnlyInCaseComesInBetween(t *testing.T) {
	write := func(l *Log) error {
		_, err := l.AppendAsLeader(plain(1, 1), 0)
		return err
	}
	for name, tc := range map[string]struct {
		before, during func(*Log) error
		owner          ID
	}{
		"a creation":      {func(*Log) error { return nil }, write, orders},
		"a setting aside": {write, func(l *Log) error { return l.manager.SetAside(orders, "a test") }, upperOrders},
	} {
		t.Run(name, func(t *testing.T) {
			disk := &afterRename{FS: vfs.UnixSharing(vfs.NewWindowsMem()), name: filepath.Join(dataDir, orders.String())}
			s := openStore(t, disk, dataDir)
			lower, err := s.Open(orders, config.DefaultTopic())
			must.NoError(t, err)
			upper, err := s.Open(upperOrders, config.DefaultTopic())
			must.NoError(t, err)
			must.NoError(t, tc.before(lower))

			// The other topic has either finished its write, or would have to wait for the lock.
			var upperErr error
			var writer sync.WaitGroup
			disk.then.Store(new(func() {
				writer.Go(func() { upperErr = write(upper) })
				if s.dirMu.TryLock() {
					s.dirMu.Unlock()
					writer.Wait()
				}
			}))
			must.NoError(t, tc.during(lower))
			writer.Wait()
			equal(t, "the other topic has written", upperErr == nil, tc.owner == upperOrders)
			stored := openStore(t, disk, dataDir).Stored()
			equal(t, fmt.Sprint("the disk holds ", stored), slices.Equal(stored, []ID{tc.owner}), true)
		})
	}
}
