package remote

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Segments are the segments of a partition's tier, in offset order.
type Segments interface {
	At(i int) *Segment
	// Find returns the index of the first segment that ends above an offset.
	Find(o record.Offset) int
}

// Producers returns the producer state below an offset, which must lie between two batches and past the tier's start. It
// takes the last undamaged state that is stored at or below the offset, and replays the batches from there to the offset.
func Producers(ctx context.Context, store objstore.Store, p Partition, segments Segments, below record.Offset) ([]byte, error) {
	last := segments.Find(below - 1)
	next, replay := last+1, new(log.ProducerReplay)
	for ; next > 0; next-- {
		seg := segments.At(next - 1)
		if seg.End > below {
			continue
		}
		stored, err := storedProducers(ctx, store, p, seg)
		if err == nil {
			replay = stored
			break
		}
		if IsLost(err) {
			err = Probe(ctx, store, p, seg) // An older state helps only if this segment's batches can be replayed.
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", p.object(seg.Key, logSuffix), err)
		}
	}
	for ; next <= last; next++ {
		seg := segments.At(next)
		err := readBatches(ctx, store, p.object(seg.Key, logSuffix), 0, seg.Size, func(b record.Batch) {
			if b.NextOffset() <= below {
				replay.Note(b)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return replay.Producers(), nil
}

func storedProducers(ctx context.Context, store objstore.Store, p Partition, seg *Segment) (*log.ProducerReplay, error) {
	data, err := download(ctx, store, p.object(seg.Key, producersSuffix), 0, objstore.ToEnd)
	if err != nil {
		return nil, err
	}
	replay, err := log.ResumeReplay(data, seg.End)
	if err != nil {
		return nil, errDamaged
	}
	return replay, nil
}

// readBatches checks the batches between two positions of an object, and passes each to f, which must not keep it.
func readBatches(ctx context.Context, store objstore.Store, name string, pos, end int64, f func(record.Batch)) error {
	body, err := store.Get(ctx, name, pos, end-pos)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	defer body.Close()
	in := bufio.NewReader(body)
	for b := record.Batch(nil); pos < end; pos += int64(len(b)) {
		b, err = readBatch(in, b, end-pos)
		if err != nil {
			return fmt.Errorf("%s, at byte %d: %w", name, pos, err)
		}
		f(b)
	}
	return nil
}

// readBatch reads a batch of at most limit bytes, into the buffer if that has room.
func readBatch(in *bufio.Reader, buffer record.Batch, limit int64) (record.Batch, error) {
	header, err := in.Peek(record.HeaderSize)
	if err != nil {
		return nil, err
	}
	size := record.Batch(header).Size()
	if size < record.HeaderSize || int64(size) > limit {
		return nil, errDamaged
	}
	b := slices.Grow(buffer[:0], size)[:size]
	if _, err := io.ReadFull(in, b); err != nil {
		return nil, err
	}
	if b.Verify() != nil {
		return nil, errDamaged
	}
	return b, nil
}
