package browse

import (
	"cmp"
	"slices"
)

// pageBytes is the weight at which a page is full. In base64, it still fits into a query's answer.
const pageBytes = 1 << 20

// direction is how a read moves a cursor.
type direction int

const (
	// forwards reads the records after the cursor, the oldest first.
	forwards direction = iota
	// backwards reads the records before the cursor, the newest first.
	backwards
	// skipping reads the records after the cursor, the newest first, and skips those that it does not get to.
	skipping
)

// scanProgress is how far one call has read a partition.
type scanProgress struct {
	// Span is the cursor's span before the call, but placed in the log if that was possible.
	Span span
	// Start and Watermark are the bounds of the log.
	Start, Watermark int64
	// The read has got to Next, on its way up or down to Goal.
	Next, Goal int64
	// Scanned counts the records that lie between where the read began and Next.
	Scanned int
	// Horizon is set if the read ran out of time or of its share of searchBytes. The partition's next match
	// may have this rank.
	Horizon *int64
	// Problem says why the partition cannot be read. Of the other fields, only Span is set then.
	Problem string
}

// remaining is the number of offsets that a read in the same direction has yet to pass.
func (r *scanProgress) remaining(d direction) int64 {
	switch d {
	case forwards:
		return max(r.Goal-r.Next, 0)
	case backwards:
		return max(r.Next-r.Goal, 0)
	default:
		return 0
	}
}

// spanAfter returns the cursor's span after the call, and the number of offsets that it has gained unread.
// Those were skipped, or deleted before the reader came to them.
func (r *scanProgress) spanAfter(d direction) (s span, skipped int64) {
	s = r.Span
	switch {
	case r.Problem != "":
	case d == backwards:
		s.Low = r.Next
	case s.High == unplaced:
	case d == forwards:
		skipped = max(r.Start-s.High, 0)
		s.High = r.Next
	case s.High < r.Watermark:
		skipped = r.Next - s.High
		s.High = r.Watermark
	}
	return s, skipped
}

// match is a record that has met the filter.
type match struct {
	excerpt
	// Rank orders the matches of a call by time, except that it never reorders those of one partition.
	Rank int64
	// Preceding counts the records of the partition that the call scanned before this one.
	Preceding int
}

// pageDraft is a page that is being put together. It keeps the matches of least rank among all that were offered to it.
type pageDraft struct {
	Matches []match
	Reached map[int32]*scanProgress
	full    bool
}

// wants reports whether a match of that rank could get onto the page.
func (s *pageDraft) wants(rank int64) bool {
	return !s.full || rank <= s.Matches[len(s.Matches)-1].Rank
}

// take adds matches whose partitions are in Reached, and keeps as many as fit on a page.
func (s *pageDraft) take(matches []match, o *scanRequest) {
	s.Matches = append(s.Matches, matches...)
	slices.SortStableFunc(s.Matches, func(a, b match) int {
		tie := cmp.Compare(a.Partition, b.Partition)
		if o.Direction != forwards {
			tie = -tie
		}
		return cmp.Or(cmp.Compare(a.Rank, b.Rank), tie)
	})
	load := pageLoad{limit: o.Limit}
	for load.count < len(s.Matches) && !load.full() {
		load.add(&s.Matches[load.count])
	}
	s.full = load.full()
	s.cut(load.count, o.Direction)
}

// cutAtHorizon leaves a match to a later call if a partition whose scan was cut short may still have an earlier one.
func (s *pageDraft) cutAtHorizon(d direction) {
	for _, r := range s.Reached {
		if r.Horizon == nil {
			continue
		}
		if i := slices.IndexFunc(s.Matches, func(m match) bool { return m.Rank > *r.Horizon }); i >= 0 {
			s.cut(i, d)
		}
	}
}

// cut keeps the first n matches. The others count as unread, and so does all that was scanned after them.
func (s *pageDraft) cut(n int, d direction) {
	for i := range s.Matches[n:] {
		m := &s.Matches[n+i]
		s.Reached[m.Partition].stopBefore(m, d)
	}
	s.Matches = slices.Delete(s.Matches, n, len(s.Matches))
}

// stopBefore takes the read back to where a match was next, unless it has stopped earlier.
func (r *scanProgress) stopBefore(m *match, d direction) {
	if m.Preceding >= r.Scanned {
		return
	}
	r.Scanned = m.Preceding
	r.Next = m.Offset
	if d != forwards {
		r.Next++
	}
}

// pageLoad counts matches against a page's two limits.
type pageLoad struct{ limit, count, weight int }

func (l *pageLoad) add(m *match) {
	l.count++
	l.weight += m.weight()
}

func (l *pageLoad) full() bool { return l.count >= l.limit || l.weight >= pageBytes }
