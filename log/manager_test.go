package log

import (
	"maps"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/record"
)

func openStore(t testing.TB, disk vfs.FS, dir string) *Manager {
	must.NoError(t, vfs.MkdirDurable(disk, dir))
	s, err := OpenManager(ManagerOptions{FS: disk, Dir: dir, Codecs: testCodecs})
	must.NoError(t, err)
	t.Cleanup(func() { must.NoError(t, s.Close()) })
	return s
}

func openOnDisk(t testing.TB, cfg *config.Topic) *Log {
	l, err := openStore(t, vfs.Ephemeral(), t.TempDir()).Open(orders, cfg)
	must.NoError(t, err)
	return l
}

func TestEmptyPartitionsCostNoFileAndLittleMemory(t *testing.T) {
	const partitions = 20_000
	r := newRig(t, nil)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for p := range int32(partitions) {
		l, err := r.store.Open(ID{Topic: "wide", Partition: p}, r.cfg)
		must.NoError(t, err)
		l.SetHighWatermark(5)
		must.NoError(t, l.Reset(0))
	}
	runtime.ReadMemStats(&after)
	if each := (after.TotalAlloc - before.TotalAlloc) / partitions; each > 1000 {
		t.Errorf("an empty partition takes %d bytes", each)
	}
	must.NoError(t, r.store.Close())
	equal(t, "files", len(r.tree(dataDir)), 0)
}

func TestTheBackgroundKeepsTimeAndThenRests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, cfg := newDisk(), config.DefaultTopic()
		l, err := openStore(t, mount(disk), dataDir).Open(orders, cfg)
		must.NoError(t, err)
		_, err = l.AppendAsLeader(plain(1, 1), 0)
		must.NoError(t, err)
		var all, syncs, checkpoints atomic.Int32
		disk.Intercept(func(op vfs.Op, name string) error {
			all.Add(1)
			if op == vfs.OpSync && filepath.Ext(name) == segmentSuffix {
				syncs.Add(1)
			} else if op == vfs.OpSync {
				checkpoints.Add(1)
			}
			return nil
		})
		after := func(d time.Duration, want [2]int32) {
			t.Helper()
			time.Sleep(d)
			synctest.Wait()
			equal(t, "syncs and checkpoints", [2]int32{syncs.Load(), checkpoints.Load()}, want)
		}
		after(time.Hour, [2]int32{0, 0})
		timed := *cfg
		timed.FlushMs = 100
		l.Configure(&timed)
		after(99*time.Millisecond, [2]int32{0, 0})
		after(time.Millisecond, [2]int32{1, 0})
		after(5*time.Second-1, [2]int32{1, 0})
		after(1, [2]int32{1, 1})
		all.Store(0)
		after(time.Hour, [2]int32{1, 1})
		equal(t, "operations while idle", all.Load(), 0)
	})
}

func TestTheCheckpointGrowsByWhatChangedAndStaysBounded(t *testing.T) {
	r := newRig(t, nil)
	for p := range int32(50) {
		l, err := r.store.Open(ID{Topic: "idle", Partition: p}, r.cfg)
		must.NoError(t, err)
		must.NoError(t, l.Reset(7))
	}
	r.background()
	whole := r.store.checkpoint.size
	for i := range 3000 {
		r.SetHighWatermark(r.add(plain(1, 1), 0).Next)
		r.background()
		if grown := r.store.checkpoint.size - whole; i == 0 && grown > 50 || grown > whole+checkpointSlack+200 {
			t.Fatalf("after %d changes, the checkpoint has grown by %d bytes", i+1, grown)
		}
	}
	r.kill()
	must.NoError(t, r.boot())
	equal(t, "high watermark", r.Bounds().HighWatermark, 3000)
	r.fill(1)
	r.restart()
	equal(t, "entries, with those of unopened logs", len(r.store.checkpoint.all()), 51)
}

