package inflight

import (
	"math"

	"github.com/kserve-broker/kserve/coordinator/share"
)

// writeStage is how far a change of state has come on its way to the coordinator.
type writeStage int8

const (
	notDue writeStage = iota
	due
	underWay
)

func (s *status) change(next share.DeliveryState) { s.next, s.write = next, due }

// BeginWrite returns all the changes that are due, as an update without its epochs. It reports false if there is nothing
// to write. Otherwise [Window.EndWrite] must follow before the next call.
//
// As in Kafka, the update has the start offset from before its own changes.
func (w *Window) BeginWrite() (share.Update, bool) {
	update := share.Update{StartOffset: w.start}
	var complete int64
	for i := range w.runs {
		r := &w.runs[i]
		if isComplete(r.state) || r.write == due && isComplete(r.next) {
			complete += r.Len()
		}
		if r.write == due {
			r.write = underWay
			update.Batches = append(update.Batches,
				share.StateBatch{First: r.First, Last: r.Last, State: r.next, DeliveryCount: r.deliveries})
		}
	}
	update.DeliveryCompleteCount = int32(min(complete, math.MaxInt32))
	needed := w.skipped || len(update.Batches) > 0
	w.skipped = false
	return update, needed
}

// EndWrite lets the changes of the last update take effect if it is known to be committed. If not, the consumers hold
// their records again, until the locks end as they would have.
func (w *Window) EndWrite(committed bool) {
	for i := range w.runs {
		switch r := &w.runs[i]; {
		case r.write != underWay:
		case committed:
			r.status = status{batch: r.batch, state: r.next, deliveries: r.deliveries, rejected: r.rejected && r.next == share.Archiving}
		case r.state == share.Archiving:
			r.write = due // The dead letter is not sent a second time.
		default:
			r.next, r.write, r.rejected = share.Available, notDue, false
		}
	}
	w.tidy()
}

// DeadLetter is offsets that have been given up, and have yet to be reported in the dead-letter topic.
type DeadLetter struct {
	Span
	Deliveries int16
	// Rejected says that a consumer gave them up. Otherwise they have reached the limit on deliveries.
	Rejected bool
}

// DeadLetters returns the offsets that wait for the dead-letter topic, in order. Their fate is committed.
func (w *Window) DeadLetters() (letters []DeadLetter) {
	for _, r := range w.runs {
		if r.state == share.Archiving && r.write == notDue {
			letters = append(letters, DeadLetter{r.Span, r.deliveries, r.rejected})
		}
	}
	return letters
}

// Archive completes offsets whose dead letters have been sent.
func (w *Window) Archive(sent Span) {
	runs := w.isolate(sent)
	for i := range runs {
		if r := &runs[i]; r.state == share.Archiving && r.write == notDue {
			r.change(share.Archived)
		}
	}
}
