package log

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/record"
)

// modelTransaction is a transaction of the model. An open one has its marker beyond all offsets.
type modelTransaction struct {
	producer      int64
	first, marker record.Offset
	aborted       bool
}

// transactions returns them by first offset, and the batches that are not markers and not aborted.
func (m model) transactions() (all []*modelTransaction, valid model) {
	open, of := map[int64]*modelTransaction{}, map[record.Offset]*modelTransaction{}
	for _, b := range m.batches {
		id := b.ProducerID()
		if marker, ok := b.Marker(); ok && open[id] != nil {
			open[id].marker, open[id].aborted = b.BaseOffset(), !marker.Commit
			delete(open, id)
		} else if !ok && b.Transactional() {
			if open[id] == nil {
				open[id] = &modelTransaction{producer: id, first: b.BaseOffset(), marker: math.MaxInt64}
				all = append(all, open[id])
			}
			of[b.BaseOffset()] = open[id]
		}
	}
	valid.batches = slices.DeleteFunc(slices.Clone(m.batches), func(b record.Batch) bool {
		return b.Control() || of[b.BaseOffset()] != nil && of[b.BaseOffset()].aborted
	})
	return all, valid
}

// consume reads as Java's consumer does with read_committed, up to the last stable offset.
func (r *rig) consume(from record.Offset, maxBytes int) (got []entry) {
	for stable := r.Bounds().Stable; from < stable; {
		rg, err := r.Read(from, stable, maxBytes, true)
		data, err := drain(rg, err)
		must.NoError(r.t, err)
		if rg == nil {
			r.t.Fatalf("a consumer is stuck at %d, below the last stable offset %d", from, stable)
		}
		aborted, err := r.Aborted(from, rg.Next())
		must.NoError(r.t, err)
		skipping := map[int64]bool{}
		for b := record.Batch(data); len(b) > 0; b = b[b.Size():] {
			for ; len(aborted) > 0 && aborted[0].First <= b.LastOffset(); aborted = aborted[1:] {
				skipping[aborted[0].ProducerID] = true
			}
			if marker, ok := b.Marker(); ok && !marker.Commit {
				delete(skipping, marker.ProducerID)
			} else if !ok && (!b.Transactional() || !skipping[b.ProducerID()]) {
				got = append(got, slices.DeleteFunc(entries(r.t, b[:b.Size()]), func(e entry) bool { return e.Offset < from })...)
			}
		}
		from = rg.Next()
	}
	return got
}

// ledger is a life in which producers write transactions, expire, and lose their summaries.
type ledger struct {
	*life
	stable record.Offset // only a crash may lower it
	probes *rand.Rand    // for the checks, so that a run takes the same steps with fewer of them
}

const ledgerProducers = 4

func runLedger(t *testing.T, seed uint64, steps int, f fault, failAt int) (ops int) {
	synctest.Test(t, func(t *testing.T) {
		w := &ledger{life: newLife(t, seed, f, failAt), probes: rand.New(rand.NewPCG(seed, 2))}
		w.nextBatch, w.cleanup.ProducerExpiration = w.transactional, 3*time.Second
		w.restart()
		for range steps {
			w.struck = false
			before := w.Log
			switch w.rng.IntN(30) {
			case 0, 1:
				must.NoError(w.t, w.expireProducers(nowMs()))
			case 2:
				w.spoilSummary()
			default:
				w.step()
			}
			if w.err != nil || w.struck && f == powerCut {
				w.crash()
			}
			if w.Log != before {
				w.stable = 0
			}
			if w.ops >= failAt { // The run without a fault has checked the rest.
				w.check()
			}
		}
		w.checkFollower()
		must.NoError(w.t, w.store.Close())
		equal(w.t, "open files", w.disk.OpenFiles(), 0)
		ops = w.ops
	})
	return ops
}

func TestTransactionsMatchModel(t *testing.T) {
	for seed := range sample(32) {
		runLedger(t, uint64(seed), 250, oneError, -1)
	}
}

func TestEachDiskOperationAmongTransactionsFailsInTurn(t *testing.T) {
	for op := range sample(runLedger(t, 1, 50, oneError, -1)) {
		runLedger(t, 1, 50, oneError, op+1)
		runLedger(t, 1, 50, powerCut, op+1)
	}
}

