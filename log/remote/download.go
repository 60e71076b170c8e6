package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// maxDownloadBytes bounds what is read into memory at once, such as an index or a producer state.
const maxDownloadBytes = 1 << 30

var errOtherSegment = errors.New("it describes another segment")

// IsLost reports whether an error says that an object is missing or damaged, rather than that the store did not answer.
func IsLost(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, errDamaged) || errors.Is(err, errOtherSegment)
}

// Aborted lists the transactions that are open at a segment's end, and were aborted later. Only the segment's index has them.
func Aborted(ctx context.Context, store objstore.Store, p Partition, seg *Segment) ([]log.AbortedTxn, error) {
	ix, err := downloadIndexOf(ctx, store, p, seg)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.object(seg.Key, indexSuffix), err)
	}
	return ix.aborts.Within(seg.End, seg.End), nil
}

// EndsWith reports whether an upload ends with the given batch. The upload need not be in any tier.
func EndsWith(ctx context.Context, store objstore.Store, p Partition, k Key, batch record.Batch) (bool, error) {
	ix, err := downloadIndex(ctx, store, p, k)
	if err != nil {
		return false, fmt.Errorf("%s: %w", p.object(k, indexSuffix), err)
	}
	from := ix.pos(len(ix.blocks)) - int64(len(batch))
	if from < 0 {
		return false, nil
	}
	tail, err := download(ctx, store, p.object(k, logSuffix), from, int64(len(batch)))
	return bytes.Equal(tail, batch), err
}

// Probe returns nil if the store has a segment's last byte.
func Probe(ctx context.Context, store objstore.Store, p Partition, seg *Segment) error {
	last, err := download(ctx, store, p.object(seg.Key, logSuffix), seg.Size-1, 1)
	if err == nil && len(last) == 0 {
		return io.EOF
	}
	return err
}

// downloadIndexOf also checks that the index has the segment's size and end offset.
func downloadIndexOf(ctx context.Context, store objstore.Store, p Partition, seg *Segment) (*index, error) {
	ix, err := downloadIndex(ctx, store, p, seg.Key)
	if err == nil && !ix.describes(seg) {
		return nil, errOtherSegment
	}
	return ix, err
}

func downloadIndex(ctx context.Context, store objstore.Store, p Partition, k Key) (*index, error) {
	data, err := download(ctx, store, p.object(k, indexSuffix), 0, objstore.ToEnd)
	if err != nil {
		return nil, err
	}
	return parseIndex(data)
}

func download(ctx context.Context, store objstore.Store, name string, offset, length int64) ([]byte, error) {
	body, err := store.Get(ctx, name, offset, length)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(io.LimitReader(body, maxDownloadBytes))
}
