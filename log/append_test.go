package log

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/record"
)

func TestSegmentsHoldTheBatchesUnderKafkasNames(t *testing.T) {
	r := newRig(t, segmentBytes(340))
	all := r.fill(5)
	files := r.tree(dataDir)
	equal(t, "first", files[logPath("00000000000000000000.log")], string(all[:340]))
	equal(t, "second", files[logPath("00000000000000000002.log")], string(all[340:680]))
	equal(t, "third", files[logPath("00000000000000000004.log")], string(all[680:]))
}

func TestProducerRules(t *testing.T) {
	for name, tc := range map[string]struct {
		batch record.Batch
		want  AppendInfo
		code  *kerr.Error
	}{
		"the next sequence":               {batch: sequenced(7, 3, 12, 5), want: AppendInfo{2, 3, 5, false}},
		"a retry":                         {batch: sequenced(7, 3, 10, 5, 5), want: AppendInfo{0, 2, 9, true}},
		"a gap":                           {batch: sequenced(7, 3, 13, 5), code: kerr.OutOfOrderSequenceNumber},
		"a part of the last batch":        {batch: sequenced(7, 3, 10, 5), code: kerr.OutOfOrderSequenceNumber},
		"an older epoch":                  {batch: sequenced(7, 2, 12, 5), code: kerr.InvalidProducerEpoch},
		"a newer epoch, from 0":           {batch: sequenced(7, 4, 0, 5), want: AppendInfo{2, 3, 5, false}},
		"a newer epoch, same sequences":   {batch: sequenced(7, 4, 10, 5, 5), code: kerr.OutOfOrderSequenceNumber},
		"an unknown producer, any number": {batch: sequenced(8, 9, 77, 5), want: AppendInfo{2, 3, 5, false}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, nil)
			r.add(sequenced(7, 3, 10, 8, 9), 0)
			got, err := r.AppendAsLeader(tc.batch, 0)
			if tc.code != nil {
				wantCode(t, err, tc.code)
			} else {
				must.NoError(t, err)
			}
			equal(t, "result", got, tc.want)
			equal(t, "end", r.Bounds().End, max(2, tc.want.Next))
		})
	}
}

func TestOnlyTheProducerIDMakesABatchIdempotent(t *testing.T) {
	r := newRig(t, nil)
	r.add(sequenced(-1, 0, 0, 1), 0)
	equal(t, "second", r.add(sequenced(-1, 0, 0, 1), 0), AppendInfo{1, 2, 1, false})
}

func TestSequencesWrap(t *testing.T) {
	r := newRig(t, nil)
	r.add(sequenced(1, 0, math.MaxInt32, 1), 0)
	equal(t, "after the last", r.add(sequenced(1, 0, 0, 1), 0).First, 1)
	r.add(sequenced(2, 0, math.MaxInt32-1, 1, 1, 1), 0)
	equal(t, "after a wrap inside a batch", r.add(sequenced(2, 0, 1, 1), 0).First, 5)
	equal(t, "its retry", r.add(sequenced(2, 0, math.MaxInt32-1, 1, 1, 1), 0), AppendInfo{2, 5, 1, true})
}

func TestTheLongestSilentProducersAreForgotten(t *testing.T) {
	ps := producerState{byID: map[int64]*producerEntry{}}
	for id := range int64(maxProducers) {
		ps.byID[id] = &producerEntry{id: id, next: record.Offset(id), txnFirstOffset: noOffset}
	}
	const inTransaction = maxProducers + 1
	ps.byID[inTransaction] = &producerEntry{id: inTransaction, txnFirstOffset: 0}
	ps.transactions.begin(0)
	ps.update(placed(sequenced(maxProducers, 0, 0, 1), maxProducers, 0), 0, 0, &index{})
	equal(t, "producers", len(ps.byID), maxProducers/2+2)
	equal(t, "kept around the middle", [2]bool{ps.byID[maxProducers/2-1] != nil, ps.byID[maxProducers/2] != nil}, [2]bool{false, true})
	equal(t, "kept in a transaction", ps.byID[inTransaction] != nil, true)
}

