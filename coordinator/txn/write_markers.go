package txn

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol/record"
)

// MarkerBatch asks a broker to write a marker to partitions that it leads.
type MarkerBatch struct {
	replica.Marker
	Partitions []replica.TopicPartition
}

// GroupLog appends markers to a shard of the group coordinator, which must see them to apply a
// transaction's offsets. It returns an outcome for each once they are committed.
type GroupLog func(context.Context, coordinator.Shard, []replica.Marker) ([]error, error)

// Through returns the GroupLog of a runtime.
func Through[M coordinator.Machine](r *coordinator.Runtime[M]) GroupLog {
	return func(ctx context.Context, at coordinator.Shard, markers []replica.Marker) ([]error, error) {
		return coordinator.Run(ctx, r, at, func(_ M, e *coordinator.Event) ([]error, error) {
			errs := make([]error, len(markers))
			for i, m := range markers {
				errs[i] = e.AppendMarker(m)
			}
			return errs, nil
		})
	}
}

// groupMarkers are those for one shard of the group coordinator, each with the place of its outcome.
type groupMarkers struct {
	markers  []replica.Marker
	outcomes []*error
}

// WriteMarkers appends markers on this broker, and returns an outcome for each partition of each
// order. Nil means that every in-sync replica has the marker. All are appended before any is
// waited for.
func (c *Coordinator) WriteMarkers(ctx context.Context, orders []MarkerBatch) [][]error {
	type appended struct {
		replica.AppendResult
		outcome *error
	}
	var pending []appended
	image, deadline := c.Replicas.Image(), time.Now().Add(c.Config.CoordinatorWriteTimeout)
	outcomes, groups := make([][]error, len(orders)), map[coordinator.Shard]groupMarkers{}
	for i, order := range orders {
		outcomes[i] = make([]error, len(order.Partitions))
		for j, name := range order.Partitions {
			switch p, outcome := lookUp(image, name), &outcomes[i][j]; {
			case p == nil || !slices.Contains(p.Replicas, c.Config.ID):
				*outcome = kerr.UnknownTopicOrPartition
			case order.ProducerID < 0 || order.ProducerEpoch < 0:
				*outcome = kerr.InvalidRequest
			case name.Topic == metadata.OffsetsTopic:
				g := groups[coordinator.Shard(name.Index)]
				groups[coordinator.Shard(name.Index)] = groupMarkers{append(g.markers, order.Marker), append(g.outcomes, outcome)}
			default:
				var receipt replica.AppendResult
				receipt, *outcome = c.appendMarker(p.ID, order.Marker)
				if *outcome == nil {
					pending = append(pending, appended{receipt, outcome})
				}
			}
		}
	}
	var writing sync.WaitGroup
	for at, g := range groups {
		writing.Go(func() { c.writeToGroups(ctx, at, g) })
	}
	for _, a := range pending {
		*a.outcome = a.Wait(ctx, deadline)
	}
	writing.Wait()
	return outcomes
}

func (c *Coordinator) appendMarker(id metadata.PartitionID, m replica.Marker) (replica.AppendResult, error) {
	p, err := c.Replicas.Partition(id)
	if err != nil {
		return replica.AppendResult{}, err
	}
	return p.AppendMarker(record.NoEpoch, m)
}

func (c *Coordinator) writeToGroups(ctx context.Context, at coordinator.Shard, g groupMarkers) {
	errs, err := c.groups(ctx, at, g.markers)
	for i, outcome := range g.outcomes {
		*outcome = err
		if err == nil {
			*outcome = errs[i]
		}
		if isUnavailable(*outcome) {
			*outcome = kerr.NotLeaderForPartition // the sender addressed a partition, not a coordinator
		}
	}
}

// isUnavailable reports whether an error says only that the coordinator is elsewhere or not ready.
func isUnavailable(err error) bool {
	return errors.Is(err, kerr.NotCoordinator) || errors.Is(err, kerr.CoordinatorNotAvailable) || errors.Is(err, kerr.CoordinatorLoadInProgress)
}
