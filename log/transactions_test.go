package log

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/protocol/record"
)

func inTransaction(id int64, epoch int16, sequence int32, pairs string) record.Batch {
	return keyed(record.BatchHeader{ProducerID: id, ProducerEpoch: epoch, BaseSequence: sequence, Transactional: true}, pairs)
}

func marker(id int64, epoch int16, commit bool, coordinatorEpoch int32) record.Batch {
	return record.BuildMarker(record.Marker{ProducerID: id, ProducerEpoch: epoch, Commit: commit, CoordinatorEpoch: coordinatorEpoch}, nowMs())
}

// send adds to a producer's transaction, as a group's coordinator does.
func (r *rig) send(id int64, pairs string) { r.add(inTransaction(id, 0, -1, pairs), 0) }
func (r *rig) commit(id int64)             { r.add(marker(id, 0, true, 0), 0) }
func (r *rig) abort(id int64)              { r.add(marker(id, 0, false, 0), 0) }

func (r *rig) aborted(from, to record.Offset) string {
	r.t.Helper()
	list, err := r.Aborted(from, to)
	must.NoError(r.t, err)
	return fmt.Sprint(list)
}

// layout lists the batches, as "offset:keys", "offset:commit" or "offset:abort".
func (r *rig) layout() string {
	var all []string
	for b := record.Batch(r.contents()); len(b) > 0; b = b[b.Size():] {
		var what string
		if m, ok := b.Marker(); ok {
			what = map[bool]string{true: "commit", false: "abort"}[m.Commit]
		} else {
			for _, e := range entries(r.t, b[:b.Size()]) {
				what += e.key
			}
		}
		all = append(all, fmt.Sprintf("%d:%s", b.BaseOffset(), what))
	}
	return strings.Join(all, " ")
}

func (r *rig) compactsTo(now int64, want string) {
	r.t.Helper()
	must.NoError(r.t, r.compact(now))
	equal(r.t, "batches", r.layout(), want)
}

func TestWhatMayFollowAnOpenTransaction(t *testing.T) {
	for name, tc := range map[string]struct {
		batches []record.Batch
		want    *kerr.Error // for the last
	}{
		"its next batch":                   {[]record.Batch{inTransaction(1, 3, 2, "a")}, nil},
		"a gap in the sequence":            {[]record.Batch{inTransaction(1, 3, 3, "a")}, kerr.OutOfOrderSequenceNumber},
		"a batch outside it":               {[]record.Batch{sequenced(1, 3, 2, 1)}, kerr.InvalidTxnState},
		"a batch after it":                 {[]record.Batch{marker(1, 3, true, 7), sequenced(1, 3, 2, 1)}, nil},
		"an older producer's marker":       {[]record.Batch{marker(1, 2, true, 7)}, kerr.InvalidProducerEpoch},
		"an older coordinator's marker":    {[]record.Batch{marker(1, 3, true, 6)}, kerr.TransactionCoordinatorFenced},
		"a marker of no coordinator":       {[]record.Batch{marker(1, 3, false, -1)}, kerr.TransactionCoordinatorFenced},
		"the same for a new producer":      {[]record.Batch{inTransaction(2, 0, 0, "a"), marker(2, 0, false, -1)}, nil},
		"a repeated marker":                {[]record.Batch{marker(1, 3, true, 7), marker(1, 3, true, 7)}, nil},
		"sequence 0 after a new epoch":     {[]record.Batch{marker(1, 4, true, 7), inTransaction(1, 4, 0, "a")}, nil},
		"the old sequence in a new epoch":  {[]record.Batch{marker(1, 4, true, 7), inTransaction(1, 4, 2, "a")}, kerr.OutOfOrderSequenceNumber},
		"a fenced producer's batch":        {[]record.Batch{marker(1, 4, false, 7), inTransaction(1, 3, 2, "a")}, kerr.InvalidProducerEpoch},
		"a coordinator's batch twice":      {[]record.Batch{inTransaction(1, 3, -1, "a"), inTransaction(1, 3, -1, "a")}, nil},
		"its next after a coordinator's":   {[]record.Batch{inTransaction(1, 3, -1, "a"), inTransaction(1, 3, 2, "a")}, nil},
		"a coordinator's of an older time": {[]record.Batch{inTransaction(1, 2, -1, "a")}, kerr.InvalidProducerEpoch},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, nil)
			r.add(marker(1, 3, true, 7), 0)
			r.add(inTransaction(1, 3, 0, "a b"), 0)
			last := len(tc.batches) - 1
			for _, b := range tc.batches[:last] {
				r.add(b, 0)
			}
			end := r.Bounds().End
			got, err := r.AppendAsLeader(tc.batches[last], 0)
			if tc.want != nil {
				wantCode(t, err, tc.want)
			} else {
				must.NoError(t, err)
				equal(t, "offset", got.First, end)
			}
		})
	}
}

