package backup

import (
	"context"
	"hash/crc32"
	"math"
	"slices"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/coordinator/share"
	"github.com/kserve-broker/kserve/protocol/record"
)

// partitionCopy is what a run has read of one partition. Each round extends it to that round's cut.
type partitionCopy struct {
	*job
	// earlier is the partition in the parent generation. It is empty if that has none.
	earlier partition
	// resumable says that the earlier chunks may be kept unread, if the log has only grown since.
	resumable bool
	// needsAnotherRound says that what was read may not be the log as of the last cut. Either compaction may have
	// removed a record in favour of one past the cut, or the log was replaced.
	needsAnotherRound bool
	// deleteRetention is the least delete.retention.ms that the topic has had during the run.
	deleteRetention time.Duration

	// The remaining fields are reset whenever the partition is read from its start again.
	cursor *cursor
	start  record.Offset
	// fingerprint covers the header of every batch that was read.
	fingerprint uint32
	// replacedFrom is the first offset whose batch was written after the parent generation.
	replacedFrom record.Offset
	writer       chunkWriter
	extractor    extractor // in place of the writer, for a topic that holds the groups' progress
}

// An extractor replays a partition of a coordinator's topic, so that a manifest can hold what its records amount to.
type extractor interface {
	Replay(*record.Codecs, record.Batch) error
	storeIn(*partition)
}

func newExtractor(topic string) extractor {
	if topic == metadata.ShareStateTopic {
		return shareReader{share.NewStateReader()}
	}
	return commitReader{group.NewOffsetsReader()}
}

// commitReader is the extractor for __consumer_offsets.
type commitReader struct{ *group.OffsetsReader }

func (r commitReader) storeIn(p *partition) {
	for _, e := range r.Committed() {
		p.Commits = append(p.Commits, commit{
			[]byte(e.Group), topicID(e.TopicID), e.Index, record.Offset(e.Offset), record.Epoch(e.LeaderEpoch), []byte(e.Metadata),
		})
	}
}

func (j *job) newPartitionCopy(at partitionRef) *partitionCopy {
	c := &partitionCopy{job: j, deleteRetention: math.MaxInt64}
	if t := j.parentTopics[at.topic.ID]; t != nil && int(at.index) < len(t.Partitions) {
		c.earlier = t.Partitions[at.index]
		// Compaction removes records, and in time the tombstones and markers that would tell of it.
		c.resumable = !t.Compacted && !at.topic.Compacted
	}
	if j.shareChunks {
		c.writer.chunks = c.earlier.Chunks
	}
	return c
}

// extend reads on to the end of a range, and updates the partition in the manifest.
func (c *partitionCopy) extend(ctx context.Context, at partitionRef, first offsetRange, buffer *[]byte) error {
	c.needsAnotherRound = false
	previous := first
	return c.source.readWithRestarts(ctx, at, first, func(within offsetRange, again bool) error {
		if again && within.start <= previous.start { // The start has not moved, so the log was replaced.
			c.needsAnotherRound = true
		}
		previous = within
		if err := c.seek(ctx, at, within, again); err != nil {
			return err
		}
		c.writer.buffer, c.cursor.compacted = (*buffer)[:0], false
		defer func() { *buffer, c.writer.buffer = c.writer.buffer, nil }()
		if err := c.cursor.scan(ctx, within.end, func(b record.Batch) error { return c.add(ctx, b) }); err != nil {
			return err
		}
		if err := c.writer.flush(ctx); err != nil {
			return err
		}
		c.needsAnotherRound = c.needsAnotherRound || c.cursor.compacted
		c.updateManifest(at.partition(), within, c.source.lostStart(at))
		return nil
	})
}

