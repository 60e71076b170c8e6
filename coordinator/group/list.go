package group

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/coordinator"
)

// List returns the groups that this broker coordinates. It fails rather than leave any out.
func (c *Coordinator) List(ctx context.Context) (all []Listing, _ error) {
	outcomes := coordinator.RunOnAll(ctx, c.Runtime, func(s *shard, _ *coordinator.Event) (some []Listing, _ error) {
		for _, id := range s.ids() {
			some = append(some, s.find(id).summary().Listing)
		}
		return some, nil
	})
	for _, o := range outcomes {
		if errors.Is(o.Err, kerr.NotCoordinator) { // The shard has just moved, perhaps to a broker that has already answered.
			return nil, kerr.CoordinatorLoadInProgress
		}
		if o.Err != nil {
			return nil, o.Err
		}
		all = append(all, o.Value...)
	}
	return all, nil
}
