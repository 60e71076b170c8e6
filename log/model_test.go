package log

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/record"
)

// model is a log as a list of batches.
type model struct {
	start   record.Offset
	batches []record.Batch
}

func (m model) end() record.Offset {
	if len(m.batches) == 0 {
		return m.start
	}
	return m.batches[len(m.batches)-1].NextOffset()
}

func (m model) bytes() []byte { return slices.Concat(m.batches...) }

func (m model) truncated(to record.Offset) model {
	m.batches = slices.DeleteFunc(slices.Clone(m.batches), func(b record.Batch) bool { return b.NextOffset() > to })
	return m
}

// sent returns a producer's batches of its latest epoch.
func (m model) sent(id int64) (sent []record.Batch) {
	for _, b := range m.batches {
		if b.ProducerID() == id {
			if len(sent) > 0 && sent[0].ProducerEpoch() != b.ProducerEpoch() {
				sent = nil
			}
			sent = append(sent, b)
		}
	}
	return sent
}

func (m model) records(limit record.Offset) (all []TimestampAndOffset) {
	for _, b := range m.batches {
		_ = testCodecs.Each(b, func(r record.Record) bool { // built by the test, so intact
			if r.Offset < limit {
				all = append(all, TimestampAndOffset{r.Offset, r.Timestamp, b.LeaderEpoch()})
			}
			return true
		})
	}
	return all
}

// walk takes a log and a model through the same random steps. Optionally one disk operation fails.
type walk struct {
	*rig
	rng     *rand.Rand
	want    model
	durable record.Offset // what no crash may take
	highest record.Offset // the high watermark may be lost, but never be above this
	epoch   record.Epoch

	armed       bool // the checks' own reads neither count nor fail
	ops, failAt int
}

type labelled struct {
	*testing.T
	label string
}

func (l labelled) Fatalf(format string, args ...any) {
	l.Helper()
	l.T.Fatalf("%s: %s", l.label, fmt.Sprintf(format, args...))
}

// runWalk returns how many disk operations it made.
func runWalk(t *testing.T, seed uint64, steps, failAt int) int {
	rng := rand.New(rand.NewPCG(seed, 0))
	w := &walk{rng: rng, failAt: failAt}
	w.rig = newRig(labelled{t, fmt.Sprintf("seed %d, fault %d", seed, failAt)}, func(c *config.Topic) {
		c.SegmentBytes = 14 + rng.Int64N(100<<rng.IntN(12))
		c.IndexIntervalBytes = rng.IntN(1 << rng.IntN(13))
		if rng.IntN(3) == 0 {
			c.FlushMessages = 1
		}
	})
	w.maxOpen = rng.IntN(4)
	w.disk.Intercept(func(vfs.Op, string) error {
		if !w.armed {
			return nil
		}
		w.ops++
		if w.ops == w.failAt {
			return errInjected
		}
		return nil
	})
	for range steps {
		w.step()
		w.check()
	}
	w.restart()
	w.check()
	must.NoError(w.t, w.store.Close())
	equal(w.t, "open files", w.disk.OpenFiles(), 0)
	return w.ops
}

func TestLogMatchesModel(t *testing.T) {
	for seed := range sample(150) {
		runWalk(t, uint64(seed), 120, -1)
	}
}

func TestEachDiskOperationFailsInTurn(t *testing.T) {
	for seed := range uint64(6) {
		for op := range sample(runWalk(t, seed, 30, -1)) {
			runWalk(t, seed, 30, op+1)
		}
	}
}

// try runs f with faults armed, and allows it no error but the injected one.
func (w *walk) try(f func() error) (ok bool) {
	w.armed = true
	err := f()
	w.armed = false
	if err != nil {
		if w.failAt < 0 || w.ops < w.failAt {
			w.t.Fatalf("failed with no fault: %v", err)
		}
		if _, damaged := errors.AsType[*DamageError](err); damaged {
			w.t.Fatalf("a fault was taken for damage: %v", err)
		}
	}
	return err == nil
}

func (w *walk) step() {
	switch n := w.rng.IntN(100); {
	case n < 35:
		w.append()
	case n < 52:
		w.copy()
	case n < 60:
		w.truncate()
	case n < 62:
		w.reset(record.Offset(w.rng.IntN(500)))
	case n < 68:
		w.epoch++
		o := w.anyOffset()
		w.SetHighWatermark(o)
		w.highest = max(w.highest, o)
	case n < 78:
		w.try(func() error {
			w.background()
			return nil
		})
		if w.err != nil {
			w.recover(w.want)
		}
	case n < 80:
		w.delete()
	default:
		w.recover(w.want)
	}
}

func (w *walk) anyOffset() record.Offset {
	return w.want.start + record.Offset(w.rng.Int64N(int64(w.want.end()-w.want.start)+1))
}

