package remote

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Upload stores an extent, having checked its batches, and describes the result. The extent gives the key its offsets.
func Upload(ctx context.Context, store objstore.Store, p Partition, x *log.Extent, key Key) (*Segment, error) {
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

// Aborted lists the transactions that are open at a segment's end, and were aborted later. Only its index has them.
func Aborted(ctx context.Context, store objstore.Store, p Partition, seg *Segment) ([]log.Aborted, error) {
	ix, err := downloadIndex(ctx, store, p, seg.Key)
	if err != nil {
		return nil, err
	}
	if !ix.describes(seg) {
		return nil, fmt.Errorf("%s: %w", p.object(seg.Key, indexSuffix), errDamaged)
	}
	return ix.aborts.Within(seg.End, seg.End), nil
}

// EndsWith reports whether an upload, which need not be in any tier, ends with a batch.
func EndsWith(ctx context.Context, store objstore.Store, p Partition, k Key, batch record.Batch) (bool, error) {
	ix, err := downloadIndex(ctx, store, p, k)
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
func Probe(ctx context.Context, store objstore.Store, p Partition, seg *Segment) error {
	body, err := store.Get(ctx, p.object(seg.Key, logSuffix), seg.Size-1, 1)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.ReadFull(body, make([]byte, 1))
	return err
}

func downloadIndex(ctx context.Context, store objstore.Store, p Partition, k Key) (*index, error) {
	name := p.object(k, indexSuffix)
	data, err := download(ctx, store, name)
	var ix *index
	if err == nil {
		ix, err = parseIndex(data)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return ix, nil
}

func download(ctx context.Context, store objstore.Store, name string) ([]byte, error) {
	body, err := store.Get(ctx, name, 0, objstore.ToEnd)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(io.LimitReader(body, maxSideBytes))
}
