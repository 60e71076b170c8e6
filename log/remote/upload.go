package remote

import (
	"bytes"
	"context"

	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/log"
)

// Upload checks an extent's batches, stores the extent, and describes the result. It takes the key's offsets from the extent.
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
