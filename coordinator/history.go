package coordinator

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/protocol/record"
)

// ReadLog calls visit with every record that a shard's log still holds, in order, including records that later ones have
// replaced. It returns nil once all of them are committed. Events go on meanwhile.
func (r *Runtime[M]) ReadLog(ctx context.Context, at Shard, visit func(Entry) error) error {
	s, err := r.await(ctx, at)
	if err != nil {
		return err
	}
	all, err := s.partition.Scan(s.epoch, func(b record.Batch) error {
		if b.Control() {
			return nil
		}
		return errors.Join(ctx.Err(), eachEntry(r.Replicas.Codecs(), b, visit))
	})
	if err != nil {
		return err
	}
	return r.awaitCommit(ctx, all)
}

// SyncIfAlone syncs a shard's log, unless another replica is in sync. What has been committed then
// survives the loss of power on any one broker.
func (r *Runtime[M]) SyncIfAlone(ctx context.Context, at Shard) error {
	s, err := r.await(ctx, at)
	if err != nil {
		return err
	}
	if s.partition.SyncIfAlone(s.epoch) != nil {
		return kerr.CoordinatorNotAvailable
	}
	return nil
}
