package coordinator

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
)

const (
	// quorumHeadStart is how long only the quorum is asked, before the replicas are too. Either answer is proof enough.
	quorumHeadStart = 50 * time.Millisecond
	// quorumWait is how long to wait for an answer of the quorum, because Raft may lose the question silently.
	quorumWait = time.Second
)

// Quorum is what a runtime needs of this node's member of the metadata quorum.
type Quorum interface {
	// Latest returns an image that holds all that was committed before the call.
	Latest(context.Context) (*metadata.Image, error)
	// Query has another node answer a request. See quorum.Node.Query.
	Query(ctx context.Context, to ids.Node, request []byte) ([]byte, error)
}

// errUnconfirmed says that one attempt has shown neither that a claim holds nor that it does not.
var errUnconfirmed = errors.New("the leadership is not confirmed")

// confirm is [Runtime.Confirm] for a shard. It gives up when the shard is dropped.
func (r *Runtime[M]) confirm(ctx context.Context, s *shard) error {
	if !r.Config.IsNetworked() {
		return nil // Confirm would say the same, but a lone node's reads need not pay for the contexts.
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stop := context.AfterFunc(s.ctx, cancel)
	defer stop()
	err := r.Confirm(ctx, replica.Claim{Partition: s.partition, Epoch: s.epoch})
	if err != nil && s.ctx.Err() != nil {
		return kerr.NotCoordinator
	}
	return err
}

// Confirm returns nil once it is proved that no other broker had taken a partition, of any topic, over when the
// call began. Otherwise the error is NOT_COORDINATOR or COORDINATOR_NOT_AVAILABLE. No clock has a part in the proof.
//
// The quorum knows of every election. While it does not answer, the partition's replicas are asked.
func (r *Runtime[M]) Confirm(ctx context.Context, claim replica.Claim) error {
	if !r.Config.IsNetworked() {
		return nil // A lone node is its own quorum, and no other node can join it.
	}
	ctx, cancel := context.WithTimeout(ctx, r.WriteTimeout)
	defer cancel()
	for retry := backoff.New(2*time.Millisecond, 100*time.Millisecond); ; {
		err := r.tryToConfirm(ctx, claim)
		if !errors.Is(err, errUnconfirmed) {
			return err
		}
		if !retry.Sleep(ctx) {
			return kerr.CoordinatorNotAvailable
		}
	}
}

// tryToConfirm asks the quorum once and, unless that answers in its head start, the replicas too.
func (r *Runtime[M]) tryToConfirm(ctx context.Context, claim replica.Claim) error {
	if r.Replicas.Image().Format() < metadata.Format2 {
		return r.askReplicas(ctx, claim)
	}
	latest := r.latest.join(claim)
	headStart, cancel := context.WithTimeout(ctx, quorumHeadStart)
	defer cancel()
	if latest.await(headStart) && latest.outcome != nil {
		return checkClaim(latest.outcome, claim)
	}

	// If the quorum answers late, stop waiting for replicas that are silent.
	asking, stopAsking := context.WithCancel(ctx)
	defer stopAsking()
	fromQuorum := make(chan error, 1)
	r.spawn(func() {
		if latest.await(asking) && latest.outcome != nil {
			fromQuorum <- checkClaim(latest.outcome, claim)
			stopAsking()
		}
	})
	limited, cancel := context.WithTimeout(asking, quorumWait)
	defer cancel()
	err := r.askReplicas(limited, claim)
	if len(fromQuorum) > 0 {
		return <-fromQuorum
	}
	return err
}

// askQuorum returns the latest image, or nil.
func (r *Runtime[M]) askQuorum([]replica.Claim) *metadata.Image {
	ctx, cancel := context.WithTimeout(r.life, quorumWait)
	defer cancel()
	image, err := r.Quorum.Latest(ctx)
	if err != nil {
		return nil
	}
	return image
}

// checkClaim returns nil if a claim holds in an image, and otherwise NOT_COORDINATOR.
func checkClaim(image *metadata.Image, claim replica.Claim) error {
	if !claim.HoldsIn(image) {
		return kerr.NotCoordinator
	}
	return nil
}
