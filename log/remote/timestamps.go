package remote

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// A Search looks up records by time, among the offsets [From, To) of some segments. Unlike a read, it
// waits for the store.
type Search struct {
	*Reader
	Partition Partition
	Segments  []*Segment
	From, To  record.Offset
}

// FirstAtOrAfter finds the first record whose timestamp is at least the given one.
func (s Search) FirstAtOrAfter(ctx context.Context, timestamp int64) (found log.TimestampAndOffset, ok bool, err error) {
	for _, seg := range s.Segments {
		if seg.MaxTime < timestamp || seg.End <= s.From || seg.Base >= s.To {
			continue
		}
		ix, err := s.indexOf(ctx, seg)
		if err != nil {
			return found, false, err
		}
		for n := ix.find(s.From); n < len(ix.blocks); n++ {
			err := s.eachRecord(ctx, seg, ix, n, timestamp, func(r log.TimestampAndOffset) bool {
				found, ok = r, true
				return false
			})
			if ok || err != nil {
				return found, ok, err
			}
		}
	}
	return found, false, nil
}

// Latest finds the first record with the greatest timestamp. It searches the blocks with the greatest timestamps first,
// so it reads only one block unless the greatest timestamp belongs to a deleted record.
func (s Search) Latest(ctx context.Context) (best log.TimestampAndOffset, ok bool, err error) {
	best.Timestamp = noTime
	beats := func(time int64, o record.Offset) bool {
		return time > best.Timestamp || ok && time == best.Timestamp && o < best.Offset
	}
	byTime := func(a, b *Segment) int { return cmp.Compare(b.MaxTime, a.MaxTime) }
	for _, seg := range slices.SortedStableFunc(slices.Values(s.Segments), byTime) {
		if !beats(seg.MaxTime, seg.Base) || seg.End <= s.From || seg.Base >= s.To {
			continue
		}
		ix, err := s.indexOf(ctx, seg)
		if err != nil {
			return best, false, err
		}
		var order []int
		for n := ix.find(s.From); n < len(ix.blocks); n++ {
			order = append(order, n)
		}
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(ix.blocks[b].maxTime, ix.blocks[a].maxTime) })
		for _, n := range order {
			if b := ix.blocks[n]; !beats(b.maxTime, b.end-1) {
				continue
			}
			if err := s.eachRecord(ctx, seg, ix, n, best.Timestamp, func(r log.TimestampAndOffset) bool {
				if beats(r.Timestamp, r.Offset) {
					best, ok = r, true
				}
				return true
			}); err != nil {
				return best, false, err
			}
		}
	}
	return best, ok, nil
}

// eachRecord calls f for the records of block n whose timestamp is at least minTime, until f returns false.
func (s Search) eachRecord(ctx context.Context, seg *Segment, ix *index, n int, minTime int64, f func(log.TimestampAndOffset) bool) error {
	if ix.blocks[n].maxTime < minTime {
		return nil
	}
	p, err := s.wait(ctx, func(w Waker) (*page, error) { return s.block(s.Partition, seg, ix, n, w) })
	if err != nil {
		return err
	}
	defer s.freeRoom(func() { p.users-- })
	more := true
	for rest := record.Batch(p.data); len(rest) > 0 && more && err == nil; rest = rest[rest.Size():] {
		if b := rest[:rest.Size()]; b.MaxTimestamp() >= minTime {
			err = s.codecs.EachTime(b, func(o record.Offset, time int64) bool {
				if time >= minTime && o >= s.From && o < s.To {
					more = f(log.TimestampAndOffset{Offset: o, Timestamp: time, Epoch: b.LeaderEpoch()})
				}
				return more
			})
		}
	}
	return err
}

func (s Search) indexOf(ctx context.Context, seg *Segment) (*index, error) {
	p, err := s.wait(ctx, func(w Waker) (*page, error) { return s.index(s.Partition, seg, w) })
	if err != nil {
		return nil, err
	}
	s.freeRoom(func() { p.users-- })
	return p.index, nil
}

// chanWaker wakes a goroutine that waits on the channel.
type chanWaker chan struct{}

func (b chanWaker) Wake() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// wait repeats an attempt until it yields a page. It increments the page's users, which the caller must decrement.
func (r *Reader) wait(ctx context.Context, attempt func(Waker) (*page, error)) (*page, error) {
	for woken := make(chanWaker, 1); ; {
		r.mu.Lock()
		p, err := attempt(woken)
		if p != nil {
			p.users++
			r.cache.touch(p)
		}
		r.mu.Unlock()
		if p != nil || err != nil {
			return p, err
		}
		select {
		case <-woken:
		case <-time.After(keepForReader): // Nobody is woken when a page that was kept for another reader expires.
		case <-ctx.Done():
			return nil, kerr.RequestTimedOut
		}
	}
}
