package coordinator

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/replica"
)

// Run runs a request's event on a shard. It returns the result once everything that the result could depend on is committed,
// and once it is proved that this broker still led the shard after the request came. That holds for reads and refusals too.
//
// The error is the event's own, or else one of the runtime's, after which the event may or may not
// have taken effect: NOT_COORDINATOR, COORDINATOR_LOAD_IN_PROGRESS or COORDINATOR_NOT_AVAILABLE.
func Run[M Machine, T any](ctx context.Context, r *Runtime[M], at Shard, event func(M, *Event) (T, error)) (T, error) {
	return Park(ctx, r, at, func(m M, e *Event, reply *Reply[T]) {
		value, err := event(m, e)
		reply.Send(e, value, err)
	})
}

// Park is Run for a request that a later event may answer, as for JoinGroup. The machine keeps the
// reply and must make sure that it is sent, by a timer if need be.
func Park[M Machine, T any](ctx context.Context, r *Runtime[M], at Shard, event func(M, *Event, *Reply[T])) (T, error) {
	var zero T
	s, err := r.await(ctx, at)
	if err != nil {
		return zero, err
	}
	if r.Replicas.HandedOver(s.id) {
		return zero, kerr.NotCoordinator
	}
	reply := &Reply[T]{outcome: make(chan outcome[T], 1)}
	var before replica.AppendResult
	ran := s.run(func(e *Event) {
		before = s.tail
		event(s.machine.(M), e, reply)
	})
	if !ran {
		return zero, kerr.NotCoordinator
	}

	o, err := reply.await(ctx, s)
	if err != nil {
		return zero, err
	}
	err = r.awaitCommit(ctx, o.after)
	if err == nil && !o.after.Beyond(before) {
		err = r.confirm(ctx, s)
	}
	if err != nil {
		return zero, err
	}
	return o.value, o.err
}

// awaitCommit returns nil once a shard's log is committed up to an append, and otherwise an error for a client.
func (r *Runtime[M]) awaitCommit(ctx context.Context, appended replica.AppendResult) error {
	if appended.Settled() {
		return nil
	}
	err := appended.Wait(ctx, time.Now().Add(r.WriteTimeout))
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.RequestTimedOut):
		return kerr.CoordinatorNotAvailable
	}
	return kerr.NotCoordinator
}

// Outcome is what an event returned on one shard.
type Outcome[T any] struct {
	Shard Shard
	Value T
	Err   error
}

// RunOnAll is Run on every shard that this broker leads. The shards run concurrently, so that they share
// their confirmations. The outcomes are in the order of the shards.
func RunOnAll[M Machine, T any](ctx context.Context, r *Runtime[M], event func(M, *Event) (T, error)) []Outcome[T] {
	shards := r.Shards()
	outcomes := make([]Outcome[T], len(shards))
	var running sync.WaitGroup
	for i, at := range shards {
		running.Go(func() {
			value, err := Run(ctx, r, at, event)
			outcomes[i] = Outcome[T]{at, value, err}
		})
	}
	running.Wait()
	return outcomes
}

// Reply is how an event answers a waiting request.
type Reply[T any] struct {
	outcome chan outcome[T]
	sent    bool
}

type outcome[T any] struct {
	value T
	err   error
	after replica.AppendResult
}

func (r *Reply[T]) await(ctx context.Context, s *shard) (o outcome[T], _ error) {
	if len(r.outcome) > 0 { // Most replies are sent by their own event, and a select would lock three channels.
		return <-r.outcome, nil
	}
	select {
	case o = <-r.outcome:
		return o, nil
	case <-s.ctx.Done():
		return o, kerr.NotCoordinator
	case <-ctx.Done():
		return o, kerr.CoordinatorNotAvailable
	}
}

// Send answers the request, once all that the shard has appended by the end of this event is
// committed. The value must share nothing that a later event may change. Only the first call
// counts, and a nil Reply ignores it.
func (r *Reply[T]) Send(e *Event, value T, err error) {
	if r == nil || r.sent {
		return
	}
	r.sent = true
	e.held = append(e.held, func(tail replica.AppendResult) { r.outcome <- outcome[T]{value, err, tail} })
}

// Admit asks a transaction's coordinator whether it may write to a shard. The guard is for
// [Event.AppendInTransaction], which may still refuse it.
func (r *Runtime[M]) Admit(ctx context.Context, at Shard, txn replica.Transaction) (replica.VerificationGuard, error) {
	s, err := r.await(ctx, at)
	if err != nil {
		return replica.VerificationGuard{}, err
	}
	guard := r.Replicas.Admit(ctx, txn, []*replica.Partition{s.partition})[0]
	return guard, guard.Err()
}
