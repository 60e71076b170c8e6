package log

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/record"
)

func nowMs() int64 { return time.Now().UnixMilli() }

func (r *rig) bases() string {
	var bases []record.Offset
	for _, seg := range r.segments {
		bases = append(bases, seg.base)
	}
	return fmt.Sprint(bases)
}

func (r *rig) commitAll() { r.SetHighWatermark(r.Bounds().End) }

func TestSegmentsRollByTheirRecordsTimes(t *testing.T) {
	configure := func(c *config.Topic) { c.SegmentMs = 100 }
	leader, follower := newRig(t, configure), newRig(t, configure)
	for i, timestamp := range []int64{1000, 1100, 900, 1101, 1201, 1202} {
		leader.add(plain(1, timestamp), 0)
		if i == 3 {
			leader.restart()
		}
	}
	must.NoError(t, follower.AppendAsFollower(leader.contents(), 0))
	equal(t, "the leader's", leader.bases(), "[0 3 5]")
	equal(t, "the follower's", follower.bases(), "[0 3 5]")
}

func TestJitterShortensEachSegmentDifferently(t *testing.T) {
	r := newRig(t, func(c *config.Topic) { c.SegmentMs, c.SegmentJitterMs = 20, 10 })
	for timestamp := range int64(1000) {
		r.add(plain(1, timestamp), 0)
	}
	var spans []record.Offset
	for _, seg := range r.segments[:len(r.segments)-1] {
		spans = append(spans, seg.end.offset-1-seg.base)
	}
	equal(t, "shortest and longest", [2]record.Offset{slices.Min(spans), slices.Max(spans)}, [2]record.Offset{11, 20})
}

func TestRetention(t *testing.T) {
	// Three segments of 510 bytes, whose newest records have the times 1002, 1005 and 1008.
	for name, tc := range map[string]struct {
		ms, bytes, now int64
		committed      record.Offset
		keeps          bool
		want           string
	}{
		"at the age":                  {ms: 10, bytes: -1, now: 1012, committed: 9, want: "[0 3 6]"},
		"past the age":                {ms: 10, bytes: -1, now: 1013, committed: 9, want: "[3 6]"},
		"the active segment too":      {ms: 10, bytes: -1, now: 1019, committed: 9, want: "[9]"},
		"only what is committed":      {ms: 10, bytes: -1, now: 1019, committed: 5, want: "[3 6]"},
		"a byte short of the size":    {ms: -1, bytes: 1021, now: 9999, committed: 9, want: "[0 3 6]"},
		"the rest still has the size": {ms: -1, bytes: 1020, now: 9999, committed: 9, want: "[3 6]"},
		"no bytes at all":             {ms: -1, bytes: 0, committed: 9, want: "[9]"},
		"a policy without delete":     {ms: 10, bytes: 0, now: 9999, committed: 9, keeps: true, want: "[0 3 6]"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, func(c *config.Topic) {
				c.SegmentBytes, c.RetentionMs, c.RetentionBytes, c.Delete = 3*170, tc.ms, tc.bytes, !tc.keeps
			})
			all := r.fill(9)
			r.SetHighWatermark(tc.committed)
			r.background()
			must.NoError(t, r.deleteOldSegments(tc.now))
			r.powerLoss(nil)
			must.NoError(t, r.boot())
			equal(t, "segments", r.bases(), tc.want)
			r.wantContents(all[r.segments[0].base*170:])
			equal(t, "the last epoch", r.LastEpoch(), 1)
		})
	}
}

func TestRecordsWithoutATimeAgeFromTheirArrival(t *testing.T) {
	for name, stop := range map[string]func(*rig){
		"a clean stop": (*rig).restart,
		"a kill": func(r *rig) {
			must.NoError(r.t, r.deleteOldSegments(nowMs()))
			r.background()
			r.kill()
			must.NoError(r.t, r.boot())
		},
	} {
		bubble(t, name, func(t *testing.T) {
			r := newRig(t, func(c *config.Topic) { c.RetentionMs = 1000 })
			r.add(plain(1, -1), 0)
			r.commitAll()
			time.Sleep(time.Second)
			stop(r)
			must.NoError(t, r.deleteOldSegments(nowMs()))
			equal(t, "at the age", r.Bounds().Start, 0)
			must.NoError(t, r.deleteOldSegments(nowMs()+1))
			equal(t, "past it", r.Bounds().Start, 1)
		})
	}
}

func TestAdvanceStart(t *testing.T) {
	r := newRig(t, segmentBytes(3*170))
	all := r.fill(9)
	r.SetHighWatermark(7)
	held, err := r.Read(0, 9, unlimited, true)
	must.NoError(t, err)
	must.NoError(t, r.AdvanceStart(4))
	equal(t, "segments", r.bases(), "[3 6]")
	data, err := drain(held, nil)
	must.NoError(t, err)
	equal(t, "a range of a deleted segment", string(data), string(all[:3*170]))
	_, err = r.Read(3, 9, unlimited, true)
	wantCode(t, err, kerr.OffsetOutOfRange)
	equal(t, "the epochs around the start", [2]record.Epoch{r.EpochAt(3), r.EpochAt(4)}, [2]record.Epoch{record.NoEpoch, 1})
	equal(t, "operations for no move", len(r.count(func() { must.NoError(t, r.AdvanceStart(4)) })), 0)
	must.NoError(t, r.AdvanceStart(99))
	r.powerLoss(nil)
	must.NoError(t, r.boot())
	equal(t, "after losing all that was not synced", r.Bounds(), Bounds{7, 7, 7, 7, 7})
	equal(t, "the next offset", r.add(plain(1, 1), 1).First, 7)
}

