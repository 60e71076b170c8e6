package log

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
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

// keyed makes a batch of the present time from "key=value ...". A key alone is a tombstone.
func keyed(h record.BatchHeader, pairs string) record.Batch {
	var records []record.Record
	for i, pair := range strings.Fields(pairs) {
		r := record.Record{Offset: record.Offset(i), Timestamp: nowMs(), Key: []byte(pair)}
		if key, value, ok := strings.Cut(pair, "="); ok {
			r.Key, r.Value = []byte(key), []byte(value)
		}
		records = append(records, r)
	}
	b, err := testCodecs.Build(h, records)
	if err != nil {
		panic(err)
	}
	return b
}

func compacted(c *config.Topic) { c.Compact, c.Delete, c.MinCleanableDirtyRatio = true, false, 0 }

// put appends and commits batches.
func (r *rig) put(batches ...string) {
	for _, pairs := range batches {
		r.add(keyed(record.Plain(record.None), pairs), 0)
	}
	r.commitAll()
}

// seal is put, and then starts a new segment.
func (r *rig) seal(batches ...string) {
	r.put(batches...)
	r.mu.Lock()
	defer r.mu.Unlock()
	must.NoError(r.t, r.roll())
}

func (r *rig) pairs() string {
	var pairs []string
	for _, e := range r.visible() {
		pairs = append(pairs, strings.TrimSuffix(fmt.Sprintf("%d:%s=%s", e.Offset, e.key, e.value), "="))
	}
	return strings.Join(pairs, " ")
}

func (r *rig) compactTo(now int64, want string) {
	r.t.Helper()
	must.NoError(r.t, r.compact(now))
	equal(r.t, "records", r.pairs(), want)
}

func TestCompactionSparesWhatIsActiveOrUncommitted(t *testing.T) {
	r := newRig(t, compacted)
	r.seal("a=1 b=1", "a=2")
	r.add(keyed(record.Plain(record.None), "b=2"), 0)
	must.NoError(t, r.roll())
	r.compactTo(nowMs(), "1:b=1 2:a=2 3:b=2")
	r.put("a=3 a=4")
	r.compactTo(nowMs(), "2:a=2 3:b=2 4:a=3 5:a=4")
	equal(t, "segments", r.bases(), "[0 4]")
}

func TestATombstoneStaysForItsTimeFromItsFirstCleaning(t *testing.T) {
	r := newRig(t, compacted)
	r.cfg.DeleteRetentionMs = 1000
	r.seal("a=1 b=1", "a")
	first := nowMs() + 5000
	r.compactTo(first, "1:b=1 2:a")
	r.restart()
	r.seal("c=1")
	r.compactTo(first+999, "1:b=1 2:a 3:c=1")
	r.restart()
	r.compactTo(first+1000, "1:b=1 3:c=1")
	equal(t, "operations once all is clean", len(r.count(func() { must.NoError(t, r.compact(first+9999)) })), 0)
}

func TestWhenCompactionIsDue(t *testing.T) {
	const untouched, done = "0:a=1 1:a=2 2:a=3", "2:a=3"
	for name, tc := range map[string]struct {
		ratio               float64
		minLag, maxLag, age int64
		active              bool
		want                string
	}{
		"below the ratio":               {ratio: 0.67, maxLag: 1000, age: 1000, want: untouched},
		"at the ratio":                  {ratio: 0.66, maxLag: 1000, want: done},
		"past the greatest lag":         {ratio: 1, maxLag: 1000, age: 1001, want: done},
		"within the least lag":          {minLag: 500, maxLag: 1000, age: 499, want: untouched},
		"at the least lag":              {minLag: 500, maxLag: 1000, age: 500, want: done},
		"active, at the greatest lag":   {active: true, maxLag: 1000, age: 1000, want: untouched},
		"active, past the greatest lag": {active: true, maxLag: 1000, age: 1001, want: done},
	} {
		bubble(t, name, func(t *testing.T) {
			r := newRig(t, compacted)
			r.seal("a=1")
			must.NoError(t, r.compact(nowMs()))
			r.cfg.MinCleanableDirtyRatio, r.cfg.MinCompactionLagMs, r.cfg.MaxCompactionLagMs = tc.ratio, tc.minLag, tc.maxLag
			r.put("a=2", "a=3")
			if !tc.active {
				r.seal()
			}
			r.restart()
			r.compactTo(nowMs()+tc.age, tc.want)
		})
	}
}

