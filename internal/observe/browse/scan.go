package browse

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/observe/query"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// searchBytes is how much a leader searches in one call. Each record counts for recordCost bytes more
	// than its key and value. The leader always finishes the fetch that it has begun.
	searchBytes, recordCost = 32 << 20, 64
	// After hurryAfter, a leader reads only as much of each partition as it takes to make progress. After
	// giveUpAfter, it begins no further partition.
	hurryAfter, giveUpAfter = 1500 * time.Millisecond, 2500 * time.Millisecond
)

var (
	errTooSlow       = errors.New("reading the partitions before it took too long: try again, or pick this one")
	errWatermarkLags = errors.New("the high watermark of its new leader has not caught up yet: try again")
)

// scanRequest asks a leader for a page of records from some partitions of a topic.
type scanRequest struct {
	Topic     metadata.UUID
	Origin    origin
	Spans     map[int32]span
	Direction direction
	Limit     int
	Filter    RecordFilter
}

var scanQuery = query.Query[scanRequest, pageDraft]{Name: "records-scan", Answer: scanPartitions}

func scanPartitions(ctx context.Context, n *query.Node, o scanRequest) (pageDraft, error) {
	if o.Filter.Search != nil {
		o.Filter.Search = bytes.ToLower(o.Filter.Search)
	}
	page := pageDraft{Reached: map[int32]*scanProgress{}}
	began := time.Now()
	for _, index := range slices.Sorted(maps.Keys(o.Spans)) {
		s := scan{request: &o, page: &page, began: began, load: pageLoad{limit: o.Limit}, rank: math.MinInt64}
		s.Span = o.Spans[index]
		if err := s.run(ctx, n, index); err != nil {
			page.Reached[index] = &scanProgress{Span: s.Span, Problem: err.Error()}
			continue
		}
		page.Reached[index] = new(s.scanProgress)
		page.take(s.found, &o)
	}
	return page, nil
}

// scan serves a [scanRequest] in one partition.
type scan struct {
	scanProgress
	request *scanRequest
	// page holds what the partitions before this one have given.
	page *pageDraft
	// began is when the leader began with the request's first partition.
	began time.Time
	log   *leaderLog

	found []match
	load  pageLoad
	// rank is the rank of the last match. lastRank is the rank that the last scanned record has by its own time.
	rank, lastRank int64
	// spent counts against the partition's share of searchBytes.
	spent int
}

func (s *scan) run(ctx context.Context, n *query.Node, index int32) (err error) {
	if time.Since(s.began) > giveUpAfter {
		return errTooSlow
	}
	s.log, err = openLog(ctx, n, metadata.PartitionID{Topic: s.request.Topic, Index: index})
	if err != nil {
		return err
	}
	s.Start = s.log.start
	s.Watermark = s.log.watermark
	if err := s.rewind(ctx); err != nil {
		return err
	}
	if err := s.place(ctx); err != nil {
		return err
	}
	switch {
	case s.request.Direction == backwards && s.Span.Low > s.Watermark:
		return errWatermarkLags
	case s.request.Direction == backwards:
		return s.readDown(ctx, s.Span.Low, s.Start)
	case s.Span.High == unplaced:
		return nil
	case s.request.Direction == skipping:
		return s.readDown(ctx, s.Watermark, max(s.Span.High, s.Start))
	default:
		return s.readUp(ctx, max(s.Span.High, s.Start), s.Watermark)
	}
}

// rewind takes the span back to where an unclean election has cut the log, as a consumer does (KIP-320). The log may have
// grown past the span since, with records that the reader has not seen.
func (s *scan) rewind(ctx context.Context) error {
	if s.Span.Epoch < s.log.epoch && max(s.Span.Low, s.Span.High) > 0 {
		end, err := s.log.epochEnd(ctx, s.Span.Epoch)
		if err != nil {
			return err
		}
		if end >= 0 {
			s.Span.Low = min(s.Span.Low, end)
			s.Span.High = min(s.Span.High, end)
		}
	}
	s.Span.Epoch = s.log.epoch
	return nil
}

// place finds the span in the log. Its high end stays unplaced until the log has reached the origin.
func (s *scan) place(ctx context.Context) error {
	// An unclean election has cut the log. An offset between the high watermark and the log end stays,
	// as a new leader's watermark may lag.
	if s.Span.High > s.log.end {
		s.Span.High = s.Watermark
	}
	if s.Span.Low > s.log.end {
		s.Span.Low = s.Watermark
	}
	if s.Span.High != unplaced {
		return nil
	}
	offset, reached, err := s.request.Origin.locate(ctx, s.log, s.request.Direction)
	if err != nil {
		return err
	}
	if reached {
		s.Span.High = offset
	}
	if s.Span.Low == unplaced && (reached || s.request.Direction == backwards) {
		s.Span.Low = offset
	}
	return nil
}

func (s *scan) hurried() bool { return time.Since(s.began) >= hurryAfter }

// exhausted reports whether the scan must leave the rest to another call, and sets the horizon if so.
func (s *scan) exhausted() bool {
	withinBudget := !s.request.Filter.IsSet() || s.spent < searchBytes/len(s.request.Spans)
	if withinBudget && !s.hurried() {
		return false
	}
	if s.Scanned > 0 && s.Next != s.Goal {
		s.Horizon = new(max(s.rank, s.lastRank))
	}
	return true
}

// wants reports whether the next match could get onto the page, if its own time gives it that rank.
func (s *scan) wants(rank int64) bool { return !s.load.full() && s.page.wants(max(s.rank, rank)) }

// examine charges a record to the budget, and reports whether it meets the filter.
func (s *scan) examine(v record.View) bool {
	s.spent += recordCost + len(v.Key) + len(v.Value) + v.HeaderCount
	return s.request.Filter.matches(v)
}

// keep adds a match. It raises the match's rank to that of the match before, so that a partition's records keep their order.
func (s *scan) keep(m match) {
	s.rank = max(s.rank, m.Rank)
	m.Rank = s.rank
	s.load.add(&m)
	s.found = append(s.found, m)
}

// readUp scans the offsets from low up to high.
func (s *scan) readUp(ctx context.Context, low, high int64) error {
	s.Next = low
	s.Goal = high
	handle := func(v record.View, transaction string) bool {
		if !s.wants(v.Timestamp) {
			return false
		}
		if s.examine(v) {
			s.keep(match{listDetail().excerpt(s.log.index, v, transaction), v.Timestamp, s.Scanned})
		}
		s.Scanned++
		s.lastRank = v.Timestamp
		return true
	}
	for s.Next < high {
		next, enough, err := s.log.readOnce(ctx, s.Next, high, handle)
		if err != nil && !s.tolerates(err, s.Next > low) {
			return err
		}
		s.Next = next
		if enough || s.Next > low && s.exhausted() {
			break
		}
	}
	return nil
}

// tolerates reports whether a scan goes on after an error. A scan waits for records that are slow to come from the
// tier while there is time. After that, the delay is an error only if the scan has made no progress.
func (s *scan) tolerates(err error, gotAhead bool) bool {
	return errors.Is(err, errStillLoading) && (gotAhead || !s.hurried())
}