func TestAFollowerStartsInsideABatch(t *testing.T) {
	r := newRig(t, nil)
	straddling := placed(plain(1, 50, 40, 10, 20, 15), 8, 3)
	must.NoError(t, r.Reset(10))
	r.failNext(vfs.OpWrite, segmentSuffix)
	wantIs(t, r.AppendAsFollower(straddling, 3), errInjected)
	equal(t, "after a failed write", r.Bounds(), Bounds{10, 10, 10, 10, 10})
	for range 2 {
		must.NoError(t, r.AppendAsFollower(straddling, 3))
		r.restart()
		equal(t, "bounds", r.Bounds(), Bounds{10, 10, 13, 10, 13})
		r.wantContents(straddling)
		latest, _, err := r.MaxTimestamp(13)
		must.NoError(t, err)
		equal(t, "the latest", latest, TimestampAndOffset{11, 20, 3})
		wantCode(t, r.AppendAsFollower(placed(plain(1, 1, 1), 12, 3), 3), kerr.CorruptMessage)
		must.NoError(t, r.Truncate(11))
		r.powerLoss(nil)
		must.NoError(t, r.boot())
		equal(t, "after truncating", r.Bounds(), Bounds{10, 10, 10, 10, 10})
	}
}

func TestRetentionAndTruncationOnAFullDisk(t *testing.T) {
	r := newRig(t, func(c *config.Topic) { c.SegmentBytes, c.RetentionBytes = 3*170, 3*170 })
	r.add(sequenced(1, 0, 0, 1), 0)
	r.fill(11)
	r.SetHighWatermark(9)
	r.restart()
	r.disk.SetCapacity(0)
	used := r.disk.Used()
	must.NoError(t, r.deleteOldSegments(0))
	if freed := used - r.disk.Used(); freed < 8*170 {
		t.Errorf("retention freed %d bytes", freed)
	}
	must.NoError(t, r.Truncate(11))
	equal(t, "a retry", r.add(sequenced(1, 0, 0, 1), 1).Duplicate, true)
	r.powerLoss(nil)
	must.NoError(t, r.boot())
	must.NoError(t, r.Truncate(10))
	r.powerLoss(nil)
	must.NoError(t, r.boot())
	equal(t, "bounds", r.Bounds(), Bounds{9, 9, 10, 9, 10})
	must.NoError(t, r.Reset(50))
	r.disk.SetCapacity(-1)
	equal(t, "with room again", r.add(plain(1, 1), 1).First, 50)
}

func TestProducersOutliveTheirBatchesAndExpireByTheBrokersClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, nil)
		r.add(sequenced(1, 0, 0, -1), 0)
		r.add(sequenced(1, 0, 1, 5), 0)
		r.commitAll()
		must.NoError(t, r.AdvanceStart(2))
		time.Sleep(r.cleanup.ProducerExpiration - time.Millisecond)
		r.restart()
		must.NoError(t, r.expireProducers(nowMs()))
		equal(t, "a retry", r.add(sequenced(1, 0, 1, 5), 0), AppendInfo{1, 2, 5, true})
		must.NoError(t, r.expireProducers(nowMs()+1))
		equal(t, "the same sequence after expiry", r.add(sequenced(1, 0, 0, 7), 0), AppendInfo{2, 3, 7, false})
		r.restart() // which reads the old state again
		equal(t, "and the next", r.add(sequenced(1, 0, 1, 8), 0), AppendInfo{3, 4, 8, false})
	})
}

func TestRoundsKeepTimeAndThenRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, cfg := mount(newDisk()), config.DefaultTopic()
		cfg.Compact, cfg.RetentionMs, cfg.MaxCompactionLagMs = true, 90_000, 1000
		must.NoError(t, vfs.MkdirDurable(disk, dataDir))
		r := &rig{t: t, cfg: cfg}
		boot := func() {
			var err error
			r.store, err = OpenManager(ManagerOptions{FS: disk, Dir: dataDir, Codecs: testCodecs, Cleanup: config.Cleanup{
				RetentionCheckInterval: time.Minute, CleanerEnabled: true, CleanerBackoff: 15 * time.Second,
				ProducerExpiration: time.Hour, ProducerCheckInterval: 10 * time.Minute,
			}})
			must.NoError(t, err)
			must.NoError(t, r.open())
		}
		after := func(d time.Duration, want string) {
			t.Helper()
			time.Sleep(d)
			synctest.Wait()
			equal(t, "records", r.pairs(), want)
		}
		boot()
		r.add(keyed(record.BatchHeader{ProducerID: 1}, "a=1 a=2"), 0)
		r.commitAll()
		after(15*time.Second-1, "0:a=1 1:a=2")
		after(1, "1:a=2")
		after(105*time.Second-1, "1:a=2")
		after(1, "")
		after(time.Hour, "")
		for _, round := range r.store.tasks {
			logs, next := round.take(time.Now())
			equal(t, round.name+" rests", len(logs) == 0 && next.IsZero(), true)
		}

		r.put("b=1")
		must.NoError(t, r.store.Close())
		time.Sleep(time.Hour)
		boot()
		after(0, "")
		must.NoError(t, r.store.Close())
	})
}
