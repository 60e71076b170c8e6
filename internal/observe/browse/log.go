package browse

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/observe/query"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// fetchBytes is what is read at a time, unless a single batch is larger.
	fetchBytes = 256 << 10
	// fetchWait is how long a fetch waits for records that exist but are slow to come.
	fetchWait = 500 * time.Millisecond
)

// errStillLoading means that a fetch below the high watermark has come back empty.
var errStillLoading = errors.New("the records are still being read from storage: try again")

// leaderLog is a partition, as its leader reads it for the console.
type leaderLog struct {
	node  *query.Node
	topic *metadata.Topic
	index int32
	epoch int32
	// The log's bounds when it was opened.
	start, stable, watermark, end int64
}

func openLog(ctx context.Context, n *query.Node, id metadata.PartitionID) (*leaderLog, error) {
	l := &leaderLog{node: n, topic: n.Image().Topic(id.Topic), index: id.Index}
	if l.topic == nil {
		return nil, kerr.UnknownTopicOrPartition
	}
	// A fetch at the very end tells all the bounds and reads nothing. Unlike a consumer's ListOffsets,
	// it is also answered by a new leader whose high watermark stands still.
	latest, err := l.listOffset(ctx, admin.Latest)
	if err != nil {
		return nil, err
	}
	l.end = latest.Offset
	l.epoch = int32(latest.LeaderEpoch)
	p, err := l.fetch(ctx, l.end, false, 0)
	if err != nil {
		return nil, err
	}
	l.start, l.stable, l.watermark = p.LogStartOffset, p.LastStableOffset, p.HighWatermark
	l.end = max(l.end, l.watermark)
	return l, nil
}

// offsetAt returns the first offset at or after a time, or -1 if no record is that late. It searches up to the log end,
// and fails if this broker is not the leader.
func (l *leaderLog) offsetAt(ctx context.Context, timestamp int64) (int64, error) {
	p, err := l.listOffset(ctx, timestamp)
	return p.Offset, err
}

func (l *leaderLog) listOffset(ctx context.Context, timestamp int64) (admin.ListedOffset, error) {
	p, q := l.target(), admin.OffsetQuery{Timestamp: timestamp, View: admin.LeaderLog}
	listed, err := admin.ListOffsets(ctx, ownBroker{l.node}, l.node.Config.ID, []admin.Partition{p}, q)
	return listed[p.TopicPartition], cmp.Or(err, listed[p.TopicPartition].Err)
}

// target is the partition as package admin names it.
func (l *leaderLog) target() admin.Partition {
	return admin.Partition{TopicPartition: admin.TopicPartition{Topic: l.topic.Name, Partition: l.index}, TopicID: l.topic.ID}
}

// ownBroker is an [admin.Transport] that reaches only the broker of one node.
type ownBroker struct{ node *query.Node }

func (b ownBroker) Ask(ctx context.Context, _ ids.Node, req kmsg.Request) (kmsg.Response, error) {
	return b.node.Ask(ctx, req)
}

// epochEnd returns the offset from which the log holds only records of later epochs than the given one.
func (l *leaderLog) epochEnd(ctx context.Context, epoch int32) (int64, error) {
	asked := kmsg.OffsetForLeaderEpochRequestTopicPartition{Partition: l.index, CurrentLeaderEpoch: l.epoch, LeaderEpoch: epoch}
	req := kmsg.NewPtrOffsetForLeaderEpochRequest()
	req.Topics = []kmsg.OffsetForLeaderEpochRequestTopic{
		{Topic: l.topic.Name, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{asked}},
	}
	resp, err := l.node.Ask(ctx, req)
	if err != nil {
		return 0, err
	}
	p := resp.(*kmsg.OffsetForLeaderEpochResponse).Topics[0].Partitions[0]
	return p.EndOffset, kerr.ErrorForCode(p.ErrorCode)
}

func (l *leaderLog) fetch(
	ctx context.Context, offset int64, committed bool, wait time.Duration,
) (*kmsg.FetchResponseTopicPartition, error) {
	options := admin.FetchOptions{MaxBytes: fetchBytes, Wait: wait, ReadCommitted: committed}
	p, err := admin.CursorAt(l.target(), record.Offset(offset)).Fetch(ctx, ownBroker{l.node}, l.node.Config.ID, options)
	if err != nil {
		return nil, err
	}
	return p, kerr.ErrorForCode(p.ErrorCode)
}

// batchWithState is a batch with the state of its transaction, which is empty if it is part of none.
type batchWithState struct {
	record.Batch
	transaction string
}

// batchesAt returns the batches of one fetch, of which there is at least one.
func (l *leaderLog) batchesAt(ctx context.Context, from int64) ([]batchWithState, error) {
	p, err := l.fetch(ctx, from, from < l.stable, fetchWait)
	if err != nil {
		return nil, err
	}
	var batches []batchWithState
	for b, rest, err := record.Split(p.RecordBatches); err == nil; b, rest, err = record.Split(rest) {
		batches = append(batches, batchWithState{Batch: b})
	}
	if len(batches) == 0 {
		return nil, errStillLoading
	}
	states := stableStates(p.AbortedTransactions)
	if from >= l.stable {
		states, err = l.unstableStates(record.Offset(from), batches[len(batches)-1].NextOffset())
		if err != nil {
			return nil, err
		}
	}
	for i, b := range batches {
		batches[i].transaction = states.of(b.Batch)
	}
	return batches, nil
}

// recordHandler is given a record and the state of its transaction, and returns false to stop before that record.
type recordHandler func(v record.View, transaction string) bool

// readOnce fetches once, and passes the records that lie in [from, to) to a handler. It returns the offset to go on from,
// and whether the handler has declined a record.
func (l *leaderLog) readOnce(ctx context.Context, from, to int64, handle recordHandler) (next int64, enough bool, err error) {
	batches, err := l.batchesAt(ctx, from)
	if err != nil {
		return from, false, err
	}
	next = from
	for _, b := range batches {
		if !b.Control() {
			err = l.node.Replicas.Codecs().EachView(b.Batch, func(v record.View) bool {
				offset := int64(v.Offset)
				if offset >= from && offset < to {
					enough = !handle(v, b.transaction)
					next = offset
					if !enough {
						next++
					}
				}
				return !enough && offset < to-1
			})
		}
		if err != nil || enough {
			break
		}
		next = min(int64(b.NextOffset()), to)
		if next == to || ctx.Err() != nil {
			break
		}
	}
	return next, enough, err
}
