package inspect

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// pageBytes is the weight at which a page is full. In base64, it still fits into a query's answer.
	pageBytes = 1 << 20
	// searchBytes is what a leader searches in one call, where each record counts for recordCost more
	// than its key and value. It finishes the fetch that it has begun.
	searchBytes, recordCost = 32 << 20, 64
	// After hurryAfter, a leader reads only the least of each partition that gets it ahead, and after
	// giveUpAfter it begins no further one.
	hurryAfter, giveUpAfter = 1500 * time.Millisecond, 2500 * time.Millisecond
)

var errTooSlow = errors.New("reading the partitions before it took too long: pick this one")

// scanOrder asks a leader for a page of records from some partitions of a topic.
type scanOrder struct {
	Topic metadata.UUID
	From  []position
	// Since is the time at which to start where the offset is unplaced.
	Since int64
	// Latest asks for the last records instead, the newest first.
	Latest bool
	Limit  int
	Search string
}

// reach is how far a partition has been read. Next is the place to go on from, even with a Problem.
type reach struct {
	Next, End int64
	Problem   string
}

// sheet is a page in the making: the records of least rank among all that were offered to it.
type sheet struct {
	Records []excerpt
	Reached map[int32]reach
	Scanned int
	full    bool
}

// wants reports whether a record of that rank could get onto the sheet.
func (s *sheet) wants(rank int64) bool { return !s.full || rank <= s.Records[len(s.Records)-1].Rank }

// take adds records whose partitions are in Reached. Reading forwards, those that fall off the sheet
// count as unread.
func (s *sheet) take(records []excerpt, o *scanOrder) {
	s.Records = append(s.Records, records...)
	slices.SortStableFunc(s.Records, func(a, b excerpt) int {
		return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.Partition, b.Partition))
	})
	kept, load := 0, pageLoad{limit: o.Limit}
	for ; kept < len(s.Records) && !load.full(); kept++ {
		load.add(&s.Records[kept])
	}
	for _, e := range s.Records[kept:] {
		if r := s.Reached[e.Partition]; !o.Latest && e.Offset < r.Next {
			r.Next = e.Offset
			s.Reached[e.Partition] = r
		}
	}
	s.Records, s.full = slices.Delete(s.Records, kept, len(s.Records)), load.full()
}

// pageLoad counts records against a page's two limits.
type pageLoad struct{ limit, count, weight int }

func (l *pageLoad) add(e *excerpt) { l.count, l.weight = l.count+1, l.weight+e.weight() }
func (l *pageLoad) full() bool     { return l.count >= l.limit || l.weight >= pageBytes }

var scanQuery = query[scanOrder, sheet]{name: "records", answer: func(ctx context.Context, n *Node, o scanOrder) (sheet, error) {
	s := scan{scanOrder: o, sheet: sheet{Reached: map[int32]reach{}}, needle: bytes.ToLower([]byte(o.Search)), began: time.Now()}
	for _, at := range o.From {
		r := reach{Next: at.Offset}
		found, err := s.partition(ctx, n, at.Partition, &r)
		if err != nil {
			r.Problem = err.Error()
		}
		s.Reached[at.Partition] = r
		s.take(found, &o)
	}
	return s.sheet, nil
}}

// scan is an order being carried out, one partition at a time.
type scan struct {
	scanOrder
	sheet
	needle needle
	began  time.Time
	spent  int // on searching the present partition
}

func (s *scan) partition(ctx context.Context, n *Node, index int32, r *reach) ([]excerpt, error) {
	if s.spent = 0; time.Since(s.began) > giveUpAfter {
		if r.End = math.MaxInt64; s.Latest {
			return nil, errTooSlow
		}
		return nil, nil
	}
	l, err := n.openLog(ctx, metadata.PartitionID{Topic: s.Topic, Index: index})
	if err != nil {
		return nil, err
	}
	if r.End = l.watermark; s.Latest {
		r.Next = l.watermark
		return s.backwards(ctx, l)
	}
	from := r.Next
	if from == unplaced {
		if from, err = l.offsetAt(ctx, s.Since); err != nil {
			return nil, err
		}
	}
	// A position between the high watermark and the log end stays, as a new leader's watermark may lag.
	if r.Next = max(from, l.start); from < 0 || from > l.end {
		r.Next = l.watermark
	}
	return s.forwards(ctx, l, r)
}

func (s *scan) mayGoOn() bool {
	return time.Since(s.began) < hurryAfter && (len(s.needle) == 0 || s.spent < searchBytes/len(s.From))
}

func (s *scan) hits(v record.View) bool {
	s.Scanned++
	s.spent += recordCost + len(v.Key) + len(v.Value) + v.HeaderCount
	return s.needle.inRecord(v)
}

func (s *scan) forwards(ctx context.Context, l *ledLog, r *reach) (found []excerpt, err error) {
	load, rank := pageLoad{limit: s.Limit}, int64(math.MinInt64)
	visit := func(v record.View, transaction string) bool {
		if load.full() || !s.wants(max(rank, v.Timestamp)) {
			return false
		}
		if s.hits(v) {
			e := listDetail().excerpt(l.index, v, transaction)
			rank = max(rank, v.Timestamp)
			e.Rank = rank
			load.add(&e)
			found = append(found, e)
		}
		return true
	}
	for enough := false; r.Next < r.End && !enough && err == nil; enough = enough || !s.mayGoOn() {
		r.Next, enough, err = l.step(ctx, r.Next, r.End, visit)
	}
	if errors.Is(err, errNotYet) {
		err = nil // the caller is not at the end, and so asks again
	}
	return found, err
}

// backwards reads ever longer stretches before the high watermark, since neither the sizes of the
// records nor the gaps between them are known.
func (s *scan) backwards(ctx context.Context, l *ledLog) (found []excerpt, _ error) {
	const growth, longestStretch = 4, 1 << 40
	load, oldest := pageLoad{limit: s.Limit}, int64(math.MaxInt64)
	for to, span := l.watermark, int64(growth); to > l.start; to, span = to-span, min(span*growth, longestStretch) {
		var stretch []excerpt
		visit := func(v record.View, transaction string) bool {
			if s.hits(v) {
				stretch = append(stretch[max(0, len(stretch)+1-s.Limit):], listDetail().excerpt(l.index, v, transaction))
			}
			return true
		}
		for at := max(to-span, l.start); at < to; {
			if to < l.watermark && !s.mayGoOn() {
				return found, nil // without this stretch, whose end is missing
			}
			var err error
			if at, _, err = l.step(ctx, at, to, visit); err != nil {
				return found, err
			}
		}
		for _, e := range slices.Backward(stretch) {
			oldest = min(oldest, e.Timestamp)
			if e.Rank = ^oldest; load.full() || !s.wants(e.Rank) {
				return found, nil
			}
			load.add(&e)
			found = append(found, e)
		}
		if load.full() {
			break
		}
	}
	return found, nil
}
