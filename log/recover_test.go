package log

import (
	"encoding/binary"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/record"
)

func TestALogCutAtAnyByteOfItsLastBatchKeepsAllBeforeIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := newRig(t, segmentBytes(rapid.Int64Range(200, 2000).Draw(t, "segment.bytes")))
		var before []byte
		for i, size := range rapid.SliceOfN(rapid.IntRange(0, 100), 0, 20).Draw(t, "sizes") {
			b := plain(size, int64(i))
			r.add(b, record.Epoch(i/4))
			before = append(before, b...)
		}
		if rapid.Bool().Draw(t, "synced") {
			r.restart()
		}
		end := r.Bounds().End
		last := plain(rapid.IntRange(0, 40).Draw(t, "last size"), 7, 8)
		for missing := 1; missing <= len(last); missing++ {
			equal(t, "offset", r.add(last, 9).First, end)
			path := r.active().file.path
			r.kill()
			r.edit(path, func(b []byte) []byte { return b[:len(b)-missing] })
			must.NoError(t, r.boot())
			r.wantContents(before)
		}
	})
}

func TestATearDropsAllThatFollows(t *testing.T) {
	second := logPath(segmentName(3))
	for name, tear := range map[string]func([]byte) []byte{
		"a wrong checksum":      flip(170 + 100),
		"a cut between batches": func(b []byte) []byte { return b[:170] },
		"zeros": func(b []byte) []byte {
			clear(b[170:])
			return b
		},
		"an offset that goes back": func(b []byte) []byte {
			record.Batch(b[170:]).SetBaseOffset(3)
			return b
		},
		"garbage in the offset": flip(170 + 1),
		"an epoch that goes back": func(b []byte) []byte {
			record.Batch(b[170:]).SetLeaderEpoch(0)
			return b
		},
		"a huge length": func(b []byte) []byte {
			binary.BigEndian.PutUint32(b[178:], 1<<31-1)
			return b
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, segmentBytes(3*170))
			all := r.fill(9)
			r.kill()
			r.edit(second, tear)
			must.NoError(t, r.boot())
			r.wantContents(all[:4*170])
			equal(t, "the later segment", r.tree(dataDir)[logPath(segmentName(6))], "")
		})
	}
}

func TestDamageBeforeTheSyncedPointIsNamedAndLeftAlone(t *testing.T) {
	path := func(base record.Offset) string { return logPath(segmentName(base)) }
	for name, tc := range map[string]struct {
		damage func(*rig)
		file   string
		pos    int64
	}{
		"a wrong checksum":   {func(r *rig) { r.edit(path(6), flip(300)) }, path(6), 170},
		"a wrong offset":     {func(r *rig) { r.edit(path(6), flip(340+7)) }, path(6), 340},
		"a wrong last epoch": {func(r *rig) { r.edit(path(6), flip(340+13)) }, path(6), 340},
		"a short last segment": {
			func(r *rig) { r.edit(path(6), func(b []byte) []byte { return b[:340] }) }, path(6), 340},
		"a short rolled segment": {
			func(r *rig) { r.edit(path(3), func(b []byte) []byte { return b[:340] }) }, path(3), 340},
		"no first segment":  {func(r *rig) { must.NoError(t, r.disk.Remove(path(0))) }, path(0), 0},
		"no middle segment": {func(r *rig) { must.NoError(t, r.disk.Remove(path(3))) }, path(0), 510},
		"no last segment":   {func(r *rig) { must.NoError(t, r.disk.Remove(path(6))) }, path(6), 0},
		"no directory":      {func(r *rig) { must.NoError(t, r.disk.RemoveAll(logPath(""))) }, logPath(""), 0},
		"no identity and no checkpoint": {func(r *rig) {
			r.edit(logPath(identityName), flip(-2))
			must.NoError(t, r.disk.Remove(filepath.Join(dataDir, checkpointName)))
		}, logPath(identityName), 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, segmentBytes(3*170))
			r.fill(9)
			must.NoError(t, r.store.Close())
			tc.damage(r)
			found := r.tree(dataDir)
			err := r.boot()
			damage, ok := errors.AsType[*DamageError](err)
			if !ok || damage.File != tc.file || damage.Position != tc.pos {
				t.Fatalf("got %v, want damage in %s at %d", err, tc.file, tc.pos)
			}
			wantCode(t, err, kerr.KafkaStorageError)
			r.background()
			equal(t, "files unchanged", maps.Equal(r.tree(dataDir), found), true)

			must.NoError(t, r.store.Delete(orders))
			r.powerLoss(nil)
			must.NoError(t, r.boot())
			equal(t, "after deletion", r.Bounds(), Bounds{})
		})
	}
}

func TestDamageThatAReadMeetsTakesTheLogOffline(t *testing.T) {
	r := newRig(t, segmentBytes(3*170))
	r.fill(9)
	must.NoError(t, r.store.Close())
	r.edit(logPath(segmentName(0)), flip(170+16))
	must.NoError(t, r.boot())
	_, err := r.Read(1, 9, unlimited, true)
	wantIs(t, err, ErrOffline)
	r.background()
	damage, _ := errors.AsType[*DamageError](r.failed[0])
	equal(t, "position", damage.Position, 170)
}