func TestProducersAreDescribedAndStayWhileInATransaction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, nil)
		r.add(inTransaction(2, 0, 0, "a b"), 0)
		r.add(marker(2, 1, false, 5), 0)
		r.add(inTransaction(1, 4, 0, "a b c"), 0)
		r.seal()
		r.restart()
		open := Producer{ID: 1, Epoch: 4, LastSequence: 2, CoordinatorEpoch: -1, LastTimestamp: nowMs(), Open: true, TransactionStart: 3, LastMarker: -1}
		ended := Producer{ID: 2, Epoch: 1, LastSequence: -1, CoordinatorEpoch: 5, LastTimestamp: nowMs(), TransactionStart: -1, LastMarker: 2}
		equal(t, "producers", fmt.Sprint(r.Producers()), fmt.Sprint([]Producer{open, ended}))
		time.Sleep(r.cleanup.ProducerExpiration)
		must.NoError(t, r.expireProducers(nowMs()))
		equal(t, "after expiry", fmt.Sprint(r.Producers()), fmt.Sprint([]Producer{open}))
	})
}

func TestTheStableOffsetWaitsForTheMarkerToBeCommitted(t *testing.T) {
	r := newRig(t, nil)
	r.put("a")
	r.send(1, "a")
	r.send(2, "a")
	r.commit(1)
	r.abort(2)
	must.NoError(t, r.roll())
	for highWatermark, want := range []record.Offset{1, 1, 1, 1, 2, 5} {
		r.SetHighWatermark(record.Offset(highWatermark))
		equal(t, "stable", r.Bounds().Stable, want)
		r.restart()
		equal(t, "after a restart", r.Bounds().Stable, want)
	}
	must.NoError(t, r.Truncate(4))
	equal(t, "without the abort", r.Bounds().Stable, 2)
	equal(t, "aborted", r.aborted(0, 4), "[]")
}

func TestASummaryNewerThanTheCheckpointRaisesTheHighWatermark(t *testing.T) {
	r := newRig(t, nil)
	r.send(1, "a b")
	r.commitAll()
	r.commit(1)
	must.NoError(t, r.checkpointNow())
	r.seal()
	must.NoError(t, r.maintain())
	r.powerLoss(nil)
	must.NoError(t, r.boot())
	equal(t, "bounds", r.Bounds(), Bounds{HighWatermark: 3, Stable: 3, End: 3, Flushed: 3})
}

func TestATransactionOutlivesItsDeletedBeginning(t *testing.T) {
	r := newRig(t, nil)
	r.send(1, "a")
	r.seal("b")
	r.send(1, "c")
	r.commitAll()
	must.NoError(t, r.AdvanceStart(2))
	r.restart()
	equal(t, "stable", r.Bounds().Stable, 2)
	r.abort(1)
	r.commitAll()
	equal(t, "after the marker", r.Bounds().Stable, 4)
	equal(t, "aborted", r.aborted(2, 3), "[{1 0}]")
	_, err := r.Aborted(1, 3)
	wantCode(t, err, kerr.OffsetOutOfRange)
}

