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

// GroupLog appends markers to a shard of the group coordinator, which applies or discards a transaction's offsets when
// it sees the marker. It returns an outcome for each marker once they are committed.
type GroupLog func(context.Context, coordinator.Shard, []replica.Marker) ([]error, error)

// Through returns a GroupLog that appends through the group coordinator's runtime.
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

// groupMarkers are the markers for one shard of the group coordinator, each with a pointer to where its outcome goes.
type groupMarkers struct {
	markers  []replica.Marker
	outcomes []*error
}

// WriteMarkers appends markers to partitions that this broker leads, and returns an outcome for each partition of each
// batch. A nil outcome means that every in-sync replica has the marker. All markers are appended first, so that they
// replicate concurrently.
func (c *Coordinator) WriteMarkers(ctx context.Context, batches []MarkerBatch) [][]error {
	type appended struct {
		replica.AppendResult
		outcome *error
	}
	var pending []appended
	image, deadline := c.Replicas.Image(), time.Now().Add(c.Config.CoordinatorWriteTimeout)
	outcomes, groups := make([][]error, len(batches)), map[coordinator.Shard]groupMarkers{}
	for i, batch := range batches {
		outcomes[i] = make([]error, len(batch.Partitions))
		for j, name := range batch.Partitions {
			p, outcome := lookUp(image, name), &outcomes[i][j]
			switch {
			case p == nil || !slices.Contains(p.Replicas, c.Config.ID):
				*outcome = kerr.UnknownTopicOrPartition
			case batch.ProducerID < 0 || batch.ProducerEpoch < 0:
				*outcome = kerr.InvalidRequest
			case name.Topic == metadata.OffsetsTopic:
				g := groups[coordinator.Shard(name.Index)]
				groups[coordinator.Shard(name.Index)] = groupMarkers{append(g.markers, batch.Marker), append(g.outcomes, outcome)}
			default:
				var result replica.AppendResult
				result, *outcome = c.appendMarker(p.ID, batch.Marker)
				if *outcome == nil {
					pending = append(pending, appended{result, outcome})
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
	return errors.Is(err, kerr.NotCoordinator) || errors.Is(err, kerr.CoordinatorNotAvailable) ||
		errors.Is(err, kerr.CoordinatorLoadInProgress)
}
