// Package browse reads a topic's records for the console: page by page in both directions, filtered, as a live tail, or one
// at a time. Each partition's leader scans its own log, so only the matches travel between processes.
//
// The JSON forms of the exported types are offered to users.
package browse

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/apierr"
	"github.com/kserve-broker/kserve/internal/observe/query"
)

const (
	// AllPartitions stands for every partition of a topic.
	AllPartitions = -1
	// maxBrowsedPartitions bounds the work of reading a whole topic, and keeps a cursor within a few KiB.
	maxBrowsedPartitions = 256
)

// Browser reads records from the leaders of any process. It keeps nothing between calls.
type Browser struct{ query.Process }

// Queries lists what another process may ask on behalf of this package.
func Queries() []query.Served { return []query.Served{scanQuery, waitQuery, recordQuery, outcomeQuery} }

// Request asks for records. They start at the first of Cursor, Time and Offset that is set, and
// otherwise are the latest.
type Request struct {
	Topic     string
	Partition int32 // or AllPartitions
	Cursor    string
	Time      *time.Time
	Offset    *int64
	Limit     int
	Filter    RecordFilter
	// Before asks for the records before the cursor instead of those after it.
	Before bool
	// Skip asks for the newest records after the start, and skips those that do not fit on the page.
	Skip bool
	// Wait waits a while for records, if there are none yet.
	Wait bool
}

// RecordPage is some records, sorted by time, except that the records of one partition stay in the order of their offsets.
type RecordPage struct {
	Records []Record `json:"records"`
	Cursor  string   `json:"cursor"`
	// AtStart and AtEnd say that no partition has records before the cursor, or after it. Both are false
	// while a partition is unavailable.
	AtStart bool `json:"at_start"`
	AtEnd   bool `json:"at_end"`
	// Scanned counts the records that the cursor has moved past, whether or not they met the filter.
	Scanned int `json:"scanned"`
	// Skipped counts the offsets that the cursor has moved past unread.
	Skipped int64 `json:"skipped"`
	// Remaining counts the offsets still to be read in the same direction, in the partitions that are available.
	Remaining   int64             `json:"remaining"`
	Unavailable []UnreadPartition `json:"unavailable"`
}

// UnreadPartition is a partition that cannot be read at present. A cursor keeps its place.
type UnreadPartition struct {
	Partition int32  `json:"partition"`
	Message   string `json:"message"`
}

// Records returns a page of a topic's records.
func (c Browser) Records(ctx context.Context, r Request) (RecordPage, error) {
	t, err := c.topicWith(r.Topic, r.Partition)
	if err != nil {
		return RecordPage{}, err
	}
	at, err := r.start(t)
	if err != nil {
		return RecordPage{}, err
	}
	onwards := forwards
	if r.Skip {
		onwards = skipping
	}
	req := scanRequest{Topic: t.ID, Origin: at.origin, Direction: onwards, Limit: r.Limit, Filter: r.Filter}
	if r.Before || r.Cursor == "" && at.origin.Kind == fromLatest {
		req.Direction = backwards
	}
	deadline := time.Now().Add(tailWait)
	page, watermarks := c.readPage(ctx, at, req)
	req.Direction = onwards
	for r.Wait && len(page.Records) == 0 && page.Remaining == 0 && page.Skipped == 0 && time.Now().Before(deadline) {
		c.awaitRecords(ctx, t.ID, watermarks, min(tailRound, time.Until(deadline)))
		if ctx.Err() != nil {
			return page, ctx.Err()
		}
		scanned := page.Scanned
		page, watermarks = c.readPage(ctx, at, req)
		page.Scanned += scanned
		if len(page.Unavailable) > 0 {
			break // the caller must not take the silence for a lack of records
		}
	}
	return page, nil
}

// topicWith finds a topic that has the partition, which may be AllPartitions.
func (c Browser) topicWith(name string, partition int32) (*metadata.Topic, error) {
	t, err := admin.FindTopic(c.Metadata(), name)
	if err == nil && partition >= t.Len() {
		return nil, apierr.Errorf(apierr.ErrNotFound,
			"topic %s has no partition %d: its partitions are 0 to %d", name, partition, t.Len()-1)
	}
	return t, err
}

