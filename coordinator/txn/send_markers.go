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

// Another broker that fails is asked again after a pause that grows from firstRetry to lastRetry.
const firstRetry, lastRetry = 5 * time.Millisecond, 500 * time.Millisecond

// carryOut sends a decided transaction's markers, and then completes it.
func (s *shard) carryOut(e *coordinator.Event, t *transaction) {
	id, order := t.id, MarkerBatch{Partitions: t.Partitions, Marker: replica.Marker{
		Marker: record.Marker{ProducerID: t.ID, ProducerEpoch: t.Epoch, Commit: t.commits(), CoordinatorEpoch: int32(e.Epoch)},
		Bumped: t.version >= BumpingVersion, Decided: t.updated,
	}}
	// No marker may leave before the decision is committed. The next coordinator might otherwise
	// not know of it, and decide the opposite for the remaining partitions.
	e.Then(func(ctx context.Context, h coordinator.Handle) {
		if !s.c.deliver(ctx, id, order) {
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

// deliver reports true once no partition needs the marker any more. It gives up only when another
// coordinator has taken over.
func (c *Coordinator) deliver(ctx context.Context, id string, order MarkerBatch) bool {
	retry := backoff.New(firstRetry, lastRetry)
	for via := c.markers; ; via = c.remarkers {
		var left []replica.TopicPartition
		for _, share := range c.sendToLeaders(ctx, via, order) {
			for i, err := range share.outcomes {
				p := share.partitions[i]
				switch {
				case err == nil:
				case errors.Is(err, kerr.TransactionCoordinatorFenced):
					c.Logger.Info("a later coordinator has taken over a transaction", "transactional_id", id)
					return false
				case errors.Is(err, kerr.InvalidProducerEpoch):
					// The partition has seen a later transaction or marker of this producer, so this
					// one is over there. No retry can succeed, and the other partitions still wait.
					c.Logger.Warn("a partition is already past a transaction's marker", "transactional_id", id, "topic", p.Topic, "partition", p.Index)
				default:
					left = append(left, p)
				}
			}
		}
		order.Partitions = left
		if len(left) == 0 {
			return true
		}
		if !retry.Sleep(ctx) {
			return false
		}
	}
}

// leaderBatch is the partitions of an order that have one leader.
type leaderBatch struct {
	partitions []replica.TopicPartition
	outcomes   []error
}

// sendToLeaders makes one attempt at every partition that still exists, with all leaders at once.
func (c *Coordinator) sendToLeaders(ctx context.Context, via *courier[MarkerBatch], order MarkerBatch) map[ids.Node]*leaderBatch {
	image, shares := c.Replicas.Image(), map[ids.Node]*leaderBatch{}
	for _, name := range order.Partitions {
		if p := lookUp(image, name); p != nil {
			if shares[p.Leader] == nil {
				shares[p.Leader] = new(leaderBatch)
			}
			shares[p.Leader].partitions = append(shares[p.Leader].partitions, name)
		}
	}
	var sending sync.WaitGroup
	for id, s := range shares {
		if leader := image.Broker(id); leader == nil {
			s.outcomes = forAll(s.partitions, kerr.LeaderNotAvailable)
		} else if id != c.Config.ID {
			sending.Go(func() { s.outcomes = via.send(ctx, leader, MarkerBatch{order.Marker, s.partitions}) })
		}
	}
	if own := shares[c.Config.ID]; own != nil {
		own.outcomes = c.WriteMarkers(ctx, []MarkerBatch{{order.Marker, own.partitions}})[0]
	}
	sending.Wait()
	return shares
}
