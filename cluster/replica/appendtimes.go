package replica

import (
	"slices"
	"time"

	"github.com/kserve-broker/kserve/protocol/record"
)

// lagGrains is how many steps the lag time is measured in. A follower gets the benefit of the
// doubt, so it leaves the ISR up to one step late and never early.
const lagGrains = 32

// appendTimes remembers roughly when the records above the high watermark were appended. It holds
// about lagGrains marks at most, however long the high watermark stands still.
type appendTimes []appendMark

// appendMark says that the records below end, back to the mark before, were appended by a time.
type appendMark struct {
	end record.Offset
	by  time.Time
	// The first of those appends ended at firstEnd, and its time is known exactly.
	firstEnd record.Offset
	first    time.Time
}

// note records that the log has grown to end.
func (a *appendTimes) note(end record.Offset, now time.Time, lag time.Duration) {
	marks := *a
	if n := len(marks); n > 0 && now.Before(marks[n-1].by) {
		marks[n-1].end = end
		return
	}
	for len(marks) > 1 && now.Sub(marks[1].by) > lag {
		marks = slices.Delete(marks, 0, 1) // the next one is too old as well, and can stand for both
	}
	marks = append(marks, appendMark{end: end, by: now.Add(lag / lagGrains), firstEnd: end, first: now})
	*a = marks
}

// forget drops what lies below the high watermark.
func (a *appendTimes) forget(highWatermark record.Offset) {
	*a = slices.DeleteFunc(*a, func(m appendMark) bool { return m.end <= highWatermark })
}

// of returns a time by which the record at an offset had been appended.
func (a appendTimes) of(offset record.Offset, now time.Time) time.Time {
	for _, m := range a {
		if m.end > offset {
			return m.by
		}
	}
	return now
}

// age returns how long the record at an offset has been in the log at least. It is exact for a record that
// was appended when all before it were committed, and otherwise short by up to one step.
func (a appendTimes) age(offset record.Offset, now time.Time) time.Duration {
	for _, m := range a {
		if m.firstEnd > offset {
			return now.Sub(m.first)
		}
		if m.end > offset {
			return max(now.Sub(m.by), 0)
		}
	}
	return 0
}
