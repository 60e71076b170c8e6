package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/internal/node/datadir"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// commitsPerBatch keeps a batch of the longest group ids and metadata near 1 MiB.
const commitsPerBatch = 16

// logWriter writes the replicas of a verified backup where an image has placed them.
type logWriter struct {
	manifest *manifest
	image    *metadata.Image
	store    objstore.Store
	progress *Progress

	topics      map[topicID]*topic
	shareGroups map[string][]metadata.PartitionID
	codecs      *record.Codecs
	logs        map[ids.Node]*log.Manager
	aborted     atomic.Int64
}

// writeAll writes every partition, and returns once all of them are durable.
func (w *logWriter) writeAll(ctx context.Context, disk vfs.FS, dirs map[ids.Node]*datadir.Dir) (err error) {
	w.topics, w.codecs, w.logs = w.manifest.topicsByID(), record.NewCodecs(), map[ids.Node]*log.Manager{}
	w.shareGroups = w.manifest.shareGroups()
	defer func() {
		for _, logs := range w.logs {
			err = cmp.Or(err, logs.Close())
		}
	}()
	for id, dir := range dirs {
		logs, err := log.OpenManager(log.ManagerOptions{FS: disk, Dir: dir.Path(), Codecs: w.codecs})
		if err != nil {
			return err
		}
		w.logs[id] = logs
	}
	return w.progress.each(ctx, "writing", partitionsOf(w.manifest.Topics...), w.writePartition)
}

// replicas are the logs of one partition, which all get the same bytes.
type replicas struct {
	logs  []*log.Log
	epoch record.Epoch // higher than every leader epoch in the backup
}

func (w *logWriter) writePartition(ctx context.Context, at partitionRef, buffer *[]byte) (err error) {
	p, t := at.partition(), w.image.Topic(metadata.UUID(at.topic.ID))
	state, settings := t.Partition(at.index), new(config.Node).Topic(w.image.Dynamic(ids.NoNode), t.Overrides)
	r := replicas{epoch: state.LeaderEpoch}
	for _, id := range state.Replicas {
		l, err := w.logs[id].Open(log.ID{Topic: t.Name, TopicID: t.ID, Partition: at.index}, settings)
		if err == nil {
			err = l.Reset(p.Start)
		}
		if err != nil {
			return err
		}
		r.logs = append(r.logs, l)
	}
	for _, c := range p.Chunks {
		*buffer, err = c.read(ctx, w.store, at, *buffer)
		if err != nil {
			return err
		}
		batches := record.Batch(*buffer)
		for batches.NextOffset() <= p.Start {
			batches = batches[batches.Size():]
		}
		if err := errors.Join(r.add(batches), context.Cause(ctx)); err != nil {
			return err
		}
		w.progress.count(c.Size)
	}
	if err := w.writeCommits(r, p.Commits); err != nil {
		return err
	}
	if err := w.writeShares(r, p.Shares); err != nil {
		return err
	}
	if err := w.writeShareGroups(r, at); err != nil {
		return err
	}
	if err := w.abortOpenTransactions(r); err != nil {
		return err
	}
	for _, l := range r.logs {
		l.SetHighWatermark(l.Bounds().End)
		if err := l.Close(); err != nil {
			return err
		}
	}
	return nil
}

func (r replicas) add(batches []byte) error {
	for _, l := range r.logs {
		if err := l.AppendAsFollower(batches, r.epoch); err != nil {
			return err
		}
	}
	return nil
}

// addNew appends a batch that the old cluster never had.
func (r replicas) addNew(b record.Batch) error {
	b.SetBaseOffset(r.logs[0].Bounds().End)
	b.SetLeaderEpoch(r.epoch)
	return r.add(b)
}

// abortOpenTransactions writes the abort markers that the old coordinator would have written after a timeout. The new
// coordinator knows nothing of these transactions.
func (w *logWriter) abortOpenTransactions(r replicas) error {
	for _, p := range r.logs[0].Producers() {
		if !p.Open {
			continue
		}
		marker := record.Marker{ProducerID: p.ID, ProducerEpoch: p.Epoch, CoordinatorEpoch: max(p.CoordinatorEpoch, 0)}
		if err := r.addNew(record.BuildMarker(marker, time.Now().UnixMilli())); err != nil {
			return err
		}
		w.aborted.Add(1)
	}
	return nil
}

// writeCommits writes committed offsets with the present time. With their old times, those of an old backup would
// expire at once.
func (w *logWriter) writeCommits(r replicas, commits []commit) error {
	now := time.Now()
	for some := range slices.Chunk(commits, commitsPerBatch) {
		records := make([]coordinator.Record, len(some))
		for i, c := range some {
			t := w.topics[c.Topic]
			records[i] = group.OffsetRecord(string(c.Group), group.Partition{Topic: t.Name, Index: c.Partition},
				metadata.UUID(t.ID), c.positionIn(&t.Partitions[c.Partition]), now)
		}
		if err := w.writeRecords(r, some[0].Group, records...); err != nil {
			return err
		}
	}
	return nil
}

// writeRecords writes a coordinator's records as one batch. The group is that of the first.
func (w *logWriter) writeRecords(r replicas, groupID []byte, records ...coordinator.Record) error {
	list, now := make([]record.Record, len(records)), time.Now().UnixMilli()
	for i, made := range records {
		list[i] = record.Record{Offset: record.Offset(i), Timestamp: now, Key: made.Key, Value: made.Value}
	}
	b, err := w.codecs.Build(record.Plain(record.None), list)
	if err != nil {
		return fmt.Errorf("encoding the offsets of group %.100q: %w", groupID, err)
	}
	return r.addNew(b)
}

// positionIn returns the commit as a position in the restored partition. An offset past the end is moved back, or the
// group would skip new records. A leader epoch that the partition has not reached is dropped, or a consumer would wait
// for it.
func (c commit) positionIn(p *partition) group.Position {
	if c.Offset > p.end() || c.LeaderEpoch > p.LeaderEpoch {
		c.Offset, c.LeaderEpoch = min(c.Offset, p.end()), record.NoEpoch
	}
	return group.Position{Offset: int64(c.Offset), LeaderEpoch: int32(c.LeaderEpoch), Metadata: string(c.Metadata)}
}