func TestCleanedSegmentsStayFewAndSmall(t *testing.T) {
	r := newRig(t, compacted)
	for i := range 100 {
		r.seal("a=" + strconv.Itoa(i))
		must.NoError(t, r.compact(nowMs()))
	}
	equal(t, "segments", r.bases(), "[0 100]")
	equal(t, "bytes: the epoch's first batch, empty, and the last", len(r.contents()), record.HeaderSize+len(keyed(record.Plain(record.None), "a=99")))
}

func TestMergingDoesNotKeepOldRecordsFromRetention(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, compacted)
		r.cfg.Delete, r.cfg.RetentionMs = true, 2000
		for i := range 6 {
			r.seal(fmt.Sprintf("k%d=1", i))
			must.NoError(t, errors.Join(r.compact(nowMs()), r.deleteOldSegments(nowMs())))
			time.Sleep(time.Second)
		}
		equal(t, "records", r.pairs(), "3:k3=1 4:k4=1 5:k5=1")
	})
}

func TestMoreKeysThanFitTakeSeveralPassesEvenInOneBatch(t *testing.T) {
	r := newRig(t, compacted)
	r.cleanup.DedupeBufferBytes = 0
	r.store.SetCleanup(r.cleanup)
	var pairs, want []string
	for i := range 200 {
		pairs = append(pairs, fmt.Sprintf("k%d=%d", i%100, i))
		if i >= 100 {
			want = append(want, fmt.Sprintf("%d:%s", i, pairs[i]))
		}
	}
	r.seal(strings.Join(pairs, " "))
	r.compactTo(nowMs(), strings.Join(want, " "))
}

func TestTheKeyMapTakesWhatItNeedsAndNoMoreThanItsBudget(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	newOffsetMap(128<<20).put([]byte("a"), 0)
	runtime.ReadMemStats(&after)
	if n := after.TotalAlloc - before.TotalAlloc; n > 1<<20 {
		t.Errorf("one key takes %d bytes", n)
	}
	const budget = 1 << 20
	m, keys := newOffsetMap(budget), 0
	for slots := len(m.slots); m.put([]byte(strconv.Itoa(keys)), record.Offset(keys+1)); slots = len(m.slots) {
		keys++
		if len(m.slots) != slots && (slots+len(m.slots))*keySlotBytes > budget {
			t.Fatalf("growing held %d and %d slots", slots, len(m.slots))
		}
	}
	equal(t, "keys that fit", keys, 25485)
	for i := range keys + 1 {
		key, o := []byte(strconv.Itoa(i)), record.Offset(i)
		equal(t, "superseded", [2]bool{m.superseded(key, o), m.superseded(key, o+1)}, [2]bool{i < keys, false})
	}
}

func TestAReplicaOfACompactedLogTakesAnExpiredProducerBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader, follower := newRig(t, compacted), newRig(t, compacted)
		from := func(id int64, sequence int32, pairs string) record.Batch {
			return keyed(record.BatchHeader{ProducerID: id, BaseSequence: sequence}, pairs)
		}
		leader.add(from(1, 0, "a=1"), 0)
		leader.add(from(1, 1, "b=1"), 0)
		time.Sleep(leader.cleanup.ProducerExpiration)
		leader.add(from(2, 0, "c=1"), 0)
		leader.seal("c=2", "c=3 b=2")
		must.NoError(t, leader.expireProducers(nowMs()))
		leader.compactTo(nowMs(), "0:a=1 4:c=3 5:b=2")
		follower.follow(leader)
		follower.restart()
		equal(t, "the expired one's next", follower.add(from(1, 2, "d=1"), 0).First, 6)
		_, err := follower.AppendAsLeader(from(2, 2, "d=1"), 0)
		wantCode(t, err, kerr.OutOfOrderSequenceNumber)
	})
}

