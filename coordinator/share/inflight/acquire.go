package inflight

import (
	"math"
	"slices"
	"time"

	"github.com/kserve-broker/kserve/coordinator/share"
	"github.com/kserve-broker/kserve/protocol/record"
)

// maxNewOffsets bounds the offsets that one acquisition adds to a window. A record batch is otherwise acquired whole,
// however many records it has, and each of them may come to need a run of its own.
const maxNewOffsets = 30_000

// Demand is what a consumer asks of a share partition.
type Demand struct {
	Member     string
	MaxRecords int64
	// Strict is the mode record_limit. Without it, MaxRecords is exceeded to reach the end of a batch.
	Strict bool
	// BatchSize is how many records the consumer would like to acknowledge together.
	BatchSize int64
}

// Batch is a record batch that has been read from the log.
type Batch struct {
	Span
	// Aborted says that the group must not see the records, because their transaction was aborted.
	Aborted bool
}

// Acquired is offsets that a consumer has acquired.
type Acquired struct {
	Span
	// Deliveries includes this one.
	Deliveries int16
}

// Wanted returns the offsets that have to be read from the log for a demand. It reports false if the window is full and
// has nothing to deliver again.
func (w *Window) Wanted(d Demand, rules Rules) (Span, bool) {
	wanted, missing := Span{First: w.end()}, d.MaxRecords
	for _, r := range w.runs {
		if r.state != share.Available {
			continue
		}
		wanted.First = min(wanted.First, r.First)
		if missing <= r.Len() {
			wanted.Last = max(r.First+record.Offset(missing)-1, r.batch.Last)
			return wanted, true
		}
		missing -= r.Len()
	}
	wanted.Last = w.end() + record.Offset(min(missing, w.room(rules))) - 1
	return wanted, wanted.Len() > 0
}

// room returns how many more offsets may be in flight.
func (w *Window) room(rules Rules) int64 {
	return max(int64(rules.MaxInFlight)-int64(w.end()-w.start), 0)
}

// Acquire locks available offsets for a consumer, and returns them in order. The batches are those that the log returned
// for the offset from, which [Window.Wanted] has named. There must be at least one.
//
// As in Kafka, the result includes transaction markers and the offsets that compaction has removed between the batches.
// The consumer acknowledges those as gaps.
func (w *Window) Acquire(d Demand, from record.Offset, batches []Batch, rules Rules, now time.Time) []Acquired {
	a := acquisition{
		Window: w, Demand: d, rules: rules, batches: batches, lockEnd: now.Add(rules.LockDuration),
		read: Span{batches[0].First, batches[len(batches)-1].Last},
	}
	if room := w.room(rules); room > 0 {
		a.MaxRecords = min(a.MaxRecords, room)
	} else {
		a.read.Last = min(a.read.Last, w.end()-1)
	}
	w.archiveGap(Span{from, a.read.First - 1})
	for at := max(a.read.First, w.start); at <= a.read.Last && a.count < a.MaxRecords; {
		at = a.takeFrom(at)
	}
	acquired := a.withoutAborted()
	w.tidy()
	return acquired
}

// archiveGap completes offsets that compaction has removed.
func (w *Window) archiveGap(gap Span) {
	runs := w.isolate(gap)
	for i := range runs {
		if runs[i].state == share.Available {
			runs[i].state = share.Archived
		}
	}
	if gap.Len() > 0 && gap.First <= w.end() {
		w.extend(gap.Last, status{batch: noBatch, state: share.Archived})
	}
}

// acquisition is one call of [Window.Acquire].
type acquisition struct {
	*Window
	Demand
	rules   Rules
	batches []Batch
	// read is the offsets that may be acquired.
	read    Span
	lockEnd time.Time

	acquired []Acquired
	count    int64
}

// takeFrom acquires what it can of the in-flight batch, or of the new offsets, at an offset. It returns where to go on.
func (a *acquisition) takeFrom(at record.Offset) record.Offset {
	i := a.indexOf(at)
	if i == len(a.runs) {
		a.takeNew(Span{at, a.read.Last})
		return a.read.Last + 1
	}
	r, rest := a.runs[i], Span{at, a.read.Last}
	switch {
	case r.batch != noBatch:
		a.takeAgain(r.batch.within(rest), r.batch.Len())
		return r.batch.Last + 1
	case r.state == share.Available:
		a.takeNew(r.within(rest))
	}
	return r.Last + 1
}