func TestADirectoryBelongsToOneTopicID(t *testing.T) {
	r := newRig(t, nil)
	all := r.fill(2)
	successor := ID{Topic: "orders", TopicID: [16]byte{2}}
	_, err := r.store.Open(successor, r.cfg)
	wantCode(t, err, kerr.KafkaStorageError)
	must.NoError(t, r.store.Delete(successor))
	r.restart()
	r.wantContents(all)
	equal(t, "stored", slices.Equal(r.store.Stored(), []ID{orders}), true)
	must.NoError(t, r.store.Delete(orders))
	equal(t, "stored after deletion", len(r.store.Stored()), 0)
	_, err = r.store.Open(successor, r.cfg)
	must.NoError(t, err)
}

func TestNames(t *testing.T) {
	s := openStore(t, vfs.Ephemeral(), t.TempDir())
	longest := ID{Topic: strings.Repeat("t", 249), Partition: 99_999}
	l, err := s.Open(longest, config.DefaultTopic())
	must.NoError(t, err)
	_, err = l.AppendAsLeader(plain(1, 1), 0)
	must.NoError(t, err)
	_, err = s.Open(longest, config.DefaultTopic())
	equal(t, "a second Open fails", err != nil, true)
	must.NoError(t, s.Delete(longest))
	for _, id := range []ID{{}, {Topic: "a/b"}, {Topic: "a", Partition: -1}} {
		_, err = s.Open(id, config.DefaultTopic())
		equal(t, id.String()+" is refused", err != nil, true)
	}
}

func TestDeleteOnADiskThatStaysFull(t *testing.T) {
	r := newRig(t, segmentBytes(400))
	r.fill(9)
	r.restart()
	r.disk.SetCapacity(0)
	must.NoError(t, r.store.Delete(orders))
	r.powerLoss(nil)
	must.NoError(t, r.boot())
	equal(t, "bounds", r.Bounds(), Bounds{})
	r.disk.SetCapacity(-1)
	r.background()
	equal(t, "files", len(r.tree(dataDir)), 1)
}

// Each step that removes data is interrupted at each of its disk operations, by a power loss.
func TestAnInterruptedRemovalLeavesAPrefix(t *testing.T) {
	for name, tc := range map[string]struct {
		do    func(*rig) error
		legal func(Bounds) bool
	}{
		"Delete":   {func(r *rig) error { return r.store.Delete(orders) }, func(b Bounds) bool { return b.Start == 0 && b.End%9 == 0 }},
		"Truncate": {func(r *rig) error { return r.Truncate(3) }, func(b Bounds) bool { return b.Start == 0 && b.End >= 3 }},
		"Reset":    {func(r *rig) error { return r.Reset(50) }, func(b Bounds) bool { return b.Start == 0 || b == Bounds{50, 50, 50, 50, 50} }},
	} {
		t.Run(name, func(t *testing.T) {
			for ops, done := 0, false; !done; ops++ {
				for seed := range uint64(8) {
					r := newRig(t, segmentBytes(400))
					all := r.fill(9)
					r.restart()
					left := ops
					r.disk.Intercept(func(vfs.Op, string) error {
						left--
						if left < 0 {
							return errInjected
						}
						return nil
					})
					done = tc.do(r) == nil
					r.powerLoss(rand.New(rand.NewPCG(seed, uint64(ops))))
					r.disk.Intercept(nil)
					must.NoError(t, r.boot())
					b := r.Bounds()
					if !tc.legal(b) || done && b.End == 9 {
						t.Fatalf("after %d operations, seed %d: %+v", ops, seed, b)
					}
					r.wantContents(all[:(b.End-b.Start)*170])
				}
			}
		})
	}
}

func TestAnUnusedStoreChangesNothing(t *testing.T) {
	r := newRig(t, nil)
	r.fill(1)
	must.NoError(t, r.store.Close())
	must.NoError(t, r.disk.Rename(logPath(""), filepath.Join(dataDir, orders.key().tempName())))
	found := r.tree(dataDir)
	s, err := OpenManager(ManagerOptions{FS: mount(r.disk), Dir: dataDir, Codecs: record.NewCodecs()})
	must.NoError(t, err)
	must.NoError(t, s.Close())
	equal(t, "files unchanged", maps.Equal(r.tree(dataDir), found), true)
	_, err = s.Open(orders, r.cfg)
	wantIs(t, err, ErrClosed)
}