func TestCompactionOnAFullDiskChangesNothing(t *testing.T) {
	r := newRig(t, compacted)
	r.seal("a=1", "a=2")
	must.NoError(t, r.recordPurge())
	r.restart()
	found := r.tree(dataDir)
	for room := int64(0); ; room += 10 {
		r.disk.SetCapacity(r.disk.Used() + room)
		err := r.compact(nowMs())
		if err == nil {
			break
		}
		equal(t, "the disk is full", vfs.IsFull(err), true)
		equal(t, "files unchanged", maps.Equal(r.tree(dataDir), found), true)
	}
	equal(t, "records", r.pairs(), "1:a=2")
}

func TestCompactionGivesWay(t *testing.T) {
	for name, do := range map[string]func(*rig) error{
		"Close":        func(r *rig) error { return r.Close() },
		"Delete":       func(r *rig) error { return r.store.Delete(orders) },
		"Truncate":     func(r *rig) error { return r.Truncate(1) },
		"AdvanceStart": func(r *rig) error { return r.AdvanceStart(1) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, compacted)
			r.seal("a=1", "a=2")
			done := make(chan error, 1)
			r.disk.Intercept(func(op vfs.Op, name string) error {
				if op == vfs.OpCreate && filepath.Ext(name) == stagedSuffix {
					r.put("b=1") // appends and the background do not wait
					r.background()
					go func() { done <- do(r) }()
					for r.pauseRequests.Load() == 0 {
						runtime.Gosched()
					}
				}
				return nil
			})
			wantIs(t, r.compact(nowMs()), errCleaningAborted)
			must.NoError(t, <-done)
			for path := range r.tree(dataDir) {
				equal(t, path+" is staged", filepath.Ext(path) == stagedSuffix, false)
			}
		})
	}
}

func TestCompactionAndRetentionBesideAppendsAndReads(t *testing.T) {
	cfg := config.DefaultTopic()
	cfg.Compact, cfg.SegmentBytes, cfg.RetentionBytes, cfg.MinCleanableDirtyRatio = true, 1000, 3000, 0
	l := openOnDisk(t, cfg)
	var stopped atomic.Bool
	var wg sync.WaitGroup
	repeat := func(f func() error) {
		wg.Go(func() {
			for !stopped.Load() {
				if err := f(); err != nil && !errors.Is(err, errCleaningAborted) && !errors.Is(err, kerr.OffsetOutOfRange) {
					t.Error(err)
					return
				}
				runtime.Gosched()
			}
		})
	}
	r := &rig{Log: l, t: t}
	r.put("0=0")
	repeat(func() error { return l.compact(nowMs()) })
	repeat(func() error { return l.deleteOldSegments(nowMs()) })
	repeat(func() error {
		b := l.Bounds()
		data, err := drain(l.Read(b.Start, b.HighWatermark, unlimited, true))
		for _, e := range entries(t, data) {
			equal(t, "value", e.value, fmt.Sprint(e.Offset))
		}
		return err
	})
	for i := 1; i < 2000; i++ {
		r.put(fmt.Sprintf("%d=%d", i%(1+i/20), i))
		r.add(keyed(record.Plain(record.None), "uncommitted=1"), 0)
		must.NoError(t, r.Truncate(record.Offset(i+1)))
	}
	stopped.Store(true)
	wg.Wait()
}

func TestRulesFollowTheTopicsCompression(t *testing.T) {
	cfg := config.DefaultTopic()
	for name, want := range map[string]record.Compression{
		"producer": {}, "uncompressed": {}, "gzip": {Codec: record.Gzip, Level: -1}, "snappy": {Codec: record.Snappy},
		"lz4": {Codec: record.LZ4, Level: 9}, "zstd": {Codec: record.Zstd, Level: 3},
	} {
		cfg.CompressionType = name
		rules := RulesFor(cfg, time.Now())
		equal(t, name, rules.Compression, want)
		equal(t, name+" recompresses", rules.Recompress, name != "producer")
	}
}
