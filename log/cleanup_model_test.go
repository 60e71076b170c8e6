package log

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/record"
)

// entry is a record as a consumer sees it. An empty value is a tombstone.
type entry struct {
	TimestampAndOffset
	key, value string
}

func entries(t tester, data []byte) (all []entry) {
	for len(data) > 0 {
		b, rest, err := record.Split(data)
		must.NoError(t, err)
		must.NoError(t, b.Verify())
		must.NoError(t, testCodecs.Each(b, func(r record.Record) bool {
			all = append(all, entry{TimestampAndOffset{r.Offset, r.Timestamp, b.LeaderEpoch()}, string(r.Key), string(r.Value)})
			return true
		}))
		data = rest
	}
	return all
}

// visible returns the records from the start on.
func (r *rig) visible() []entry {
	start := r.Bounds().Start
	return slices.DeleteFunc(entries(r.t, r.contents()), func(e entry) bool { return e.Offset < start })
}

// follow copies what a leader has and the rig lacks.
func (r *rig) follow(leader *rig) {
	theirs := leader.Bounds()
	if r.Bounds().End < theirs.Start {
		must.NoError(r.t, r.Reset(theirs.Start))
	}
	for r.Bounds().End < theirs.End {
		data, err := drain(leader.Read(r.Bounds().End, theirs.End, 500, true))
		must.NoError(r.t, err)
		must.NoError(r.t, r.AppendAsFollower(data, leader.LastEpoch()))
	}
	r.SetHighWatermark(theirs.HighWatermark)
}

// fault is how the disk fails from some operation on.
type fault int

const (
	oneError  fault = iota
	powerCut        // every operation fails, until the power does
	fullUntil       // writes fail, until the end of the step
)

// life takes a log through appends, retention, compaction and crashes. Its model is all that was ever
// appended and not truncated, of which the log must hold enough and nothing else.
type life struct {
	*rig
	rng       *rand.Rand
	nextBatch func(now int64) record.Batch
	history   model
	epoch     record.Epoch
	start     record.Offset // no crash may lower it
	asked     record.Offset // and nothing may raise it past this
	durable   record.Offset
	whole     bool // the log has what history says of producers and epochs

	fault       fault
	armed       bool
	ops, failAt int
	struck      bool // in this step
}

func newLife(t *testing.T, seed uint64, f fault, failAt int) *life {
	rng := rand.New(rand.NewPCG(seed, 1))
	w := &life{rng: rng, fault: f, failAt: failAt, whole: true}
	w.rig = newRig(labelled{t, fmt.Sprintf("seed %d, fault %d at %d", seed, f, failAt)}, func(c *config.Topic) {
		c.Compact, c.Delete, c.RetentionMs, c.RetentionBytes = seed%4 != 3, seed%2 == 1, 20_000, 500+rng.Int64N(3000)
		c.SegmentBytes, c.SegmentMs, c.IndexIntervalBytes = 300+rng.Int64N(900), 3000, rng.IntN(300)
		c.DeleteRetentionMs, c.MinCleanableDirtyRatio = 2000, rng.Float64()/2
	})
	w.maxOpen, w.cleanup.DedupeBufferBytes, w.nextBatch = rng.IntN(4), rng.Int64N(800), w.idempotent
	w.restart()
	w.disk.Intercept(w.intercept)
	return w
}

func runLife(t *testing.T, seed uint64, steps int, f fault, failAt int) (ops int) {
	synctest.Test(t, func(t *testing.T) {
		w := newLife(t, seed, f, failAt)
		for range steps {
			w.struck = false
			w.step()
			if w.err != nil || w.struck && f == powerCut {
				w.crash()
			}
			w.check()
		}
		w.checkFollower()
		w.restart()
		w.check()
		must.NoError(w.t, w.store.Close())
		equal(w.t, "open files", w.disk.OpenFiles(), 0)
		w.checkFiles()
		ops = w.ops
	})
	return ops
}

func TestALongLifeMatchesModel(t *testing.T) {
	for seed := range sample(60) {
		runLife(t, uint64(seed), 150, oneError, -1)
	}
}

func TestEachDiskOperationOfALifeFailsInTurn(t *testing.T) {
	for seed := range uint64(2) {
		for op := range sample(runLife(t, seed, 40, oneError, -1)) {
			for _, f := range []fault{oneError, powerCut, fullUntil} {
				runLife(t, seed, 40, f, op+1)
			}
		}
	}
}

func (w *life) intercept(op vfs.Op, _ string) error {
	if !w.armed {
		return nil
	}
	w.ops++
	w.struck = w.struck || w.ops == w.failAt
	switch {
	case w.fault == oneError && w.ops == w.failAt, w.fault == powerCut && w.struck:
		return errInjected
	case w.fault == fullUntil && w.struck && (op == vfs.OpWrite || op == vfs.OpAllocate):
		return syscall.ENOSPC
	}
	return nil
}

