package backup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	fetchBytes = 4 << 20
	// fetchWaitMillis is spent only on records that are on their way from the tier.
	fetchWaitMillis = 500
	// maxRestarts is how often a partition is begun again after errMoved.
	maxRestarts = 10
)

var errNoRecords = errors.New("the leader sends no records")

// A cursor reads one partition's committed batches in order, from whichever broker leads it.
type cursor struct {
	*source
	at   place
	next record.Offset
	// epoch is that of the batch before next, if known. With it a leader tells if its log has another.
	epoch record.Epoch

	// compacted is set when scan meets a place from which compaction has removed records.
	compacted bool
	// began is the time of the first fetch, or zero once another replica has answered, which compacts on its own.
	// lastGap is when a later fetch last met such a place.
	began, lastGap time.Time
	broker         int32
	fetches        int
}

func (s *source) cursor(at place, from record.Offset) *cursor {
	return &cursor{source: s, at: at, next: from, epoch: record.NoEpoch, began: time.Now()}
}

// scan passes on the batches below end.
func (c *cursor) scan(ctx context.Context, end record.Offset, each func(record.Batch) error) error {
	for c.next < end {
		batches, err := c.fetch(ctx, fetchBytes)
		if err != nil {
			return err
		}
		for i := 0; i < len(batches) && c.next < end; i++ {
			b := batches[i]
			if b.BaseOffset() > c.next || record.Offset(b.Count()) != b.NextOffset()-b.BaseOffset() {
				c.noteGap()
			}
			if b.BaseOffset() >= end {
				c.next, c.epoch = end, record.NoEpoch
				break
			}
			if err := each(b); err != nil {
				return err
			}
			c.pass(b)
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

func (c *cursor) pass(b record.Batch) { c.next, c.epoch = b.NextOffset(), b.LeaderEpoch() }

// fetch returns at least one batch, and does not move the cursor.
func (c *cursor) fetch(ctx context.Context, maxBytes int32) (batches []record.Batch, err error) {
	want := kmsg.NewFetchRequestTopicPartition()
	want.Partition, want.FetchOffset, want.LastFetchedEpoch, want.PartitionMaxBytes = c.at.index, int64(c.next), int32(c.epoch), maxBytes
	failed := false
	err = c.persist(ctx, func(ctx context.Context) error {
		leader, err := c.leader(ctx, c.at, failed)
		failed = true
		if err != nil {
			return err
		}
		req := kmsg.NewPtrFetchRequest()
		req.ReplicaID, req.SessionEpoch, req.MinBytes, req.MaxBytes, req.MaxWaitMillis = -1, -1, 1, maxBytes, fetchWaitMillis
		req.Topics = []kmsg.FetchRequestTopic{{Topic: c.at.topic.Name, TopicID: c.at.topic.ID, Partitions: []kmsg.FetchRequestTopicPartition{want}}}
		resp, err := req.RequestWith(ctx, c.Client.Broker(int(leader)))
		if err != nil {
			return err
		}
		if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
			return errors.Join(errNoRecords, kerr.ErrorForCode(resp.ErrorCode))
		}
		switch p := resp.Topics[0].Partitions[0]; {
		case p.ErrorCode == kerr.OffsetOutOfRange.Code, p.ErrorCode == 0 && p.DivergingEpoch.EndOffset >= 0:
			return errMoved
		case p.ErrorCode != 0:
			return c.refusal(ctx, c.at.topic, p.ErrorCode)
		default:
			c.noteFetch(leader)
			batches, err = wholeBatches(p.RecordBatches)
			return err
		}
	})
	if err != nil {
		err = fmt.Errorf("cannot read %s at offset %d: %w", c.at, c.next, err)
	}
	return batches, err
}

// wholeBatches checks the batches of a fetch, whose last may be cut off.
func wholeBatches(data []byte) (batches []record.Batch, _ error) {
	for {
		b, rest, err := record.Split(data)
		switch {
		case errors.Is(err, record.ErrIncomplete) && len(batches) == 0:
			return nil, errNoRecords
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

// whileMoving runs read on a partition's span, and again on what is left of that span each time the
// log moves from under it. A deleted topic is no error: [source.isDeleted] tells.
func (s *source) whileMoving(ctx context.Context, at place, within span, read func(within span, again bool) error) error {
	for restarts := 0; ; restarts++ {
		switch err := read(within, restarts > 0); {
		case errors.Is(err, errDeleted):
			return nil
		case !errors.Is(err, errMoved):
			return err
		case restarts == maxRestarts:
			return fmt.Errorf("%w, %d times over: lengthen the topic's retention", err, restarts+1)
		}
		now, err := s.spans(ctx, []place{at})
		if err != nil {
			return err
		}
		within = span{now[at].start, max(now[at].start, min(within.end, now[at].end))}
	}
}