// seek leaves the cursor where it is if the log still continues from there. Otherwise it starts the copy over.
func (c *partitionCopy) seek(ctx context.Context, at partitionRef, within offsetRange, moved bool) error {
	if c.cursor != nil && !moved && c.start <= within.start && within.start <= c.cursor.Next && c.cursor.Next <= within.end {
		unchanged, err := c.missedNoTombstone(ctx, at)
		if err != nil || unchanged {
			return err
		}
	}
	c.cursor, c.start, c.fingerprint, c.replacedFrom = c.source.cursor(at, within.start), within.start, 0, math.MaxInt64
	if at.topic.holdsOffsets() {
		c.extractor = newExtractor(at.topic.Name)
		return nil
	}
	c.writer.restart(c.job, at, within.start)
	resumable := c.resumable && c.earlier.Start <= within.start
	c.resumable = false
	if resumable {
		return c.resume(ctx, at, within)
	}
	return nil
}

// missedNoTombstone reports whether the batches that were read are consistent. A tombstone or a marker is kept for
// delete.retention.ms after the records that it ends are gone, so only a slow reader can see those records and miss it.
// A slow reader therefore reads again, and is consistent if everything that it saw is still there.
func (c *partitionCopy) missedNoTombstone(ctx context.Context, at partitionRef) (bool, error) {
	if c.cursor.lastGap.IsZero() || c.cursor.lastGap.Sub(c.cursor.began) < c.deleteRetention/2 {
		return true, nil
	}
	again, fingerprint := c.source.cursor(at, c.start), uint32(0)
	err := again.scan(ctx, c.cursor.Next, func(b record.Batch) error {
		c.progress.count(len(b))
		fingerprint = withHeader(fingerprint, b)
		return nil
	})
	c.cursor.began, c.cursor.lastGap = again.began, time.Time{}
	return fingerprint == c.fingerprint, err
}

func withHeader(fingerprint uint32, b record.Batch) uint32 {
	return crc32.Update(fingerprint, crc32.IEEETable, b[:record.HeaderSize])
}

// resume moves the cursor past the parent's chunks, if all of them are stored and the log still has their last batch.
// Two logs that have the same batch, with the same offset and leader epoch, agree on everything before it.
func (c *partitionCopy) resume(ctx context.Context, at partitionRef, within offsetRange) error {
	chunks := c.writer.previous
	unusable := func(k chunk) bool { return !c.isStored(k.name(at)) || k.Next > within.end }
	if len(chunks) == 0 || slices.ContainsFunc(chunks, unusable) {
		return nil
	}
	last := chunks[len(chunks)-1]
	resumed := c.source.cursor(at, last.Next-1)
	batches, err := resumed.nextBatches(ctx, 1)
	if err != nil || batchChecksum(batches[0]) != last.Tail {
		return err
	}
	resumed.Pass(batches[0])
	resumed.began = time.Time{} // The chunks were read long ago.
	c.cursor, c.writer.chunks, c.writer.previous = resumed, chunks, nil
	return nil
}

func (c *partitionCopy) add(ctx context.Context, b record.Batch) error {
	c.progress.count(len(b))
	c.fingerprint = withHeader(c.fingerprint, b)
	if b.LeaderEpoch() > c.earlier.LeaderEpoch {
		c.replacedFrom = min(c.replacedFrom, b.BaseOffset())
	}
	if c.extractor != nil {
		return c.extractor.Replay(c.codecs, b)
	}
	return c.writer.add(ctx, b)
}

func (c *partitionCopy) updateManifest(p *partition, within, lostStart offsetRange) {
	p.LeaderEpoch = max(p.LeaderEpoch, c.cursor.Epoch)
	p.Lost = c.catalog.gapsStillHeld(c.earlier.Lost)
	p.LostBelow = lostStart.end
	// A tier may still have what the disk has lost.
	if from, next := lostAtStart(&c.earlier, lostStart); from < min(next, within.start) {
		p.Lost = append(p.Lost, Gap{from, min(next, within.start), c.parent.generation, c.run.number()})
	}
	if from, next := lostAtEnd(&c.earlier, min(c.replacedFrom, within.end)); from < next {
		p.Lost = append(p.Lost, Gap{from, next, c.parent.generation, c.run.number()})
	}
	if c.extractor == nil {
		p.Start, p.Chunks = within.start, chunksAfter(c.writer.chunks, within.start)
		return
	}
	p.ReadTo = within.end
	c.extractor.storeIn(p)
}
