package backup

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/kserve-broker/kserve/protocol/record"
)

// maxSmallChunks is the number of small chunks at a partition's end that are copied again as one. Otherwise every
// backup would make the manifest longer for good.
const maxSmallChunks = 32

// chunkWriter gathers one partition's batches into chunks, and stores those that are new.
type chunkWriter struct {
	*job
	at partitionRef
	// previous has the chunks of an earlier copy. A new chunk ends where one of them did, so that it may come out the
	// same and be reused.
	previous []chunk
	// shared has the run of each chunk that this generation may list: the parent's, and its own.
	shared map[digest]run
	chunks []chunk

	buffer  []byte
	last    int // where the buffer's last batch begins
	records int64
}

// restart starts over at an offset. The chunks that the writer had become the previous ones.
func (w *chunkWriter) restart(j *job, at partitionRef, start record.Offset) {
	shared := w.shared
	if shared == nil {
		shared = map[digest]run{}
	}
	for _, c := range w.chunks {
		shared[c.SHA256] = c.Run
	}
	*w = chunkWriter{job: j, at: at, previous: withoutSmallTail(chunksAfter(w.chunks, start)), shared: shared}
}

// chunksAfter returns a copy of the chunks that end after start.
func chunksAfter(chunks []chunk, start record.Offset) []chunk {
	return slices.DeleteFunc(slices.Clone(chunks), func(c chunk) bool { return c.Next <= start })
}

func withoutSmallTail(chunks []chunk) []chunk {
	first, size := len(chunks), 0
	for first > 0 && size+chunks[first-1].Size <= chunkBytes {
		first, size = first-1, size+chunks[first-1].Size
	}
	if len(chunks)-first >= maxSmallChunks {
		return chunks[:first]
	}
	return chunks
}

func (w *chunkWriter) add(ctx context.Context, b record.Batch) error {
	full := len(w.buffer)+len(b) > chunkBytes
	for ; len(w.previous) > 0 && w.previous[0].Next <= b.BaseOffset(); w.previous = w.previous[1:] {
		// A chunk that compaction has made small is merged with the next.
		full = full || len(w.buffer) == w.previous[0].Size || len(w.buffer) >= chunkBytes/8
	}
	if full {
		if err := w.flush(ctx); err != nil {
			return err
		}
	}
	w.last, w.buffer = len(w.buffer), append(w.buffer, b...)
	w.records += recordsIn(b)
	return nil
}

func (w *chunkWriter) flush(ctx context.Context) error {
	if len(w.buffer) == 0 {
		return nil
	}
	last := record.Batch(w.buffer[w.last:])
	c := chunk{
		Base: record.Batch(w.buffer).BaseOffset(), Next: last.NextOffset(), Size: len(w.buffer),
		SHA256: digestOf(w.buffer), Tail: batchChecksum(last), Records: new(w.records),
	}
	var known bool
	c.Run, known = w.shared[c.SHA256]
	if !known {
		c.Run = w.runFor(c.contentName(w.at))
	}
	// A shared chunk that is missing gets its old name again, which repairs the earlier generations too.
	if name := c.name(w.at); !w.isStored(name) {
		if err := w.store.Put(ctx, name, bytes.NewReader(w.buffer), int64(c.Size)); err != nil {
			return fmt.Errorf("cannot store a chunk of %s: %w", w.at, err)
		}
		w.noteStored(name, c.Size)
	}
	w.chunks, w.buffer, w.records = append(w.chunks, c), w.buffer[:0], 0
	return nil
}
