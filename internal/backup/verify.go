package backup

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/kserve-broker/kserve/log/remote"
	"github.com/kserve-broker/kserve/protocol/record"
)

// maxProducerID is beyond any id that a cluster gives out. A client may make up a higher one.
const maxProducerID = 1 << 62

// Verify reads a whole backup, and names the first object that is missing or damaged.
func Verify(ctx context.Context, store remote.Store, progress *Progress) (Summary, error) {
	m, err := verified(ctx, store, progress)
	if err != nil {
		return Summary{}, err
	}
	return m.summary(), nil
}

// verified returns the manifest of a sound backup, with NextProducerID above those in its batches.
func verified(ctx context.Context, store remote.Store, progress *Progress) (*manifest, error) {
	m, _, err := loadManifest(ctx, store)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	return m, progress.each(ctx, "verifying", placesOf(m.Topics...), func(ctx context.Context, at place, buffer *[]byte) (err error) {
		walk := batchWalk{newest: at.partition().LeaderEpoch, epoch: record.NoEpoch}
		for _, c := range at.partition().Chunks {
			if *buffer, err = c.read(ctx, store, at, *buffer); err != nil {
				return err
			}
			if err := walk.through(c, *buffer); err != nil {
				return damaged(c.name(at), err)
			}
			progress.count(c.Size)
		}
		mu.Lock()
		defer mu.Unlock()
		m.NextProducerID = max(m.NextProducerID, walk.nextProducerID)
		return nil
	})
}

// batchWalk checks that a log would take one partition's batches.
type batchWalk struct {
	newest, epoch  record.Epoch
	nextProducerID int64
}

func (w *batchWalk) through(c chunk, data []byte) error {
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
		next, w.epoch, data = b.NextOffset(), b.LeaderEpoch(), rest
	}
	if next != c.Next {
		return errors.New("it does not end where the manifest says")
	}
	return nil
}