// takeNew acquires offsets that are in no in-flight batch yet, and forms such batches of them.
func (a *acquisition) takeNew(offsets Span) {
	lastWanted := offsets.First + record.Offset(a.MaxRecords-a.count) - 1
	offsets.Last = min(offsets.Last, a.endOfBatchAt(lastWanted), offsets.First+maxNewOffsets-1)
	if offsets.First == a.end() {
		a.extend(offsets.Last, status{batch: noBatch})
	}
	if a.Strict {
		a.formBatch(offsets)
		a.lock(Span{offsets.First, min(offsets.Last, lastWanted)}, false)
		return
	}
	for _, b := range a.batches {
		if b.First <= offsets.Last && int64(b.First-offsets.First) >= max(a.BatchSize, 1) {
			a.formBatch(Span{offsets.First, b.First - 1})
			a.lock(Span{offsets.First, b.First - 1}, false)
			offsets.First = b.First
		}
	}
	a.formBatch(offsets)
	a.lock(offsets, false)
}

// endOfBatchAt returns the last offset of the record batch that holds an offset, or the offset itself if none does.
func (a *acquisition) endOfBatchAt(offset record.Offset) record.Offset {
	if i := slices.IndexFunc(a.batches, func(b Batch) bool { return b.First <= offset && offset <= b.Last }); i >= 0 {
		return a.batches[i].Last
	}
	return offset
}

func (a *acquisition) formBatch(batch Span) {
	runs := a.isolate(batch)
	for i := range runs {
		runs[i].batch = batch
	}
}

// takeAgain acquires the available offsets in a part of an in-flight batch of the given size.
//
// A record that makes its consumers crash would use up the deliveries of all that are delivered with it. So, as in
// Kafka, offsets that have used half of their deliveries come without other batches, and in ever smaller portions. The
// last delivery of each comes alone.
func (a *acquisition) takeAgain(part Span, batchSize int64) {
	available := slices.DeleteFunc(slices.Clone(a.isolate(part)), func(r run) bool { return r.state != share.Available })
	limit := a.rules.DeliveryLimit
	suspectFrom := max(2, (limit+1)/2)
	suspect := slices.ContainsFunc(available, func(r run) bool { return int(r.deliveries) >= suspectFrom })
	if suspect && a.count > 0 {
		a.MaxRecords = a.count
		return
	}
	taken, most, halved := int64(0), int64(math.MaxInt64), false
	if a.Strict {
		most = a.MaxRecords - a.count
	}
	for _, r := range available {
		switch deliveries := int(r.deliveries); {
		case limit > 2 && deliveries == limit-1:
			most = 1
		case deliveries >= suspectFrom && !halved:
			most, halved = min(most, max(1, batchSize>>(deliveries-suspectFrom+1))), true
		}
		if taken >= most {
			break
		}
		n := min(r.Len(), most-taken)
		a.lock(Span{r.First, r.First + record.Offset(n) - 1}, taken > 0)
		taken += n
	}
	if suspect {
		a.MaxRecords = a.count
	}
}

// lock acquires available offsets that have had the same number of deliveries. With join, they may continue the
// result's last entry.
func (a *acquisition) lock(offsets Span, join bool) {
	runs := a.isolate(offsets)
	for i := range runs {
		r := &runs[i]
		r.state, r.member, r.lockEnd = share.Acquired, a.Member, a.lockEnd
		r.deliveries++
	}
	a.count += offsets.Len()
	deliveries := runs[0].deliveries
	if last := len(a.acquired) - 1; join && a.acquired[last].Last+1 == offsets.First && a.acquired[last].Deliveries == deliveries {
		a.acquired[last].Last = offsets.Last
	} else {
		a.acquired = append(a.acquired, Acquired{offsets, deliveries})
	}
}

// withoutAborted archives the acquired offsets of aborted transactions, and returns the others.
func (a *acquisition) withoutAborted() (visible []Acquired) {
	for _, rest := range a.acquired {
		for _, b := range a.batches {
			aborted := b.within(rest.Span)
			if !b.Aborted || aborted.Len() == 0 {
				continue
			}
			runs := a.isolate(aborted)
			for i := range runs {
				runs[i].status = status{batch: runs[i].batch, state: share.Archived}
			}
			if aborted.First > rest.First {
				visible = append(visible, Acquired{Span{rest.First, aborted.First - 1}, rest.Deliveries})
			}
			rest.First = aborted.Last + 1
		}
		if rest.Len() > 0 {
			visible = append(visible, rest)
		}
	}
	return visible
}