func (w *life) try(f func() error) (ok bool) {
	w.armed = true
	err := f()
	w.armed = false
	if _, damaged := errors.AsType[*DamageError](err); damaged || err != nil && !w.struck {
		w.t.Fatalf("%v", err)
	}
	// On a full disk, deleted segments' producers are only in memory until the next summary.
	if w.unsavedOrigin != nil && w.err == nil {
		must.NoError(w.t, w.maintain())
	}
	return err == nil
}

func (w *life) step() {
	time.Sleep(time.Duration(w.rng.IntN(1000)) * time.Millisecond)
	b, now := w.Bounds(), time.Now().UnixMilli()
	between := func(low, high record.Offset) record.Offset {
		return low + record.Offset(w.rng.Int64N(int64(high-low)+1))
	}
	switch n := w.rng.IntN(100); {
	case n < 50:
		w.append(w.nextBatch(now))
	case n < 62:
		w.SetHighWatermark(w.history.truncated(max(between(0, b.End), between(0, b.End))).end())
	case n < 76:
		w.SetHighWatermark(w.history.truncated(b.End - 2).end())
		w.try(func() error { return w.compact(now) })
	case n < 81:
		if w.cfg.Delete {
			w.asked = max(w.asked, b.HighWatermark)
		}
		w.try(func() error { return w.deleteOldSegments(now) })
	case n < 84:
		to := between(b.Start, b.HighWatermark)
		w.asked = max(w.asked, to)
		if w.try(func() error { return w.AdvanceStart(to) }) {
			equal(w.t, "start", w.Bounds().Start, to)
		}
	case n < 88:
		after := w.history.truncated(between(b.HighWatermark, b.End))
		to := max(after.end(), b.HighWatermark)
		w.epoch, w.durable = w.epoch+1, min(w.durable, to)
		if w.try(func() error { return w.Truncate(to) }) {
			w.endAt(w.Bounds())
		}
	case n < 94:
		w.try(func() error {
			w.background()
			return nil
		})
	default:
		w.crash()
	}
}

func (w *life) idempotent(now int64) record.Batch {
	h := record.Plain(record.Codec(w.rng.IntN(2)) * record.Snappy)
	if id := w.rng.Int64N(3); id > 0 {
		h.ProducerID, h.ProducerEpoch, h.BaseSequence = id, 0, 0
		if sent := w.history.sent(id); len(sent) > 0 {
			h.BaseSequence = sent[len(sent)-1].LastSequence() + 1
		}
	}
	return w.keyedBatch(h, now)
}

func (w *life) keyedBatch(h record.BatchHeader, now int64) record.Batch {
	records := make([]record.Record, 1+w.rng.IntN(5))
	for i := range records {
		key := strconv.Itoa(w.rng.IntN(2 + w.rng.IntN(30)))
		records[i] = record.Record{Offset: record.Offset(i), Timestamp: now - w.rng.Int64N(3000), Key: []byte(key)}
		if w.rng.IntN(5) > 0 {
			records[i].Value = strconv.AppendInt(nil, int64(w.rng.Uint32()), 10)
		}
	}
	b, err := testCodecs.Build(h, records)
	must.NoError(w.t, err)
	return b
}

func (w *life) append(b record.Batch) {
	w.epoch += record.Epoch(w.rng.IntN(8) / 7)
	if w.try(func() error {
		_, err := w.AppendAsLeader(b, w.epoch)
		return err
	}) {
		w.history.batches = append(w.history.batches, b)
	}
}

func (w *life) crash() {
	if w.err == nil {
		w.durable = max(w.durable, w.recoveryPoint.offset)
	}
	w.whole = w.whole && w.unsavedOrigin == nil
	if w.rng.IntN(3) == 0 && !w.struck {
		w.kill()
	} else {
		w.powerLoss(w.rng)
	}
	for w.struck = false; !w.try(w.boot) || w.struck && w.fault == powerCut; w.struck = false {
		w.powerLoss(w.rng)
	}
	b := w.Bounds()
	if b.End < w.durable {
		w.t.Fatalf("recovered %+v, with %d durable", b, w.durable)
	}
	w.epoch++
	w.endAt(b)
}

// endAt cuts the history where the log now ends. One that lost all up to its start begins anew.
func (w *life) endAt(b Bounds) {
	w.history = w.history.truncated(b.End)
	if b.Start == b.End && w.LastEpoch() == record.NoEpoch {
		w.history = model{start: b.Start}
	}
}