func (r *Request) origin() origin {
	switch {
	case r.Time != nil:
		return origin{fromTime, max(r.Time.UnixMilli(), 0)}
	case r.Offset != nil:
		return origin{fromOffset, *r.Offset}
	default:
		return origin{fromLatest, time.Now().UnixMilli()}
	}
}

func (r *Request) start(t *metadata.Topic) (at *cursor, err error) {
	if r.Cursor == "" {
		at = &cursor{topic: t.ID, partition: r.Partition, origin: r.origin()}
		at.widen(t, span{Low: unplaced, High: unplaced})
	} else {
		at, err = parseCursor(r.Cursor, t)
	}
	switch {
	case err != nil:
		return nil, err
	case r.Partition != AllPartitions && r.Partition != at.partition:
		return nil, apierr.Errorf(apierr.ErrInvalid,
			"the cursor was not made for partition %d alone: leave out one of the two", r.Partition)
	case len(at.spans) > maxBrowsedPartitions:
		return nil, apierr.Errorf(apierr.ErrInvalid, "topic %s has %d partitions, and at most %d can be read together: pick a partition",
			t.Name, t.Len(), maxBrowsedPartitions)
	}
	return at, nil
}

// scanAll has the leaders of a cursor's partitions scan their logs, and merges what they find.
func (c Browser) scanAll(ctx context.Context, at *cursor, req scanRequest) pageDraft {
	led := byLeader(c.Metadata(), at.topic, at.byPartition())
	parts := query.InParallel(led, func(leader ids.Node, spans map[int32]span) (pageDraft, error) {
		own := req
		own.Spans = spans
		part, err := askLeader(ctx, c, scanQuery, leader, own)
		if err != nil {
			part = pageDraft{Reached: map[int32]*scanProgress{}}
			for index, s := range spans {
				part.Reached[index] = &scanProgress{Span: s, Problem: err.Error()}
			}
		}
		return part, nil
	})
	all := pageDraft{Reached: map[int32]*scanProgress{}}
	for _, part := range parts {
		maps.Copy(all.Reached, part.Reached)
		all.take(part.Matches, &req)
	}
	if req.Direction != skipping { // When skipping, a match that was left to a later call would be lost
		all.cutAtHorizon(req.Direction)
	}
	return all
}

// readPage scans the partitions, and moves the cursor past the records that it returns. It also returns
// the high watermarks of the partitions that are available.
func (c Browser) readPage(ctx context.Context, at *cursor, req scanRequest) (page RecordPage, watermarks map[int32]int64) {
	all := c.scanAll(ctx, at, req)
	page = RecordPage{Records: make([]Record, len(all.Matches)), AtStart: true, AtEnd: true, Unavailable: []UnreadPartition{}}
	for i := range all.Matches {
		page.Records[i] = all.Matches[i].show()
	}
	if req.Direction != forwards {
		slices.Reverse(page.Records)
	}
	watermarks = map[int32]int64{}
	for i := range at.spans {
		index := at.first() + int32(i)
		r := all.Reached[index]
		s, skipped := r.spanAfter(req.Direction)
		at.spans[i] = s
		page.add(index, r, s)
		page.Skipped += skipped
		page.Remaining += r.remaining(req.Direction)
		if r.Problem == "" {
			watermarks[index] = r.Watermark
		}
	}
	page.Cursor = at.String()
	return page, watermarks
}

// add accounts for a partition in which the cursor now has the span s.
func (p *RecordPage) add(index int32, r *scanProgress, s span) {
	if r.Problem != "" {
		p.Unavailable = append(p.Unavailable, UnreadPartition{index, r.Problem})
		p.AtStart = false
		p.AtEnd = false
		return
	}
	p.Scanned += r.Scanned
	low := s.Low
	if low == unplaced {
		low = r.Watermark // the origin is still to come
	}
	p.AtStart = p.AtStart && low <= r.Start
	p.AtEnd = p.AtEnd && (s.High == unplaced || s.High >= r.Watermark)
}
