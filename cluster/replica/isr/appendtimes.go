package isr

import (
	"slices"
	"time"

	"github.com/kserve-broker/kserve/protocol/record"
)

// lagSteps is the number of steps in which replica.lag.time.max.ms is measured. Times are rounded in the follower's
// favour, so it leaves the ISR up to one step late and never early.
const lagSteps = 32

// appendTimes remembers roughly when the records above the high watermark were appended. It holds about lagSteps spans at
// most, however long the high watermark stands still.
type appendTimes []appendSpan

// appendSpan stands for the appends of one step.
type appendSpan struct {
	// The records from the end of the previous span up to end had all been appended at the time by.
	end record.Offset
	by  time.Time
	// The first of those appends ended at firstEnd, and its time is known exactly.
	firstEnd record.Offset
	first    time.Time
}

// RecordAppend notes that the leader's log has grown to end. A follower that lacks these records lags from now on.
func (l *Leader) RecordAppend(end record.Offset, now time.Time, maxLag time.Duration) {
	if n := len(l.appends); n > 0 && now.Before(l.appends[n-1].by) {
		l.appends[n-1].end = end
		return
	}
	for len(l.appends) > 1 && now.Sub(l.appends[1].by) > maxLag {
		l.appends = slices.Delete(l.appends, 0, 1) // The next span is too old as well, so it can stand for both.
	}
	l.appends = append(l.appends, appendSpan{end: end, by: now.Add(maxLag / lagSteps), firstEnd: end, first: now})
}

// Age returns how long the record at an uncommitted offset has been in the log at least. The age is exact for a record
// that was appended when all before it were committed. Otherwise it is short by up to one step.
func (l *Leader) Age(offset record.Offset, now time.Time) time.Duration {
	for _, s := range l.appends {
		if s.firstEnd > offset {
			return now.Sub(s.first)
		}
		if s.end > offset {
			return max(now.Sub(s.by), 0)
		}
	}
	return 0
}

// forget drops the spans that lie below the high watermark.
func (a *appendTimes) forget(highWatermark record.Offset) {
	*a = slices.DeleteFunc(*a, func(s appendSpan) bool { return s.end <= highWatermark })
}

// appendedBy returns a time by which the record at an offset had been appended.
func (a appendTimes) appendedBy(offset record.Offset, now time.Time) time.Time {
	for _, s := range a {
		if s.end > offset {
			return s.by
		}
	}
	return now
}