func TestNoProducerIsForgottenWhileItMayRetry(t *testing.T) {
	r := newRig(t, nil)
	r.add(sequenced(0, 0, 0, 1), 0)
	written := r.producers.byID[0].lastWrite
	for id := int64(1); id < maxProducers; id++ {
		r.producers.byID[id] = &producerEntry{id: id, lastWrite: written, txnFirstOffset: noOffset}
	}
	newcomer := sequenced(maxProducers, 0, 0, 1)
	_, err := r.AppendAsLeader(newcomer, 0)
	wantCode(t, err, kerr.NotEnoughReplicas)
	equal(t, "a known producer's retry", r.add(sequenced(0, 0, 0, 1), 0).Duplicate, true)
	equal(t, "a batch without a producer", r.add(plain(1, 1), 0).First, 1)
	must.NoError(t, r.producers.checkRoom(newcomer, written+retryWindow.Milliseconds()))
}

func TestAppendRefusesAnOlderLeaderEpoch(t *testing.T) {
	r := newRig(t, nil)
	r.add(plain(1, 1), 4)
	_, err := r.AppendAsLeader(plain(1, 1), 3)
	wantCode(t, err, kerr.NotLeaderForPartition)
}

func TestAppendAsFollowerChecksWhatItIsGiven(t *testing.T) {
	at := func(o record.Offset, e record.Epoch) []byte { return placed(plain(10, 1), o, e) }
	for name, tc := range map[string]struct {
		data []byte
		end  record.Offset
		code *kerr.Error
	}{
		"nothing":              {end: 1},
		"a gap":                {data: slices.Concat(at(1, 1), at(9, 2)), end: 10},
		"a cut-off last batch": {data: slices.Concat(at(1, 1), at(2, 1)[:70]), end: 2},
		"a newer epoch":        {data: slices.Concat(at(1, 2), at(2, 3)), end: 2, code: kerr.UnknownLeaderEpoch},
		"an older epoch":       {data: at(1, 0), end: 1, code: kerr.CorruptMessage},
		"an offset again":      {data: slices.Concat(at(1, 1), at(1, 1)), end: 1, code: kerr.CorruptMessage},
		"the greatest offset":  {data: at(math.MaxInt64, 1), end: 1, code: kerr.CorruptMessage},
		"a wrong checksum":     {data: slices.Concat(at(1, 1), flip(-1)(at(2, 1))), end: 1, code: kerr.CorruptMessage},
		"zeros":                {data: make([]byte, 100), end: 1, code: kerr.CorruptMessage},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, nil)
			r.fill(1)
			err := r.AppendAsFollower(tc.data, 2)
			if tc.code != nil {
				wantCode(t, err, tc.code)
			} else {
				must.NoError(t, err)
			}
			equal(t, "end", r.Bounds().End, tc.end)
		})
	}
}

func TestAHugeGapSurvivesACrash(t *testing.T) {
	r := newRig(t, nil)
	must.NoError(t, r.AppendAsFollower(placed(plain(10, 1), 1<<40, 1), 1))
	r.kill()
	must.NoError(t, r.boot())
	equal(t, "end", r.Bounds().End, 1<<40+1)
}

func TestAFullDiskLeavesTheLogUsable(t *testing.T) {
	r := newRig(t, nil)
	all := r.fill(2)
	r.disk.SetCapacity(r.disk.Used() + 200)
	err := r.AppendAsFollower(slices.Concat(placed(sequenced(1, 0, 0, 1), 2, 2), placed(plain(500, 1), 3, 2)), 2)
	wantCode(t, err, kerr.KafkaStorageError)
	equal(t, "file", r.tree(dataDir)[logPath(segmentName(0))], string(all))
	equal(t, "epoch", r.LastEpoch(), 1)
	equal(t, "retry", r.add(sequenced(1, 0, 0, 1), 1), AppendInfo{2, 3, 1, false})
}

