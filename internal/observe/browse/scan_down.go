package browse

import (
	"context"
	"slices"

	"github.com/kserve-broker/kserve/protocol/record"
)

// A log can only be fetched forwards. So a scan towards its start fetches a stretch of offsets that ends
// where it has got to, goes through the stretch's batches from the last to the first, and repeats. Neither
// the sizes of the records nor the gaps between them are known, so it finds the stretches' length by trial.
const (
	// stretchBytes is what a scan holds of a stretch before it tries a shorter one.
	stretchBytes = 2 << 20
	// A stretch that was light is followed by one that is stretchGrowth times as long.
	stretchGrowth  = 4
	longestStretch = 1 << 40
)

// readDown scans the offsets from high down to low.
func (s *scan) readDown(ctx context.Context, high, low int64) error {
	s.Next = high
	s.Goal = low
	length := int64(s.request.Limit/len(s.request.Spans) + 1)
	for s.Next > low {
		if s.Next < high && s.exhausted() {
			return nil
		}
		from := max(s.Next-length, low)
		stretch, err := s.fetchStretch(ctx, from)
		if err != nil {
			if s.tolerates(err, s.Next < high) {
				continue
			}
			return err
		}
		if stretch.end < s.Next {
			length = max(min(stretch.end-from, s.Next-stretch.end)/2, 1)
			continue
		}
		for _, b := range slices.Backward(stretch.batches) {
			if s.Next < high && s.exhausted() {
				return nil
			}
			if enough, err := s.readBatchDown(b); enough || err != nil {
				return err
			}
		}
		s.Next = min(s.Next, from)
		if stretch.bytes < stretchBytes/stretchGrowth {
			length = min(length*stretchGrowth, longestStretch)
		}
	}
	return nil
}

// stretch is consecutive batches, with the offset after them and their size.
type stretch struct {
	batches []batchWithState
	end     int64
	bytes   int
}

// fetchStretch fetches from an offset up to Next. It stops short if that takes too many bytes, or too long.
func (s *scan) fetchStretch(ctx context.Context, from int64) (stretch, error) {
	st := stretch{end: from}
	for {
		batches, err := s.log.batchesAt(ctx, st.end)
		if err != nil {
			return st, err
		}
		for _, b := range batches {
			if int64(b.BaseOffset()) < s.Next {
				st.batches = append(st.batches, b)
				st.bytes += len(b.Batch)
			}
			st.end = int64(b.NextOffset())
		}
		if st.end >= s.Next || st.bytes >= stretchBytes || s.hurried() {
			return st, nil
		}
	}
}

// readBatchDown scans what a batch has between Goal and Next, and reports whether the page has had enough.
// Going down, a later time has a lesser rank: its complement.
func (s *scan) readBatchDown(b batchWithState) (enough bool, err error) {
	if b.Control() {
		s.Next = int64(b.BaseOffset())
		return false, nil
	}
	if !s.wants(^b.MaxTimestamp()) {
		return true, nil
	}
	var (
		last  []match // one more than can be kept, so that the scan can stop before it
		count int
	)
	err = s.log.node.Replicas.Codecs().EachView(b.Batch, func(v record.View) bool {
		offset := int64(v.Offset)
		if offset < s.Goal || offset >= s.Next {
			return offset < s.Next
		}
		if count == 0 {
			s.lastRank = ^v.Timestamp
		}
		if s.examine(v) {
			m := match{listDetail().excerpt(s.log.index, v, b.transaction), ^v.Timestamp, count}
			last = append(last[max(len(last)-s.request.Limit, 0):], m)
		}
		count++
		return true
	})
	if err != nil {
		return false, err
	}
	s.Scanned += count
	s.Next = max(int64(b.BaseOffset()), s.Goal)
	for _, m := range slices.Backward(last) {
		m.Preceding = s.Scanned - 1 - m.Preceding // it was counted from the other end
		if !s.wants(m.Rank) {
			s.stopBefore(&m, s.request.Direction)
			return true, nil
		}
		s.keep(m)
	}
	return false, nil
}