func TestAbortsOfAClosedSegmentAreReadByThePage(t *testing.T) {
	const n = 8 * pageAborts
	r := newRig(t, nil)
	for range n {
		r.send(2, "a")
		r.send(1, "a")
		r.abort(1)
		r.abort(2)
	}
	r.seal()
	r.send(3, "a")
	r.abort(3)
	r.restart()
	equal(t, "aborts in memory", len(r.segments[0].aborts), 0)
	check := func() {
		for o := record.Offset(0); o < 4*n; o += 4 * pageAborts / 2 {
			equal(t, "both", r.aborted(o+2, o+4), fmt.Sprintf("[{2 %d} {1 %d}]", o, o+1))
			equal(t, "after one marker", r.aborted(o+3, o+4), fmt.Sprintf("[{2 %d}]", o))
			equal(t, "before one begins", r.aborted(o, o+1), fmt.Sprintf("[{2 %d}]", o))
		}
		equal(t, "across segments", r.aborted(4*n-1, 4*n+1), fmt.Sprintf("[{2 %d} {3 %d}]", 4*n-4, 4*n))
	}
	check()
	equal(t, "reads among 16 pages", r.count(func() { r.aborted(2000, 2010) })[vfs.OpRead], 5)
	equal(t, "operations at the tail", len(r.count(func() { r.aborted(4*n, 4*n+2) })), 0)

	must.NoError(t, r.store.Close())
	r.edit(logPath(offsetName(0, summarySuffix)), flip(-1))
	must.NoError(t, r.boot())
	check()
	r.restart()
	check()
	equal(t, "aborts in memory after the repair", len(r.segments[0].aborts), 0)
}

func TestCompactionOfTransactions(t *testing.T) {
	r := newRig(t, compacted)
	r.cfg.DeleteRetentionMs = 1000
	now := nowMs()
	r.seal("a=1 b=1")
	r.send(1, "a=2")
	r.send(2, "b=2")
	r.seal()
	r.compactsTo(now, "0:ab 2:a 3:b")
	r.abort(1)
	r.commit(2)
	r.send(1, "c=1")
	r.abort(1)
	r.seal("d=1")
	r.compactsTo(now, "0:a 3:b 4:abort 5:commit 7:abort 8:d")
	equal(t, "aborted", r.aborted(0, 9), "[{1 2} {1 6}]")
	r.restart()
	r.compactsTo(now+1000, "0:a 3:b 4:abort 5:commit 7:abort 8:d")
	r.compactsTo(now+1001, "0:a 3:b 5:commit 7:abort 8:d")
	equal(t, "aborted without the marker", r.aborted(0, 9), "[{1 6}]")

	must.NoError(t, r.expireProducers(nowMs()+r.cleanup.ProducerExpiration.Milliseconds()))
	r.seal("e=1")
	r.compactsTo(now+2000, "0:a 3:b 5:commit 7:abort 8:d 9:e")
	r.compactsTo(now+3001, "0:a 3:b 5:commit 8:d 9:e")
	equal(t, "operations with nothing left to do", len(r.count(func() { must.NoError(t, r.compact(now+9000)) })), 0)
}

func TestARecordWithAMarkersKeyIsNotSupersededByIt(t *testing.T) {
	r := newRig(t, compacted)
	const abortKey = "\x00\x00\x00\x00"
	r.put(abortKey + "=1")
	r.abort(1)
	r.abort(2)
	r.seal()
	r.compactsTo(nowMs(), "0:"+abortKey+" 1:abort 2:abort")
}

func TestAMarkerStaysWhileAnEarlierSummaryHasItsTransactionOpen(t *testing.T) {
	r := newRig(t, compacted)
	r.cfg.DeleteRetentionMs = 0
	r.put("x=1")
	r.send(1, "a=1")
	r.seal("b=1")
	r.abort(1)
	r.abort(1)
	r.seal("c=1")
	r.cfg.SegmentBytes = 100 // too small to merge
	r.compactsTo(nowMs(), "0:x 2:b 3:abort 4:abort 5:c")
	r.compactsTo(nowMs()+1, "0:x 2:b 3:abort 4:abort 5:c")
	must.NoError(t, r.store.Close())
	must.NoError(t, r.disk.Remove(logPath(offsetName(3, summarySuffix))))
	must.NoError(t, r.boot())
	equal(t, "stable", r.Bounds().Stable, 6)
}
