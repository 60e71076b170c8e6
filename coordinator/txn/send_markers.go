package txn

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol/record"
)

// The pause between attempts grows from firstRetry to lastRetry.
const firstRetry, lastRetry = 5 * time.Millisecond, 500 * time.Millisecond

// sendMarkers sends the markers of a decided transaction in the background, and then writes its complete record.
func (s *shard) sendMarkers(e *coordinator.Event, t *transaction) {
	id, batch := t.id, MarkerBatch{Partitions: t.Partitions, Marker: replica.Marker{
		Marker: record.Marker{ProducerID: t.ID, ProducerEpoch: t.Epoch, Commit: t.commits(), CoordinatorEpoch: int32(e.Epoch)},
		Bumped: t.version >= BumpingVersion, Decided: t.updated,
	}}
	// No marker may leave before the decision is committed. The next coordinator might otherwise
	// not know of it, and decide the opposite for the remaining partitions.
	e.Then(func(ctx context.Context, h coordinator.Handle) {
		if !s.c.deliverMarker(ctx, id, batch) {
			return
		}
		var refused error
		complete := func(e *coordinator.Event) { refused = s.write(e, id, t.completed()) }
		for retry := backoff.New(firstRetry, lastRetry); h.Run(complete) && refused != nil; {
			if !retry.Sleep(ctx) {
				return
			}
		}
	})
}

// deliverMarker retries until no partition needs the marker any more, and then reports true. It reports false if the
// shard is dropped or another coordinator has taken over.
func (c *Coordinator) deliverMarker(ctx context.Context, id string, batch MarkerBatch) bool {
	retry := backoff.New(firstRetry, lastRetry)
	for sender := c.markerSender; ; sender = c.markerRetrySender {
		var remaining []replica.TopicPartition
		for _, sent := range c.sendToLeaders(ctx, sender, batch) {
			for i, err := range sent.outcomes {
				p := sent.partitions[i]
				switch {
				case err == nil:
				case errors.Is(err, kerr.TransactionCoordinatorFenced):
					c.Logger.Info("a later coordinator has taken over a transaction", "transactional_id", id)
					return false
				case errors.Is(err, kerr.InvalidProducerEpoch):
					// The partition has seen a later transaction or marker of this producer, so this transaction has
					// already ended there. No retry can succeed, so the transaction completes without this marker.
					c.Logger.Warn("a partition is already past a transaction's marker",
						"transactional_id", id, "topic", p.Topic, "partition", p.Index)
				default:
					remaining = append(remaining, p)
				}
			}
		}
		batch.Partitions = remaining
		if len(remaining) == 0 {
			return true
		}
		if !retry.Sleep(ctx) {
			return false
		}
	}
}

// leaderBatch holds those partitions of a MarkerBatch that have the same leader, and their outcomes.
type leaderBatch struct {
	partitions []replica.TopicPartition
	outcomes   []error
}

// sendToLeaders makes one attempt to write the marker to every partition that still exists. The leaders are asked
// concurrently.
func (c *Coordinator) sendToLeaders(
	ctx context.Context, sender *coordinator.Sender[MarkerBatch, []error], batch MarkerBatch,
) map[ids.Node]*leaderBatch {
	image, byLeader := c.Replicas.Image(), map[ids.Node]*leaderBatch{}
	for _, name := range batch.Partitions {
		if p := lookUp(image, name); p != nil {
			if byLeader[p.Leader] == nil {
				byLeader[p.Leader] = new(leaderBatch)
			}
			byLeader[p.Leader].partitions = append(byLeader[p.Leader].partitions, name)
		}
	}
	var sending sync.WaitGroup
	for id, s := range byLeader {
		if leader := image.Broker(id); leader == nil {
			s.outcomes = forAll(s.partitions, kerr.LeaderNotAvailable)
		} else if id != c.Config.ID {
			sending.Go(func() { s.outcomes = send(ctx, sender, leader, MarkerBatch{batch.Marker, s.partitions}) })
		}
	}
	if own := byLeader[c.Config.ID]; own != nil {
		own.outcomes = c.WriteMarkers(ctx, []MarkerBatch{{batch.Marker, own.partitions}})[0]
	}
	sending.Wait()
	return byLeader
}
