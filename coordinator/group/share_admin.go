package group

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/share"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

// stateCallTimeout is how long a request waits for a call to the share coordinator. The call itself goes on.
const stateCallTimeout = share.RetryLimit + 5*time.Second

// errStateIsChanging has a code on which clients try again.
var errStateIsChanging = errcode.New(kerr.CoordinatorLoadInProgress, "The group's state is being changed: try again.")

// runWhenIdle runs an event that may begin a call to the share coordinator, and waits for its reply. The event either
// returns an error or makes sure that the reply is sent. While it finds another call under way, it is run again for up
// to offsets.commit.timeout.ms.
func runWhenIdle[T any](ctx context.Context, c *Coordinator, id string,
	event func(*shard, *coordinator.Event, *coordinator.Reply[T]) error,
) (T, error) {
	deadline, pause := time.Now().Add(c.Config.CoordinatorWriteTimeout), backoff.New(2*time.Millisecond, 100*time.Millisecond)
	for {
		value, err := coordinator.Park(ctx, c.Runtime, c.ShardOf(id), func(s *shard, e *coordinator.Event, reply *coordinator.Reply[T]) {
			if err := event(s, e, reply); err != nil {
				var none T
				reply.Send(e, none, err)
			}
		})
		if !errors.Is(err, errStateIsChanging) || time.Now().After(deadline) || !pause.Sleep(ctx) {
			return value, err
		}
	}
}

// checkIdle says whether an administrator may change the group's state now.
func (g *shareGroup) checkIdle() error {
	switch {
	case !g.empty():
		return errcode.New(kerr.NonEmptyGroup, "Group %s has members: stop them first.", g.id)
	case g.calls.underWay:
		return errStateIsChanging
	}
	return nil
}

// AlterShareOffsets sets the start offsets of partitions that exist, and forgets all deliveries in them. The group must be
// empty, and is created if it is missing. Unless the request fails as a whole, it returns the errors of the partitions.
func (c *Coordinator) AlterShareOffsets(ctx context.Context, id string, offsets map[metadata.PartitionID]record.Offset,
) (map[metadata.PartitionID]error, error) {
	if id == "" {
		return nil, kerr.InvalidGroupID
	}
	var starts []share.Initialization
	for _, p := range slices.SortedFunc(maps.Keys(offsets), metadata.PartitionID.Compare) {
		starts = append(starts, share.Initialization{Partition: p, StartOffset: max(offsets[p], share.NoOffset)})
	}
	ctx, cancel := context.WithTimeout(ctx, stateCallTimeout)
	defer cancel()
	errs, err := runWhenIdle(ctx, c, id, func(s *shard, e *coordinator.Event, reply *coordinator.Reply[[]error]) error {
		answer := func(e *coordinator.Event, errs []error) { reply.Send(e, errs, nil) }
		if len(starts) == 0 && s.find(id) == nil {
			answer(e, nil)
			return nil
		}
		g, err := s.shareGroupOrNew(e, id)
		if err != nil {
			return err
		}
		return g.alterOffsets(e, starts, answer)
	})
	failures := map[metadata.PartitionID]error{}
	for i, err := range errs {
		failures[starts[i].Partition] = err
	}
	return failures, err
}

func (g *shareGroup) alterOffsets(e *coordinator.Event, starts []share.Initialization, ended callEnded) error {
	if err := g.checkIdle(); err != nil {
		return err
	}
	if len(g.states.deleting) > 0 { // The next attempt to delete could take the new state with it.
		return errStateIsChanging
	}
	if slices.ContainsFunc(starts, func(start share.Initialization) bool { return start.StartOffset == share.NoOffset }) {
		// In an epoch that it has seen, the share coordinator would take this for a repetition of the first initialization.
		g.calls.spentEpoch = max(g.calls.spentEpoch, g.epoch)
	}
	return g.initializeStates(e, starts, ended)
}

// DeleteShareOffsets deletes an empty group's state in some topics. Unless the request fails as a whole, it returns an
// error, or nil, for each topic.
func (c *Coordinator) DeleteShareOffsets(ctx context.Context, id string, topics []metadata.UUID) ([]error, error) {
	if id == "" {
		return nil, kerr.InvalidGroupID
	}
	ctx, cancel := context.WithTimeout(ctx, stateCallTimeout)
	defer cancel()
	return runWhenIdle(ctx, c, id, func(s *shard, e *coordinator.Event, reply *coordinator.Reply[[]error]) error {
		g, err := s.shareGroup(id)
		if err != nil {
			return err
		}
		return g.deleteOffsets(e, topics, func(e *coordinator.Event, errs []error) { reply.Send(e, errs, nil) })
	})
}

func (g *shareGroup) deleteOffsets(e *coordinator.Event, topics []metadata.UUID, ended callEnded) error {
	if err := g.checkIdle(); err != nil {
		return err
	}
	errs, withState := make([]error, len(topics)), g.states.topics()
	var doomed []metadata.UUID
	for i, id := range topics {
		if _, found := slices.BinarySearchFunc(withState, id, compareTopicIDs); found {
			doomed = append(doomed, id)
		} else {
			errs[i] = errcode.New(kerr.UnknownTopicOrPartition, "The group has no offsets in the topic.")
		}
	}
	return g.deleteStates(e, doomed, func(e *coordinator.Event, outcomes []error) {
		for i := range errs {
			if errs[i] == nil {
				errs[i], outcomes = outcomes[0], outcomes[1:]
			}
		}
		for _, t := range topicsWithIDs(e.Image, doomed) {
			g.forgetTopic(t)
		}
		ended(e, errs)
	})
}

// deleteState implements [externalStateGroup].
func (g *shareGroup) deleteState(e *coordinator.Event, ended func(*coordinator.Event, error)) error {
	if err := g.checkIdle(); err != nil {
		return err
	}
	return g.deleteStates(e, g.states.topics(), func(e *coordinator.Event, errs []error) { ended(e, cmp.Or(errs...)) })
}
