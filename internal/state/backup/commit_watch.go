package backup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/protocol/record"
)

// commitWatch follows the commits of transactions in __transaction_state. It reads the log, because ListTransactions
// silently leaves out the transactions that ACLs hide and those whose coordinator is down.
type commitWatch struct {
	*job
	partitions []partitionRef
	shards     []watchedShard // by partition
}

type watchedShard struct {
	cursor *cursor
	// committing has the offset of the PrepareCommit record for each transactional id whose markers are being written.
	committing map[string]record.Offset
}

// watch starts to watch a topic, or goes on if it is being watched already. The topic is nil if the cluster has none.
func (w *commitWatch) watch(t *topic) {
	switch {
	case t == nil:
		w.partitions, w.shards = nil, nil
	case len(w.partitions) == 0 || w.partitions[0].topic.ID != t.ID:
		w.partitions, w.shards = partitionsOf(t), make([]watchedShard, len(t.Partitions))
	default:
		w.partitions = partitionsOf(t) // The leader epochs may have risen.
	}
}

// catchUp reads up to the high watermarks. It reports whether a commit may have been prepared or completed in what it
// read.
func (w *commitWatch) catchUp(ctx context.Context) (committed bool, err error) {
	ranges, err := w.source.offsetRanges(ctx, w.partitions)
	if err != nil {
		return false, err
	}
	var seen atomic.Bool
	err = w.progress.each(ctx, "waiting for commits", w.partitions, func(ctx context.Context, at partitionRef, _ *[]byte) error {
		s := &w.shards[at.index]
		return w.source.readWithRestarts(ctx, at, ranges[at], func(within offsetRange, again bool) error {
			if again || s.cursor == nil || s.cursor.Next > within.end {
				*s = watchedShard{w.source.cursor(at, within.start), map[string]record.Offset{}}
			}
			s.cursor.compacted = false
			err := s.cursor.scan(ctx, within.end, func(b record.Batch) error {
				w.progress.count(len(b))
				return s.replay(w.codecs, b, &seen)
			})
			if again || s.cursor.compacted {
				seen.Store(true)
			}
			return err
		})
	})
	return seen.Load(), err
}

func (s *watchedShard) replay(codecs *record.Codecs, b record.Batch, committed *atomic.Bool) (err error) {
	unreadable := codecs.Each(b, func(r record.Record) bool {
		key, value := kmsg.TxnMetadataKey{}, kmsg.NewTxnMetadataValue()
		err = key.ReadFrom(r.Key)
		if err == nil && r.Value != nil {
			err = value.ReadFrom(r.Value)
		}
		delete(s.committing, key.TransactionalID)
		if value.State == kmsg.TransactionStatePrepareCommit {
			s.committing[key.TransactionalID] = r.Offset
		}
		if value.State == kmsg.TransactionStatePrepareCommit || value.State == kmsg.TransactionStateCompleteCommit {
			committed.Store(true)
		}
		return err == nil
	})
	return errors.Join(unreadable, err)
}

// inProgress returns the commits whose markers may be incomplete, each with the offset of its PrepareCommit record.
func (w *commitWatch) inProgress() map[string]record.Offset {
	all := map[string]record.Offset{}
	for _, s := range w.shards {
		maps.Copy(all, s.committing)
	}
	return all
}

// awaitMarkers waits for the commits that are known to be in progress, but not for any that begin later.
func (w *commitWatch) awaitMarkers(ctx context.Context) error {
	awaited, began := w.inProgress(), time.Now()
	for pause := backoff.New(time.Millisecond, 250*time.Millisecond); len(awaited) > 0; {
		if time.Since(began) > w.source.Timeout {
			return fmt.Errorf("the commit of transaction %.100q has not reached all its partitions within %v: "+
				"check kserve health, or raise --timeout",
				slices.Min(slices.Collect(maps.Keys(awaited))), w.source.Timeout)
		}
		if !pause.Sleep(ctx) {
			return context.Cause(ctx)
		}
		if _, err := w.catchUp(ctx); err != nil {
			return err
		}
		now := w.inProgress()
		maps.DeleteFunc(awaited, func(id string, decision record.Offset) bool {
			latest, still := now[id]
			return !still || latest != decision
		})
	}
	return nil
}
