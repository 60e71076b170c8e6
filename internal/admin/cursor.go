package admin

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/protocol/record"
)

// ErrNoRecords means that a broker has answered a Fetch, but has not sent what was asked for.
var ErrNoRecords = errors.New("the leader sends no records")

// Cursor is a position in a partition. It reads batches as they are stored, with the markers and
// aborted records that a consumer would hide.
type Cursor struct {
	Partition Partition
	Next      record.Offset
	// Epoch is the leader epoch of the batch before Next, or [record.NoEpoch]. If the leader's log has no such
	// batch, the answer to a fetch has a diverging epoch.
	Epoch record.Epoch
}

// CursorAt returns a cursor that knows nothing of the batches before an offset.
func CursorAt(p Partition, next record.Offset) Cursor { return Cursor{p, next, record.NoEpoch} }

// Pass moves the cursor behind a batch.
func (c *Cursor) Pass(b record.Batch) { c.Next, c.Epoch = b.NextOffset(), b.LeaderEpoch() }

// FetchOptions say how much a fetch reads, and how long it waits.
type FetchOptions struct {
	// MaxBytes never keeps back the first batch, so 1 asks for exactly one batch.
	MaxBytes int32
	// Wait is how long the broker may wait for a first batch.
	Wait time.Duration
	// ReadCommitted stops at the last stable offset, and has the broker list the aborted transactions.
	ReadCommitted bool
}

// Fetch reads from a broker as a consumer does, without a fetch session, and does not move the cursor.
// The partition's error code is left in the answer, as callers differ in what they make of it.
func (c Cursor) Fetch(ctx context.Context, t Transport, broker ids.Node, o FetchOptions) (*kmsg.FetchResponseTopicPartition, error) {
	answer, err := t.Ask(ctx, broker, FetchRequest(o, c))
	if err != nil {
		return nil, err
	}
	resp := answer.(*kmsg.FetchResponse)
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return nil, errors.Join(ErrNoRecords, kerr.ErrorForCode(resp.ErrorCode))
	}
	return &resp.Topics[0].Partitions[0], nil
}

// FetchRequest reads at some cursors.
func FetchRequest(o FetchOptions, cursors ...Cursor) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.MinBytes, req.MaxBytes, req.MaxWaitMillis = 1, o.MaxBytes, int32(o.Wait.Milliseconds())
	if o.ReadCommitted {
		req.IsolationLevel = 1
	}
	for _, c := range cursors {
		if n := len(req.Topics); n == 0 || req.Topics[n-1].TopicID != c.Partition.TopicID || req.Topics[n-1].Topic != c.Partition.Topic {
			req.Topics = append(req.Topics, kmsg.FetchRequestTopic{Topic: c.Partition.Topic, TopicID: c.Partition.TopicID})
		}
		topic := &req.Topics[len(req.Topics)-1]
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.PartitionMaxBytes = c.Partition.Partition, o.MaxBytes
		p.FetchOffset, p.LastFetchedEpoch = int64(c.Next), int32(c.Epoch)
		topic.Partitions = append(topic.Partitions, p)
	}
	return req
}
