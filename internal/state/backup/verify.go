package backup

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/protocol/record"
)

// maxProducerID is beyond any id that a cluster gives out. A client may make up a higher one.
const maxProducerID = 1 << 62

// Verify reads a whole generation, and names the first object that is missing or damaged. Generation 0 means the
// newest.
func Verify(ctx context.Context, store objstore.Store, generation int, progress *Progress) (Summary, error) {
	c, m, err := open(ctx, store, generation)
	if err != nil {
		return Summary{}, err
	}
	if err := m.verify(ctx, store, progress, func(partitionRef, record.Batch) {}); err != nil {
		return Summary{}, c.suggestOtherGenerations(err)
	}
	return c.summary(m), nil
}

func open(ctx context.Context, store objstore.Store, generation int) (*catalog, *manifest, error) {
	c, err := openCatalog(ctx, store)
	if err != nil {
		return nil, nil, err
	}
	m, err := c.load(ctx, generation)
	return c, m, c.suggestOtherGenerations(err)
}

// suggestOtherGenerations adds to the error about a damaged generation that there are others, if there are.
func (c *catalog) suggestOtherGenerations(err error) error {
	if len(c.generations) < 2 || !errors.Is(err, errDamaged) && !errors.Is(err, errMissing) {
		return err
	}
	return fmt.Errorf("%w; --list shows the other generations, and --generation takes one", err)
}

// verify checks every chunk, and calls onBatch for each sound batch. It raises NextProducerID above the producer ids in
// the batches.
func (m *manifest) verify(ctx context.Context, store objstore.Store, progress *Progress, onBatch func(partitionRef, record.Batch)) error {
	var mu sync.Mutex
	verifyPartition := func(ctx context.Context, at partitionRef, buffer *[]byte) (err error) {
		checker := batchChecker{newest: at.partition().LeaderEpoch, epoch: record.NoEpoch}
		for _, c := range at.partition().Chunks {
			*buffer, err = c.read(ctx, store, at, *buffer)
			if err != nil {
				return err
			}
			if err := checker.checkChunk(c, *buffer, func(b record.Batch) { onBatch(at, b) }); err != nil {
				return damaged(c.name(at), err)
			}
			progress.count(c.Size)
		}
		mu.Lock()
		defer mu.Unlock()
		m.NextProducerID = max(m.NextProducerID, checker.nextProducerID)
		return nil
	}
	return progress.each(ctx, "verifying", partitionsOf(m.Topics...), verifyPartition)
}

// batchChecker checks that a log would accept one partition's batches.
type batchChecker struct {
	newest, epoch  record.Epoch
	nextProducerID int64
}

func (w *batchChecker) checkChunk(c chunk, data []byte, onBatch func(record.Batch)) error {
	next := c.Base
	for len(data) > 0 {
		b, rest, err := record.Split(data)
		if err == nil {
			err = b.Verify()
		}
		if err != nil {
			return err
		}
		if b.BaseOffset() < next || b.NextOffset() <= b.BaseOffset() || b.LeaderEpoch() < w.epoch || b.LeaderEpoch() > w.newest {
			return fmt.Errorf("the batch at offset %d, of leader epoch %d, is out of order", b.BaseOffset(), b.LeaderEpoch())
		}
		if id := b.ProducerID(); id < maxProducerID {
			w.nextProducerID = max(w.nextProducerID, id+1)
		}
		onBatch(b)
		next, w.epoch, data = b.NextOffset(), b.LeaderEpoch(), rest
	}
	if next != c.Next {
		return errors.New("it does not end where the manifest says")
	}
	return nil
}
