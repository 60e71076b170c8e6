package txn

import (
	"context"
	"errors"
	"maps"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/coordinator"
)

// Describe returns a transactional id's status, or TRANSACTIONAL_ID_NOT_FOUND.
func (c *Coordinator) Describe(ctx context.Context, id string) (Status, error) {
	if id == "" {
		return Status{}, kerr.InvalidRequest
	}
	return coordinator.Run(ctx, c.Runtime, c.ShardOf(id), func(s *shard, _ *coordinator.Event) (Status, error) {
		if t := s.byID[id]; t != nil {
			return t.Status, nil
		}
		return Status{}, kerr.TransactionalIDNotFound
	})
}

// List returns the transactional ids that this broker coordinates and whose status passes a test.
// The test runs within events, so it must be quick.
func (c *Coordinator) List(ctx context.Context, wanted func(Status) bool) (map[string]Status, error) {
	all := map[string]Status{}
	for _, at := range c.Shards() {
		some, err := coordinator.Run(ctx, c.Runtime, at, func(s *shard, _ *coordinator.Event) (map[string]Status, error) {
			some := map[string]Status{}
			for id, t := range s.byID {
				if wanted(t.Status) {
					some[id] = t.Status
				}
			}
			return some, nil
		})
		if errors.Is(err, kerr.NotCoordinator) { // it has just moved, and the request names no key to look up
			err = kerr.CoordinatorLoadInProgress
		}
		if err != nil {
			return nil, err
		}
		maps.Copy(all, some)
	}
	return all, nil
}