func (w *ledger) transactional(now int64) record.Batch {
	id := w.rng.Int64N(ledgerProducers + 1)
	if id == 0 {
		return w.keyedBatch(record.Plain(record.None), now)
	}
	h := record.BatchHeader{ProducerID: id, Transactional: true}
	if sent := w.history.sent(id); len(sent) > 0 {
		h.ProducerEpoch = sent[0].ProducerEpoch()
	}
	state, known := w.Producer(id)
	if w.rng.IntN(5) < 2 && (state.Open || w.rng.IntN(4) == 0) {
		epoch := h.ProducerEpoch + int16(w.rng.IntN(2))
		return record.BuildMarker(record.Marker{ProducerID: id, ProducerEpoch: epoch, Commit: w.rng.IntN(2) == 0}, now)
	}
	if id == ledgerProducers {
		h.BaseSequence = -1
	} else if known && state.Epoch == h.ProducerEpoch {
		h.BaseSequence = state.LastSequence + 1
	}
	return w.keyedBatch(h, now)
}

// spoilSummary damages one while the log is open.
func (w *ledger) spoilSummary() {
	paths := slices.DeleteFunc(slices.Sorted(maps.Keys(w.tree(logPath("")))), func(path string) bool { return filepath.Ext(path) != summarySuffix })
	if len(paths) == 0 {
		return
	}
	f, err := w.disk.Open(paths[w.rng.IntN(len(paths))])
	must.NoError(w.t, err)
	defer f.Close()
	size, err := f.Size()
	must.NoError(w.t, err)
	_, err = f.WriteAt([]byte("spoilt"), w.rng.Int64N(size-5))
	must.NoError(w.t, err)
}

func (w *ledger) check() {
	b := w.Bounds()
	all, valid := w.history.transactions()
	stable, open := b.HighWatermark, map[int64]record.Offset{}
	for _, txn := range all {
		if txn.marker >= b.HighWatermark {
			stable = min(stable, max(txn.first, b.Start))
		}
		if txn.marker >= b.End {
			open[txn.producer] = txn.first
		}
	}
	equal(w.t, "end", b.End, w.history.end())
	equal(w.t, "last stable offset", b.Stable, stable)
	equal(w.t, "it moved back", b.Stable < w.stable, false)
	w.stable = b.Stable
	equal(w.t, "open transactions", fmt.Sprint(w.openTransactions()), fmt.Sprint(open))

	w.checkConsumer(w.rig, valid, b.Start)
	from := b.Start + record.Offset(w.probes.Int64N(int64(b.End-b.Start)+1))
	w.checkConsumer(w.rig, valid, from)
	if !w.cfg.Compact {
		w.checkAborted(all, from, from+1+record.Offset(w.probes.IntN(30)))
	}
}

func (r *rig) openTransactions() map[int64]record.Offset {
	open := map[int64]record.Offset{}
	for _, p := range r.Producers() {
		if p.Open {
			open[p.ID] = p.TransactionStart
		}
	}
	return open
}

func (w *ledger) checkConsumer(r *rig, valid model, from record.Offset) {
	stable, maxBytes := r.Bounds().Stable, w.probes.IntN(800)
	all := slices.DeleteFunc(entries(w.t, valid.bytes()), func(e entry) bool { return e.Offset < from || e.Offset >= stable })
	w.checkRecords(all, r.consume(from, maxBytes), stable)
}

func (w *ledger) checkAborted(all []*modelTransaction, from, to record.Offset) {
	var want []AbortedTxn
	for _, txn := range all {
		if txn.aborted && txn.first < to && txn.marker >= from {
			want = append(want, AbortedTxn{txn.producer, txn.first})
		}
	}
	got, err := w.Aborted(from, to)
	must.NoError(w.t, err)
	equal(w.t, fmt.Sprintf("Aborted(%d, %d)", from, to), fmt.Sprint(got), fmt.Sprint(want))
}

// checkFollower copies the log to an empty disk, where it is compacted in other segments.
func (w *ledger) checkFollower() {
	for id := range w.openTransactions() {
		state, _ := w.Producer(id)
		marker := record.BuildMarker(record.Marker{ProducerID: id, ProducerEpoch: state.Epoch}, nowMs())
		w.add(marker, w.epoch)
		w.history.batches = append(w.history.batches, marker)
	}
	w.commitAll()
	_, valid := w.history.transactions()
	follower := newRig(w.t, func(c *config.Topic) {
		*c = *w.cfg
		c.SegmentBytes = 500
	})
	follower.follow(w.rig)
	for range 3 {
		equal(w.t, "the follower's bounds", follower.Bounds(), w.Bounds())
		w.checkConsumer(follower, valid, w.Bounds().Start)
		time.Sleep(3 * time.Second)
		must.NoError(w.t, follower.compact(nowMs()))
		follower.restart()
	}
	must.NoError(w.t, follower.store.Close())
}