func (w *life) check() {
	b := w.Bounds()
	if b.Start < w.start || b.Start > w.asked || b.HighWatermark < b.Start || b.HighWatermark > b.End || b.End != w.history.end() {
		w.t.Fatalf("bounds are %+v, want a start from %d to %d and the end %d", b, w.start, w.asked, w.history.end())
	}
	w.start = b.Start
	if w.ops < w.failAt {
		return // The run without a fault has checked the rest.
	}
	got := w.visible()
	all := slices.DeleteFunc(entries(w.t, w.history.bytes()), func(e entry) bool { return e.Offset < b.Start })
	w.checkRecords(all, got, b.HighWatermark)
	w.checkTimes(got, b)
	w.checkState(w.rig, 0)
}

// checkRecords allows a record to be missing only if a later committed one has its key, or if it is
// a committed tombstone and the key has no earlier record left.
func (w *life) checkRecords(all, got []entry, committed record.Offset) {
	latest, seen := map[string]record.Offset{}, map[string]bool{}
	for _, e := range all {
		if e.Offset < committed {
			latest[e.key] = e.Offset
		}
	}
	for _, e := range all {
		if len(got) > 0 && got[0] == e {
			got, seen[e.key] = got[1:], true
			continue
		}
		spent := e.value == "" && e.Offset < committed && !seen[e.key]
		if !w.cfg.Compact || latest[e.key] <= e.Offset && !spent {
			w.t.Fatalf("%+v is missing, with %d committed", e, committed)
		}
	}
	equal(w.t, "records that nobody appended", len(got), 0)
}

func (w *life) checkTimes(got []entry, b Bounds) {
	timestamp := time.Now().UnixMilli() - int64(b.End)*7919%20_000
	var first, latest TimestampAndOffset
	for _, e := range got {
		if first == (TimestampAndOffset{}) && e.Timestamp >= timestamp {
			first = e.TimestampAndOffset
		}
		if e.Timestamp > latest.Timestamp {
			latest = e.TimestampAndOffset
		}
	}
	found, _, err := w.OffsetForTimestamp(timestamp, b.End)
	must.NoError(w.t, err)
	equal(w.t, "FirstAtOrAfter", found, first)
	found, _, err = w.MaxTimestamp(b.End)
	must.NoError(w.t, err)
	equal(w.t, "Latest", found, latest)
}

// checkState compares a replica's epochs and producers with the history that it has seen.
func (w *life) checkState(r *rig, seenFrom record.Offset) {
	start := r.Bounds().Start
	for _, b := range w.history.batches {
		if b.LastOffset() >= start && (r == w.rig || b.BaseOffset() >= r.epochs[0].Offset) { // A follower may begin in a gap.
			equal(w.t, "EpochAt", r.EpochAt(max(b.BaseOffset(), start)), b.LeaderEpoch())
		}
	}
	if n := len(w.history.batches); n > 0 && w.whole && w.history.end() > seenFrom {
		equal(w.t, "LastEpoch", r.LastEpoch(), w.history.batches[n-1].LeaderEpoch())
	}
	for id := range int64(2) {
		sent := w.history.sent(id + 1)
		for _, b := range sent[max(len(sent)-retainedBatches, 0):] {
			if w.whole && b.BaseOffset() >= seenFrom {
				got, err := r.AppendAsLeader(slices.Clone(b), w.epoch)
				must.NoError(w.t, err)
				got.Timestamp = 0 // only a topic with append times answers with it, and compaction keeps those
				equal(w.t, "retry", got, AppendInfo{First: b.BaseOffset(), Next: b.NextOffset(), Duplicate: true})
			}
		}
	}
}

// checkFollower copies the log to an empty disk.
func (w *life) checkFollower() {
	follower := newRig(w.t, func(c *config.Topic) { *c = *w.cfg })
	follower.follow(w.rig)
	for range 2 {
		follower.wantContents(w.contents())
		w.checkState(follower, w.start)
		follower.restart()
	}
	must.NoError(w.t, follower.store.Close())
}

func (w *life) checkFiles() {
	kinds := map[string]int{}
	for name := range w.tree(logPath("")) {
		kinds[filepath.Ext(name)]++
	}
	all := kinds[segmentSuffix] + kinds[summarySuffix] + kinds[originSuffix] + kinds[startSuffix] + kinds[filepath.Ext(identityName)]
	all += kinds[filepath.Ext(purgeName)]
	if all != len(w.tree(logPath(""))) || kinds[segmentSuffix] != len(w.segments) || kinds[originSuffix] > 1 || kinds[startSuffix] > 1 {
		w.t.Fatalf("with %d segments, the files are %v", len(w.segments), kinds)
	}
}