// nextBatch makes a batch that may follow m.
func (w *walk) nextBatch(m model) record.Batch {
	h := record.Plain(record.None)
	if id := w.rng.Int64N(4); id > 0 {
		h = record.BatchHeader{ProducerID: id}
		if sent := m.sent(id); len(sent) == 0 {
			h.BaseSequence = w.rng.Int32N(1000)
		} else if w.rng.IntN(15) == 0 {
			h.ProducerEpoch = sent[len(sent)-1].ProducerEpoch() + 1
		} else {
			last := sent[len(sent)-1]
			h.ProducerEpoch, h.BaseSequence = last.ProducerEpoch(), last.LastSequence()+1
		}
	}
	times := make([]int64, 1+w.rng.IntN(3))
	for i := range times {
		times[i] = int64(m.end())*3 + w.rng.Int64N(40)
	}
	return build(h, w.rng.IntN(1<<w.rng.IntN(13)), times...)
}

func (w *walk) append() {
	b := w.nextBatch(w.want)
	if int64(len(b)) > w.cfg.SegmentBytes {
		_, err := w.AppendAsLeader(b, w.epoch)
		wantCode(w.t, err, kerr.RecordListTooLarge)
		return
	}
	var got AppendInfo
	after := model{w.want.start, append(slices.Clone(w.want.batches), b)}
	if !w.try(func() (err error) {
		got, err = w.AppendAsLeader(b, w.epoch)
		return err
	}) {
		equal(w.t, "offline after one failed write", w.err, nil)
		return
	}
	equal(w.t, "appended", got, AppendInfo{w.want.end(), w.want.end() + record.Offset(b.Count()), b.MaxTimestamp(), false})
	w.want = after
	w.flush()
}

func (w *walk) copy() {
	after := model{w.want.start, slices.Clone(w.want.batches)}
	var data []byte
	for range 1 + w.rng.IntN(8) {
		w.epoch += record.Epoch(w.rng.IntN(10) / 9)
		b := placed(w.nextBatch(after), after.end()+record.Offset(w.rng.IntN(8)/6*5), w.epoch)
		after.batches, data = append(after.batches, b), append(data, b...)
	}
	data = append(data, plain(10, 1)[:w.rng.IntN(70)]...)
	if !w.try(func() error { return w.AppendAsFollower(data, w.epoch) }) {
		after = after.truncated(w.Bounds().End)
	}
	w.want = after
	w.flush()
}

func (w *walk) flush() {
	if w.rng.IntN(4) == 0 {
		return
	}
	if !w.try(w.Flush) {
		w.recover(w.want)
	} else if w.cfg.FlushMessages == 1 {
		w.durable = w.want.end()
	}
}

func (w *walk) truncate() {
	to := max(w.anyOffset(), w.anyOffset())
	after := w.want.truncated(to)
	w.durable = min(w.durable, after.end())
	if !w.try(func() error { return w.Truncate(to) }) {
		w.recover(w.want)
		return
	}
	w.want, w.highest = after, min(w.highest, after.end())
}

func (w *walk) reset(start record.Offset) {
	w.durable = 0
	if !w.try(func() error { return w.Reset(start) }) {
		w.recover(w.want, model{start: start})
		return
	}
	w.want, w.durable, w.highest = model{start: start}, start, start
}

func (w *walk) delete() {
	if w.try(func() error { return w.store.Delete(orders) }) {
		w.want, w.durable, w.highest = model{}, 0, 0
		must.NoError(w.t, w.open())
		return
	}
	w.recover(w.want, model{})
}

// recover stops the log in some way and opens it again. It must then be a prefix of one of the
// candidates, and all of it unless the power failed or an operation was left half done.
func (w *walk) recover(candidates ...model) {
	reopen := w.boot
	whole := w.err == nil && len(candidates) == 1
	switch w.rng.IntN(5) {
	case 0:
		if w.try(w.Close) && whole {
			w.durable = w.want.end()
		}
		reopen = w.open
	case 1:
		whole = w.try(w.store.Close) && whole
		if whole {
			w.durable = w.want.end()
		}
		w.disk.PowerLoss(w.rng)
	case 2:
		w.kill()
	default:
		w.powerLoss(w.rng)
		whole = false
	}
	for old := w.store; !w.try(reopen); {
		if w.store != old {
			reopen = w.open
		}
	}
	b, got := w.Bounds(), w.contents()
	for i, m := range slices.Backward(candidates) {
		m = m.truncated(b.End)
		if m.start != b.Start || m.end() != b.End || !bytes.Equal(got, m.bytes()) {
			continue
		}
		if whole && b.End != w.want.end() || i == 0 && b.End < w.durable {
			w.t.Fatalf("recovered up to %d, but had %d with %d durable", b.End, w.want.end(), w.durable)
		}
		w.want, w.durable, w.highest = m, min(w.durable, b.End), max(min(w.highest, b.End), b.Start)
		if w.cfg.FlushMessages == 1 && len(m.batches) > 0 {
			equal(w.t, "flushed after recovery", b.Flushed, b.End)
			w.durable = b.End
		}
		return
	}
	w.t.Fatalf("recovered %+v, which is no prefix of %d to %d", b, w.want.start, w.want.end())
}