func TestAnUndoneWriteStaysUndoneAfterAPowerLoss(t *testing.T) {
	for seed := range uint64(50) {
		r := newRig(t, nil)
		r.fill(1)
		r.restart()
		r.disk.SetCapacity(r.disk.Used() + 200)
		err := r.AppendAsFollower(slices.Concat(placed(plain(10, 1), 1, 1), placed(plain(500, 1), 2, 1)), 1)
		wantCode(t, err, kerr.KafkaStorageError)
		r.powerLoss(rand.New(rand.NewPCG(seed, 0)))
		must.NoError(t, r.boot())
		equal(t, "end", r.Bounds().End, 1)
	}
}

func TestAFailedUndoTakesTheLogOffline(t *testing.T) {
	r := newRig(t, nil)
	all := r.fill(2)
	r.disk.SetCapacity(r.disk.Used() + 20)
	r.failNext(vfs.OpTruncate, segmentSuffix)
	_, err := r.AppendAsLeader(plain(100, 1), 1)
	wantIs(t, err, ErrOffline)
	wantIs(t, r.Close(), ErrOffline)
	must.NoError(t, r.open())
	r.wantContents(all)
}

func TestFlushMessages(t *testing.T) {
	r := newRig(t, func(c *config.Topic) { c.FlushMessages = 3 })
	r.fill(2)
	equal(t, "below the limit", r.Bounds().Flushed, 2)
	equal(t, "operations below the limit", len(r.count(func() { must.NoError(t, r.Flush()) })), 0)
	r.fill(2)
	equal(t, "past the limit", r.Bounds().Flushed, 2)
	must.NoError(t, r.Flush())
	equal(t, "after Flush", r.Bounds().Flushed, 4)
	r.powerLoss(nil)
	must.NoError(t, r.boot())
	equal(t, "after a power loss", r.Bounds().End, 4)
}

func TestAppendsDuringAFlushNeedTheirOwn(t *testing.T) {
	r := newRig(t, func(c *config.Topic) { c.FlushMessages = 1 })
	r.fill(1)
	r.disk.Intercept(func(op vfs.Op, _ string) error {
		if op == vfs.OpSyncDir {
			r.fill(1)
		}
		return nil
	})
	must.NoError(t, r.Flush())
	equal(t, "bounds", r.Bounds(), Bounds{End: 2, Flushed: 1})
}

func TestRecoveryAfterAFailedSyncDistrustsThePageCache(t *testing.T) {
	for name, reopen := range map[string]func(*rig) error{
		"in the same process": func(r *rig) error {
			wantIs(t, r.Close(), ErrOffline)
			return r.open()
		},
		"in the next process": func(r *rig) error {
			r.kill()
			return r.boot()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, func(c *config.Topic) { c.FlushMessages = 1 })
			all := r.fill(10)
			r.failNext(vfs.OpSync, segmentSuffix)
			wantIs(t, r.Flush(), ErrOffline)
			_, err := r.AppendAsLeader(plain(1, 1), 1)
			wantIs(t, err, ErrOffline)
			wantCode(t, err, kerr.KafkaStorageError)
			equal(t, "flushed", r.Bounds().Flushed, 0)
			must.NoError(t, reopen(r))
			r.powerLoss(nil)
			must.NoError(t, r.boot())
			r.wantContents(all)
		})
	}
}

func TestAFailedBackgroundSyncIsReported(t *testing.T) {
	r := newRig(t, segmentBytes(200))
	r.fill(2)
	r.failNext(vfs.OpSync, segmentSuffix)
	r.background()
	equal(t, "reports", len(r.failed), 1)
	equal(t, "names the partition", strings.Contains(r.failed[0].Error(), "orders-0"), true)
	wantIs(t, r.Close(), ErrOffline)
	wantIs(t, r.store.Close(), ErrOffline)
}
