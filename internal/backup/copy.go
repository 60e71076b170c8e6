package backup

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/kserve-broker/kserve/protocol/record"
)

// maxSmallChunks in a row are copied again as one, or each repeat would lengthen the manifest for good.
const maxSmallChunks = 32

// copyPartition fills in a partition with its records. What the last backup has of them is kept
// unread if the log has only grown since. Otherwise all is read, and only changed chunks are stored.
func (j *job) copyPartition(ctx context.Context, at place, within span, buffer *[]byte) error {
	w := &chunkWriter{job: j, at: at, buffer: (*buffer)[:0]}
	defer func() { *buffer = w.buffer }()
	c := j.source.cursor(at, within.start)
	if old := j.previous[at.topic.ID]; old != nil && int(at.index) < len(old.Partitions) {
		w.former = stillWanted(old.Partitions[at.index].Chunks, within.start)
		// Compaction removes records, and in time the tombstones and markers that would tell of it.
		if !old.Compacted && !at.topic.Compacted && old.Partitions[at.index].Start <= within.start {
			switch resumed, err := j.resume(ctx, at, w.former, within); {
			case err != nil:
				return err
			case resumed != nil:
				c, w.chunks, w.former = resumed, w.former, nil
			}
		}
	}
	err := c.scan(ctx, within.end, at.topic.Compacted, func(b record.Batch) error { return w.add(ctx, b) })
	if err == nil {
		err = w.flush(ctx)
	}
	p := at.partition()
	p.Start, p.Chunks, p.LeaderEpoch = within.start, w.chunks, max(p.LeaderEpoch, c.epoch)
	return err
}

// stillWanted returns a copy of the chunks that reach past start, without a last run of small ones.
func stillWanted(chunks []chunk, start record.Offset) []chunk {
	chunks = slices.DeleteFunc(slices.Clone(chunks), func(c chunk) bool { return c.Next <= start })
	first, size := len(chunks), 0
	for first > 0 && size+chunks[first-1].Size <= chunkBytes {
		first, size = first-1, size+chunks[first-1].Size
	}
	if len(chunks)-first >= maxSmallChunks {
		return chunks[:first]
	}
	return chunks
}

// resume returns a cursor behind the chunks, or nil unless all are stored and the log still has their
// last batch. Logs that agree on a batch, with its offset and epoch, agree on all before it.
func (j *job) resume(ctx context.Context, at place, chunks []chunk, within span) (*cursor, error) {
	if len(chunks) == 0 || slices.ContainsFunc(chunks, func(c chunk) bool { return !j.stored[c.name(at)] || c.Next > within.end }) {
		return nil, nil
	}
	last := chunks[len(chunks)-1]
	c := j.source.cursor(at, last.Next-1)
	batches, _, err := c.fetch(ctx, 1)
	if err != nil || tailOf(batches[0]) != last.Tail {
		return nil, err
	}
	c.pass(batches[0])
	return c, nil
}

// chunkWriter gathers one partition's batches into chunks, and stores those that are new.
type chunkWriter struct {
	*job
	at place
	// former are chunks of the last backup that may come out the same, if they end where they did.
	former []chunk
	chunks []chunk

	buffer []byte
	last   int // where the buffer's last batch begins
}

func (w *chunkWriter) add(ctx context.Context, b record.Batch) error {
	full := len(w.buffer)+len(b) > chunkBytes
	for ; len(w.former) > 0 && w.former[0].Next <= b.BaseOffset(); w.former = w.former[1:] {
		// One that compaction has left small joins the next.
		full = full || len(w.buffer) == w.former[0].Size || len(w.buffer) >= chunkBytes/8
	}
	if full {
		if err := w.flush(ctx); err != nil {
			return err
		}
	}
	w.last, w.buffer = len(w.buffer), append(w.buffer, b...)
	w.progress.count(len(b))
	return nil
}

func (w *chunkWriter) flush(ctx context.Context) error {
	if len(w.buffer) == 0 {
		return nil
	}
	last := record.Batch(w.buffer[w.last:])
	c := chunk{record.Batch(w.buffer).BaseOffset(), last.NextOffset(), len(w.buffer), digestOf(w.buffer), tailOf(last)}
	if name := c.name(w.at); !w.stored[name] {
		if err := w.store.Put(ctx, name, bytes.NewReader(w.buffer), int64(c.Size)); err != nil {
			return fmt.Errorf("cannot store a chunk of %s: %w", w.at, err)
		}
		w.copied.Add(int64(c.Size))
	}
	w.chunks, w.buffer = append(w.chunks, c), w.buffer[:0]
	return nil
}