func (w *walk) check() {
	b := w.Bounds()
	equal(w.t, "start and end", [2]record.Offset{b.Start, b.End}, [2]record.Offset{w.want.start, w.want.end()})
	if b.HighWatermark < b.Start || b.HighWatermark > min(b.End, w.highest) || b.Flushed > b.End {
		w.t.Fatalf("bounds are %+v, with at most %d committed", b, w.highest)
	}
	for range 3 {
		w.checkRead(w.anyOffset(), w.anyOffset()+3, w.rng.IntN(1<<w.rng.IntN(16)), w.rng.IntN(2) == 0)
	}
	w.checkEpochs()
	w.checkTimes()
	w.checkRetries(1 + w.rng.Int64N(3))
}

func (w *walk) checkRead(from, limit record.Offset, maxBytes int, atLeastOne bool) {
	segmentEnd := w.want.end()
	for _, seg := range slices.Backward(w.segments) {
		if seg.base > from {
			segmentEnd = seg.base
		}
	}
	var want []byte
	var next record.Offset
	for _, b := range w.want.batches {
		if b.NextOffset() <= from {
			continue
		}
		if b.NextOffset() > min(limit, segmentEnd) || len(want)+len(b) > maxBytes && (len(want) > 0 || !atLeastOne) {
			break
		}
		want, next = append(want, b...), b.NextOffset()
	}
	rg, err := w.Read(from, limit, maxBytes, atLeastOne)
	got, err := drain(rg, err)
	must.NoError(w.t, err)
	if !bytes.Equal(got, want) || (rg == nil) != (want == nil) || rg != nil && rg.Next() != next {
		w.t.Fatalf("Read(%d, %d, %d, %v) gave %d bytes, want %d", from, limit, maxBytes, atLeastOne, len(got), len(want))
	}
}

func (w *walk) checkEpochs() {
	asked, offset := record.Epoch(w.rng.IntN(int(w.epoch)+2)), w.anyOffset()
	last, at, floor, end := record.NoEpoch, record.NoEpoch, asked, w.want.end()
	for _, b := range w.want.batches {
		last = b.LeaderEpoch()
		if last <= asked {
			floor = last
		} else {
			end = min(end, b.BaseOffset())
		}
		if b.BaseOffset() <= offset {
			at = last
		}
	}
	if len(w.want.batches) > 0 && asked < w.want.batches[0].LeaderEpoch() {
		end = w.want.start
	}
	gotFloor, gotEnd := w.EndOffsetForEpoch(asked)
	equal(w.t, "EpochEnd", EpochEntry{gotFloor, gotEnd}, EpochEntry{floor, end})
	equal(w.t, "EpochAt", w.EpochAt(offset), at)
	equal(w.t, "LastEpoch", w.LastEpoch(), last)
}

func (w *walk) checkTimes() {
	limit, timestamp := w.want.truncated(w.anyOffset()).end(), int64(w.anyOffset())*3+w.rng.Int64N(40)
	var first, latest TimestampAndOffset
	var hasFirst, hasLatest bool
	for _, r := range w.want.records(limit) {
		if !hasFirst && r.Timestamp >= timestamp {
			first, hasFirst = r, true
		}
		if !hasLatest || r.Timestamp > latest.Timestamp {
			latest, hasLatest = r, true
		}
	}
	got, ok, err := w.OffsetForTimestamp(timestamp, limit)
	must.NoError(w.t, err)
	equal(w.t, "FirstAtOrAfter", fmt.Sprint(got, ok), fmt.Sprint(first, hasFirst))
	got, ok, err = w.MaxTimestamp(limit)
	must.NoError(w.t, err)
	equal(w.t, "Latest", fmt.Sprint(got, ok), fmt.Sprint(latest, hasLatest))
}

func (w *walk) checkRetries(id int64) {
	sent := w.want.sent(id)
	equal(w.t, "producer is known", w.producers.byID[id] != nil, len(sent) > 0)
	for i := max(len(sent)-retainedBatches-1, 0); i < len(sent); i++ {
		b := sent[i]
		if int64(len(b)) > w.cfg.SegmentBytes {
			continue
		}
		got, err := w.AppendAsLeader(slices.Clone(b), w.epoch)
		if i < len(sent)-retainedBatches {
			wantCode(w.t, err, kerr.OutOfOrderSequenceNumber)
			continue
		}
		must.NoError(w.t, err)
		equal(w.t, "retry", got, AppendInfo{b.BaseOffset(), b.NextOffset(), b.MaxTimestamp(), true})
	}
}
