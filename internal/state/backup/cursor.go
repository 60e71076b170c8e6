package backup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	fetchBytes = 4 << 20
	// fetchWait only matters for records that the leader must first read from the tier.
	fetchWait = 500 * time.Millisecond
	// maxRestarts is how often the reading of a partition starts over after errLogChanged.
	maxRestarts = 10
)

// A cursor reads one partition's committed batches in order, from whichever broker leads it.
type cursor struct {
	*source
	admin.Cursor
	at partitionRef

	// compacted is set when scan meets a gap, which means that compaction has removed records there.
	compacted bool
	// began is the time of the first fetch. It is zero once a second replica has answered, because each replica
	// compacts on its own schedule. lastGap is the last time at which a fetch other than the first met a gap.
	began, lastGap time.Time
	broker         int32
	fetches        int
}

func (s *source) cursor(at partitionRef, from record.Offset) *cursor {
	return &cursor{source: s, at: at, Cursor: admin.CursorAt(at.target(), from), began: time.Now()}
}

// scan calls each for every batch from the cursor up to end, and moves the cursor.
func (c *cursor) scan(ctx context.Context, end record.Offset, each func(record.Batch) error) error {
	for c.Next < end {
		batches, err := c.nextBatches(ctx, fetchBytes)
		if err != nil {
			return err
		}
		for i := 0; i < len(batches) && c.Next < end; i++ {
			b := batches[i]
			if b.BaseOffset() > c.Next || record.Offset(b.Count()) != b.NextOffset()-b.BaseOffset() {
				c.noteGap()
			}
			if b.BaseOffset() >= end {
				c.Next, c.Epoch = end, record.NoEpoch
				break
			}
			if err := each(b); err != nil {
				return err
			}
			c.Pass(b)
		}
	}
	return nil
}

func (c *cursor) noteGap() {
	c.compacted = true
	if c.fetches > 1 {
		c.lastGap = time.Now()
	}
}

func (c *cursor) noteFetch(broker int32) {
	if c.fetches > 0 && broker != c.broker {
		c.began = time.Time{}
	}
	c.broker = broker
	c.fetches++
}

// nextBatches returns at least one batch, and does not move the cursor.
func (c *cursor) nextBatches(ctx context.Context, maxBytes int32) (batches []record.Batch, err error) {
	failed := false
	err = c.retry(ctx, func(ctx context.Context) error {
		leader, err := c.leader(ctx, c.at, failed)
		failed = true
		if err != nil {
			return err
		}
		p, err := c.Fetch(ctx, admin.Client{Client: c.Client}, ids.Node(leader), admin.FetchOptions{MaxBytes: maxBytes, Wait: fetchWait})
		switch {
		case err != nil:
			return err
		case p.ErrorCode == kerr.OffsetOutOfRange.Code, p.ErrorCode == 0 && p.DivergingEpoch.EndOffset >= 0:
			return errLogChanged
		case p.ErrorCode != 0:
			return c.errorOfCode(ctx, c.at.topic, p.ErrorCode)
		default:
			c.noteFetch(leader)
			batches, err = wholeBatches(p.RecordBatches)
			return err
		}
	})
	if err != nil {
		err = fmt.Errorf("cannot read %s at offset %d: %w", c.at, c.Next, err)
	}
	return batches, err
}

// wholeBatches splits and verifies the batches of a fetch. It leaves out the last one if that is cut off.
func wholeBatches(data []byte) (batches []record.Batch, _ error) {
	for {
		b, rest, err := record.Split(data)
		switch {
		case errors.Is(err, record.ErrIncomplete) && len(batches) == 0:
			return nil, admin.ErrNoRecords
		case errors.Is(err, record.ErrIncomplete):
			return batches, nil
		case err == nil:
			err = b.Verify()
		}
		if err != nil {
			return nil, err
		}
		batches, data = append(batches, b), rest
	}
}

// readWithRestarts calls read for a range of a partition. Each time read fails with errLogChanged, it is called again
// for what is left of the range. It returns nil if the topic was deleted, which the caller learns from
// [source.isDeleted].
func (s *source) readWithRestarts(
	ctx context.Context, at partitionRef, within offsetRange, read func(within offsetRange, again bool) error,
) error {
	for restarts := 0; ; restarts++ {
		switch err := read(within, restarts > 0); {
		case errors.Is(err, errDeleted):
			return nil
		case !errors.Is(err, errLogChanged):
			return err
		case restarts == maxRestarts:
			return fmt.Errorf("%w, %d times over: lengthen the topic's retention", err, restarts+1)
		}
		now, err := s.offsetRanges(ctx, []partitionRef{at})
		if err != nil {
			return err
		}
		within = offsetRange{now[at].start, max(now[at].start, min(within.end, now[at].end))}
	}
}