func TestDerivedFilesAreRebuilt(t *testing.T) {
	const perSegment = 300 // several pages of index
	summary := logPath("00000000000000000300.summary")
	for name, spoil := range map[string]func(*rig){
		"a missing summary": func(r *rig) { must.NoError(t, r.disk.Remove(summary)) },
		"an empty summary":  func(r *rig) { r.edit(summary, func([]byte) []byte { return nil }) },
		"a short summary":   func(r *rig) { r.edit(summary, func(b []byte) []byte { return b[:len(b)-1] }) },
		"a bad head":        func(r *rig) { r.edit(summary, flip(10)) },
		"a bad directory":   func(r *rig) { r.edit(summary, flip(-perSegment*entrySize-3*frameOverhead-1)) },
		"a bad page":        func(r *rig) { r.edit(summary, flip(-1)) },
		"bad producers":     func(r *rig) { r.edit(logPath("00000000000000000600.summary"), flip(60)) },
		"another segment's": func(r *rig) {
			r.edit(summary, func([]byte) []byte { return []byte(r.tree(dataDir)[logPath("00000000000000000000.summary")]) })
		},
		"a bad checkpoint": func(r *rig) { r.edit(filepath.Join(dataDir, checkpointName), flip(12)) },
	} {
		bubble(t, name, func(t *testing.T) { // where the clock stands, as summaries say when a producer wrote
			size := len(sequenced(1, 0, 0, 0))
			r := newRig(t, func(c *config.Topic) { c.SegmentBytes, c.IndexIntervalBytes = int64(perSegment*size), 1 })
			for i := range 3 * perSegment {
				r.add(sequenced(1, 0, int32(i), int64(i)), record.Epoch(i/250))
			}
			must.NoError(t, r.store.Close())
			intact := r.tree(logPath(""))
			spoil(r)
			must.NoError(t, r.boot())
			for o := record.Offset(0); o < 3*perSegment; o += 23 {
				found, _, err := r.OffsetForTimestamp(int64(o), unlimited)
				must.NoError(t, err)
				equal(t, "found", found, TimestampAndOffset{o, int64(o), record.Epoch(o / 250)})
			}
			equal(t, "retry", r.add(sequenced(1, 0, 895, 0), 3), AppendInfo{895, 896, 895, true})
			must.NoError(t, r.store.Close())
			equal(t, "files as before", maps.Equal(r.tree(logPath("")), intact), true)
		})
	}
}

func TestABadIdentityIsTakenFromTheCheckpoint(t *testing.T) {
	r := newRig(t, nil)
	all := r.fill(3)
	must.NoError(t, r.store.Close())
	r.edit(logPath(identityName), flip(-2))
	must.NoError(t, r.boot())
	equal(t, "stored", slices.Equal(r.store.Stored(), []ID{orders}), true)
	r.wantContents(all)
}

func TestRecoveryReadsOnlyWhatIsNotSummarized(t *testing.T) {
	r := newRig(t, segmentBytes(200*170))
	r.fill(700)
	read := map[string]bool{}
	boot := func() {
		clear(read)
		r.disk.Intercept(func(op vfs.Op, name string) error {
			if op == vfs.OpRead && filepath.Ext(name) == segmentSuffix {
				read[name] = true
			}
			return nil
		})
		must.NoError(t, r.boot())
	}
	must.NoError(t, r.store.Close())
	boot()
	equal(t, "segments read after a clean stop", len(read), 0)
	r.fill(501)
	r.background()
	r.fill(1)
	r.kill()
	boot()
	equal(t, "segments read after a crash", len(read), 1)
	equal(t, "which", read[logPath(segmentName(1200))], true)
}

func TestNewBatchesDoNotInheritWhatWasKnownOfTruncatedOnes(t *testing.T) {
	for _, powerFails := range []bool{false, true} {
		r := newRig(t, nil)
		want := r.fill(200)[:50*170]
		r.SetHighWatermark(200)
		r.restart()
		must.NoError(t, r.Truncate(50))
		for range 200 {
			b := plain(333, 5)
			r.add(b, 2)
			want = append(want, b...)
		}
		r.kill()
		if powerFails {
			r.disk.PowerLoss(nil)
			want = want[:50*170]
		}
		must.NoError(t, r.boot())
		r.wantContents(want)
		equal(t, "high watermark", r.Bounds().HighWatermark, 50)
		r.restart()
		r.wantContents(want)
	}
}

func TestTheHighWatermarkIsClampedForGood(t *testing.T) {
	r := newRig(t, nil)
	r.fill(3)
	r.restart()
	r.fill(3)
	r.SetHighWatermark(99)
	r.SetHighWatermark(1)
	equal(t, "before", r.Bounds().HighWatermark, 6)
	r.background()
	r.powerLoss(nil)
	must.NoError(t, r.boot())
	r.fill(3)
	r.kill()
	must.NoError(t, r.boot())
	equal(t, "after", r.Bounds(), Bounds{HighWatermark: 3, Stable: 3, End: 6, Flushed: 6})
}
