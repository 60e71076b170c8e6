// Package inflight holds the rules of a share partition (KIP-932): which records a consumer acquires, and what its
// acknowledgements and the expiry of its locks do to them. The rules are functions of values. Their caller has the lock,
// the clock and the I/O.
//
// A record that is acquired changes its state in two steps. First the next state is noted, and the record can be neither
// acknowledged nor acquired. The change takes effect once the share coordinator has committed it. See [Window.BeginWrite].
//
// The package is internal to the broker and may change in any release.
package inflight

import (
	"slices"
	"sort"
	"time"

	"github.com/kserve-broker/kserve/coordinator/share"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Rules are the settings of a share group that decide what happens to its records.
type Rules struct {
	LockDuration  time.Duration
	DeliveryLimit int
	// MaxInFlight is the size of the window from which no further offsets are acquired.
	MaxInFlight  int
	RenewEnabled bool
	// DeadLetters says that the records which are given up go to a dead-letter topic first.
	DeadLetters bool
}

// Span is the offsets from First to Last, both included.
type Span struct{ First, Last record.Offset }

// Len returns the number of offsets.
func (s Span) Len() int64 { return max(int64(s.Last-s.First)+1, 0) }

func (s Span) within(other Span) Span {
	return Span{max(s.First, other.First), min(s.Last, other.Last)}
}

// Window is the in-flight records of a share partition. Everything before its start is done with, and nothing from its
// end on is known to have been delivered.
type Window struct {
	start record.Offset
	// runs cover the offsets from the start to the end without a gap. The first one is never complete.
	runs []run
	// skipped says that the start has passed offsets of which the coordinator hears in no other way.
	skipped bool
}

// run is consecutive offsets that have the same status.
type run struct {
	Span
	status
}

// status is all that is known of an offset.
type status struct {
	// batch is the offsets that were first acquired together with this one. They are delivered together again. It is
	// noBatch for an offset that the stored state did not mention.
	batch      Span
	state      share.DeliveryState
	deliveries int16
	// member holds the lock of an acquired record until lockEnd.
	member  string
	lockEnd time.Time
	// next is the state that the offset takes once it is written, unless write is notDue.
	next  share.DeliveryState
	write writeStage
	// rejected says that a consumer gave the record up, and not the limit on deliveries.
	rejected bool
}

var noBatch = Span{-1, -1}

func isComplete(state share.DeliveryState) bool {
	return state == share.Acknowledged || state == share.Archived
}

// isLocked reports whether a consumer holds the offset, and has not acknowledged it.
func (s *status) isLocked() bool { return s.state == share.Acquired && s.write == notDue }

// Load returns the window of a stored state, whose start offset must have been chosen.
func Load(stored share.State, rules Rules) *Window {
	w := &Window{start: stored.StartOffset}
	for _, b := range stored.Batches {
		span := Span{max(b.First, w.end()), b.Last}
		if span.Len() == 0 {
			continue
		}
		w.extend(span.First-1, status{batch: noBatch})
		s := status{batch: span, state: b.State, deliveries: b.DeliveryCount}
		switch b.State {
		case share.Acknowledged, share.Archived:
		case share.Archiving:
			s.rejected = int(b.DeliveryCount) < rules.DeliveryLimit // The reason is not stored.
		default:
			s.state = share.Available
		}
		w.extend(span.Last, s)
	}
	w.tidy()
	return w
}

// Start returns the first offset whose delivery is not complete.
func (w *Window) Start() record.Offset { return w.start }

// end returns the offset after the last one in flight.
func (w *Window) end() record.Offset {
	if len(w.runs) == 0 {
		return w.start
	}
	return w.runs[len(w.runs)-1].Last + 1
}

// SkipTo moves the start up to the start of the log. The records before that are gone, so their locks end.
func (w *Window) SkipTo(logStart record.Offset) {
	if logStart > w.start {
		w.runs = slices.Delete(w.runs, 0, w.splitAt(logStart))
		w.start, w.skipped = logStart, true
		w.tidy()
	}
}

// IsSettled reports whether the coordinator knows all that the window does, so that the window may be dropped.
func (w *Window) IsSettled() bool {
	return !w.skipped && !slices.ContainsFunc(w.runs, func(r run) bool { return r.state == share.Acquired || r.state == share.Archiving })
}

// extend adds the offsets up to last, if there are any.
func (w *Window) extend(last record.Offset, s status) {
	if last >= w.end() {
		w.runs = append(w.runs, run{Span{w.end(), last}, s})
	}
}

// indexOf returns the index of the first run that does not end before an offset.
func (w *Window) indexOf(offset record.Offset) int {
	return sort.Search(len(w.runs), func(i int) bool { return w.runs[i].Last >= offset })
}

// splitAt is indexOf, but splits the run that holds the offset, so that it begins there.
func (w *Window) splitAt(offset record.Offset) int {
	i := w.indexOf(offset)
	if i == len(w.runs) || w.runs[i].First >= offset {
		return i
	}
	w.runs = slices.Insert(w.runs, i, w.runs[i])
	w.runs[i].Last, w.runs[i+1].First = offset-1, offset
	return i + 1
}

// isolate returns the runs that make up the window's part of a span, for the caller to change.
func (w *Window) isolate(s Span) []run {
	if s.Len() == 0 {
		return nil
	}
	from := w.splitAt(s.First)
	to := w.splitAt(s.Last + 1)
	return w.runs[from:to]
}

// tidy moves the start past the complete offsets, and joins the runs that have come to be alike.
func (w *Window) tidy() {
	kept := w.runs[:0]
	for _, r := range w.runs {
		switch last := len(kept) - 1; {
		case last < 0 && isComplete(r.state):
			w.start = r.Last + 1
		case last >= 0 && kept[last].status == r.status:
			kept[last].Last = r.Last
		default:
			kept = append(kept, r)
		}
	}
	clear(w.runs[len(kept):])
	w.runs = kept
}
