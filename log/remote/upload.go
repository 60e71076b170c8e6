package remote

import (
	"bytes"
	"context"
	"io"

	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Upload stores an extent, having checked its batches, and describes the result. The extent gives the key its offsets.
func Upload(ctx context.Context, store Store, p Partition, x *log.Extent, key Key) (*Segment, error) {
	key.Base, key.End = x.Base, x.Next()
	seg := &Segment{Key: key, Size: int64(x.Len()), MaxTime: noTime, Newest: x.Newest, Epochs: x.Epochs}
	put := func(suffix string, data []byte) error {
		return store.Put(ctx, p.object(seg.Key, suffix), bytes.NewReader(data), int64(len(data)))
	}
	// The small object goes first, so that while the store is down an attempt does not read the segment.
	if err := put(producersSuffix, x.Producers); err != nil {
		return nil, err
	}
	ix := index{aborts: x.Aborts}
	if err := x.Batches(ix.add); err != nil {
		return nil, err
	}
	for _, b := range ix.blocks {
		seg.MaxTime = max(seg.MaxTime, b.maxTime)
	}
	if err := store.Put(ctx, p.object(seg.Key, logSuffix), x, seg.Size); err != nil {
		return nil, err
	}
	return seg, put(indexSuffix, ix.encode())
}

// Producers downloads the producer state at a segment's end, for [log.Log.Restore], which checks it.
func Producers(ctx context.Context, store Store, p Partition, seg *Segment) ([]byte, error) {
	return download(ctx, store, p.object(seg.Key, producersSuffix))
}

// Aborted lists the aborted transactions that overlap a segment, wherever their markers lie.
func Aborted(ctx context.Context, store Store, p Partition, seg *Segment) ([]log.Aborted, error) {
	data, err := download(ctx, store, p.object(seg.Key, indexSuffix))
	if err != nil {
		return nil, err
	}
	ix, err := decodeIndex(data, seg)
	if err != nil {
		return nil, err
	}
	return ix.aborts.Within(seg.Base, seg.End), nil
}

// EndsWith reports whether an upload, which need not be in any tier, ends with a batch.
func EndsWith(ctx context.Context, store Store, p Partition, k Key, batch record.Batch) (bool, error) {
	data, err := download(ctx, store, p.object(k, indexSuffix))
	if err != nil {
		return false, err
	}
	ix, err := parseIndex(data)
	if err != nil {
		return false, err
	}
	from := ix.pos(len(ix.blocks)) - int64(len(batch))
	if from < 0 {
		return false, nil
	}
	body, err := store.Get(ctx, p.object(k, logSuffix), from, int64(len(batch)))
	if err != nil {
		return false, err
	}
	defer body.Close()
	tail, err := io.ReadAll(body)
	return bytes.Equal(tail, batch), err
}

// Probe returns nil if the store has a segment's last byte.
func Probe(ctx context.Context, store Store, p Partition, seg *Segment) error {
	body, err := store.Get(ctx, p.object(seg.Key, logSuffix), seg.Size-1, 1)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.ReadFull(body, make([]byte, 1))
	return err
}

func download(ctx context.Context, store Store, name string) ([]byte, error) {
	body, err := store.Get(ctx, name, 0, ToEnd)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(io.LimitReader(body, maxSideBytes))
}
