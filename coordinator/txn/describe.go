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

// List returns the transactional ids that this broker coordinates and whose status is wanted. The filter runs within the
// events of several shards at once, so it must be quick and change nothing.
func (c *Coordinator) List(ctx context.Context, wanted func(Status) bool) (map[string]Status, error) {
	outcomes := coordinator.RunOnAll(ctx, c.Runtime, func(s *shard, _ *coordinator.Event) (map[string]Status, error) {
		some := map[string]Status{}
		for id, t := range s.byID {
			if wanted(t.Status) {
				some[id] = t.Status
			}
		}
		return some, nil
	})
	all := map[string]Status{}
	for _, o := range outcomes {
		// The shard has just moved. NOT_COORDINATOR would not help the client, whose request names no key to look up.
		if errors.Is(o.Err, kerr.NotCoordinator) {
			return nil, kerr.CoordinatorLoadInProgress
		}
		if o.Err != nil {
			return nil, o.Err
		}
		maps.Copy(all, o.Value)
	}
	return all, nil
}
