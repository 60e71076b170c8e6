package log

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/record"
)

var _ protocol.Region = (*Range)(nil)

func (r *rig) hold(from, limit record.Offset) *Range {
	r.t.Helper()
	rg, err := r.Read(from, limit, unlimited, true)
	must.NoError(r.t, err)
	return rg
}

func TestReadOutsideTheLog(t *testing.T) {
	r := newRig(t, nil)
	must.NoError(t, r.Reset(10))
	r.fill(2)
	for _, from := range []record.Offset{-1, 9, 13} {
		_, err := r.Read(from, 99, unlimited, true)
		wantCode(t, err, kerr.OffsetOutOfRange)
	}
	equal(t, "at the end", r.hold(12, 99), nil)
	must.NoError(t, r.Truncate(4))
	equal(t, "truncated below the start", r.Bounds(), Bounds{4, 4, 4, 4, 4})
}

func TestRangeReadsLikeAReaderAt(t *testing.T) {
	r := newRig(t, nil)
	b := build(record.Plain(record.Zstd), 100, 1)
	r.fill(1)
	r.add(b, 1)
	r.fill(1)
	rg := r.hold(1, 2)
	buf := make([]byte, 1000)
	n, err := rg.ReadAt(buf, 10)
	wantIs(t, err, io.EOF)
	equal(t, "bytes", string(buf[:n]), string(b[10:]))
	rg.Release()
	rg.Release()
	_, err = rg.ReadAt(buf, 0)
	wantIs(t, err, ErrClosed)
}

func TestTruncationSpoilsOnlyTheRangesThatItCuts(t *testing.T) {
	for name, between := range map[string]func(*rig){
		"in the same log": func(*rig) {},
		"after opening it again": func(r *rig) {
			must.NoError(t, r.Close())
			must.NoError(t, r.open())
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, segmentBytes(4*170))
			all := r.fill(6)
			below, across, later := r.hold(0, 2), r.hold(0, 3), r.hold(4, 6)
			between(r)
			must.NoError(t, r.Truncate(3))
			must.NoError(t, r.Truncate(2))
			r.fill(4)
			data, err := drain(below, nil)
			must.NoError(t, err)
			equal(t, "below the cut", string(data), string(all[:340]))
			for _, rg := range []*Range{across, later} {
				_, err = drain(rg, nil)
				wantIs(t, err, ErrTruncated)
			}
			r.wantContents(all)
		})
	}
}

func TestARangeOutlivesEvictionAndDeletion(t *testing.T) {
	r := newRig(t, segmentBytes(170))
	r.maxOpen = 2
	r.restart()
	all := r.fill(1)
	rg := r.hold(0, 1)
	r.fill(10)
	r.contents()
	equal(t, "open files", r.disk.OpenFiles(), 2)
	must.NoError(t, r.store.Delete(orders))
	_, err := r.Read(0, 1, unlimited, true)
	wantCode(t, err, kerr.NotLeaderForPartition)
	data, err := drain(rg, nil)
	must.NoError(t, err)
	equal(t, "bytes", string(data), string(all))
	equal(t, "open files at the end", r.disk.OpenFiles(), 0)
}

func TestOnlyCommittedRangesOfferTheirFile(t *testing.T) {
	l := openOnDisk(t, config.DefaultTopic())
	for range 3 {
		_, err := l.AppendAsLeader(plain(100, 1), 0)
		must.NoError(t, err)
	}
	l.SetHighWatermark(2)
	for limit, want := range map[record.Offset]bool{2: true, 3: false} {
		rg, err := l.Read(1, limit, unlimited, true)
		must.NoError(t, err)
		_, offset, ok := rg.File()
		equal(t, "offered", ok, want)
		equal(t, "offset", offset == 170, want)
		rg.Release()
	}
}

func TestSystemCallsOnTheHotPaths(t *testing.T) {
	r := newRig(t, func(c *config.Topic) { c.SegmentBytes = 10_000 * 170 })
	r.fill(10_100)
	r.background()
	r.hold(0, 1).Release() // opens the index and reads its directory
	var copied []byte
	for o := range record.Offset(20) {
		copied = append(copied, placed(plain(100, 1), 10_101+o, 1)...)
	}
	for _, tc := range []struct {
		name          string
		do            func()
		writes, reads int
	}{
		{"an append", func() { r.fill(1) }, 1, 0},
		{"a copy of many", func() { must.NoError(t, r.AppendAsFollower(copied, 1)) }, 1, 0},
		{"a read near the end", func() { r.hold(10_095, 10_110).Release() }, 0, 0},
		{"a cold read to the segment's end", func() { r.hold(7000, unlimited).Release() }, 0, 2},
		{"a cold read with both ends to find", func() { r.hold(2000, 9000).Release() }, 0, 4},
	} {
		ops := r.count(tc.do)
		equal(t, tc.name, [2]int{ops[vfs.OpWrite], ops[vfs.OpRead]}, [2]int{tc.writes, tc.reads})
		delete(ops, vfs.OpWrite)
		delete(ops, vfs.OpRead)
		equal(t, tc.name+", other calls", len(ops), 0)
	}
}

func TestReadersRaceWithEverything(t *testing.T) {
	cfg := config.DefaultTopic()
	cfg.SegmentBytes, cfg.IndexIntervalBytes, cfg.FlushMessages = 4000, 300, 1
	l := openOnDisk(t, cfg)
	var stop atomic.Bool
	var wg sync.WaitGroup
	defer wg.Wait()
	defer stop.Store(true)
	for behind := range record.Offset(2) {
		wg.Go(func() {
			for !stop.Load() {
				end := l.Bounds().End
				data, err := drain(l.Read(max(end-1-behind*70, 0), end, 1000, true))
				if errors.Is(err, ErrTruncated) || errors.Is(err, kerr.OffsetOutOfRange) {
					continue
				}
				for err == nil && len(data) > 0 {
					var b record.Batch
					b, data, err = record.Split(data)
					if err == nil {
						err = b.Verify()
					}
				}
				_, _, timeErr := l.MaxTimestamp(end)
				if err = errors.Join(err, timeErr, l.Flush()); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	for i := range 1500 {
		_, err := l.AppendAsLeader(plain(i%200, int64(i)), 0)
		must.NoError(t, err)
		if i%50 == 49 {
			must.NoError(t, l.Truncate(l.Bounds().End-30))
		}
	}
}
