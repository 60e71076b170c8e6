package group

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/share"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// This file has a share group's calls to the share coordinator. Three rules keep them from destroying state that is in use.
//
//  1. A group has one call under way at a time.
//  2. A call is made only once a record that announces it is committed. A deposed coordinator therefore begins none.
//  3. An initialization whose outcome is unknown may still arrive. The next one has a higher state epoch, and so fences it.

// longestStateRetryPause is the limit up to which the pause after a failed call doubles.
const longestStateRetryPause = 30 * time.Second

// stateCalls is what a coordinator knows of a group's calls. It is in no record.
type stateCalls struct {
	// underWay is set during a call, and requested during one that an administrator has asked for.
	underWay, requested bool
	// spentEpoch is the highest state epoch that an initialization may have had which is not known to have ended.
	spentEpoch int32
	// checkedEpoch is the group epoch in which every subscribed partition was last found in the group's states.
	checkedEpoch int32

	retry *coordinator.Timer
	pause time.Duration
}

// maintainStates is [shareGroup.syncStates] for an event that has nobody to report a failure to.
func (g *shareGroup) maintainStates(e *coordinator.Event) {
	if err := g.syncStates(e); err != nil {
		g.retryLater(e, err)
	}
}

// syncStates begins the next call that the group needs, if any: first to finish deleting, and then to initialize the partitions
// that the members subscribe to. It does nothing during a call or a pause, at whose end it runs again.
func (g *shareGroup) syncStates(e *coordinator.Event) error {
	if g.calls.underWay || g.calls.retry != nil {
		return nil
	}
	if len(g.states.deleting) > 0 {
		return g.deleteStates(e, nil, nil)
	}
	var starts []share.Initialization
	for _, id := range slices.Concat(g.states.initializing, g.states.lacking(g.subscribedTopics(e.Image))) {
		starts = append(starts, share.Initialization{Partition: id, StartOffset: g.states.firstStartOffset(id.Topic), Once: true})
	}
	if len(starts) > 0 {
		return g.initializeStates(e, starts, nil)
	}
	g.calls.checkedEpoch = g.epoch
	return nil
}

func (g *shareGroup) retryLater(e *coordinator.Event, cause error) {
	g.shard.logger.Warn("a share group's state could not be changed, which will be tried again", "group", g.id, "error", cause)
	g.calls.pause = min(max(2*g.calls.pause, retryPause), longestStateRetryPause)
	g.calls.retry.Stop()
	g.calls.retry = e.After(g.calls.pause, func(e *coordinator.Event) {
		g.calls.retry = nil
		g.maintainStates(e)
	})
}

// callEnded is told the outcome of each item of a call, in the event that stores the outcomes. It is nil unless an
// administrator has asked for the call.
type callEnded func(e *coordinator.Event, errs []error)

// initializeStates begins to give partitions a new state. It fills in the state epoch.
func (g *shareGroup) initializeStates(e *coordinator.Event, starts []share.Initialization, ended callEnded) error {
	epoch := max(g.epoch, g.calls.spentEpoch+1)
	partitions := make([]metadata.PartitionID, len(starts))
	for i := range starts {
		starts[i].StateEpoch, partitions[i] = epoch, starts[i].Partition
	}
	records := []coordinator.Record{g.statesRecord(e.Image, g.states.beginInitializing(partitions))}
	if err := g.shard.admitGrowth(storedSize(records[0]) - g.statesBytes); err != nil {
		return err
	}
	if epoch > g.epoch {
		records = append(records, g.epochRecord(epoch, g.topicsHash))
	}
	if epoch > g.epoch && g.empty() {
		records = append(records, g.assignmentEpochRecord(epoch, e.Now))
	}
	return g.call(e, records, ended, func(ctx context.Context) func(*coordinator.Event) []error {
		errs := g.shard.persister.Initialize(ctx, g.id, starts)
		stored := g.fencingEpoch(ctx, partitions, errs)
		return func(e *coordinator.Event) []error {
			errs = g.storeOutcomes(e, g.states.endInitializing(succeeded(starts, errs)), errs)
			if cmp.Or(errs...) != nil {
				g.calls.spentEpoch = max(epoch, stored)
			}
			return errs
		}
	})
}

// succeeded returns the partitions that count as initialized. Those that nobody has given an offset count only with the rest of
// their topic. Otherwise the next attempt would take the rest for partitions that were added, and start them at 0.
func succeeded(starts []share.Initialization, errs []error) (done []metadata.PartitionID) {
	incomplete := map[metadata.UUID]bool{}
	for i, start := range starts {
		incomplete[start.Partition.Topic] = incomplete[start.Partition.Topic] || start.Once && errs[i] != nil
	}
	for i, start := range starts {
		if errs[i] == nil && !incomplete[start.Partition.Topic] {
			done = append(done, start.Partition)
		}
	}
	return done
}

// fencingEpoch returns the highest state epoch of the partitions that refused a lower one, or 0. Such state is left by an
// earlier group of the same id, whose initialization arrived after its deletion.
func (g *shareGroup) fencingEpoch(ctx context.Context, partitions []metadata.PartitionID, errs []error) (highest int32) {
	if !slices.ContainsFunc(errs, func(err error) bool { return errors.Is(err, kerr.FencedStateEpoch) }) {
		return 0
	}
	summaries, _ := g.shard.persister.Summarize(ctx, g.id, partitions) // What it cannot read now fences the next attempt.
	for _, s := range summaries {
		highest = max(highest, s.StateEpoch)
	}
	return min(highest, math.MaxInt32/2) // The group must keep room for its later epochs.
}

// deleteStates begins to delete the state of some topics, and of those whose deletion is unfinished. The outcomes are
// first those of the given topics.
func (g *shareGroup) deleteStates(e *coordinator.Event, topics []metadata.UUID, ended callEnded) error {
	announcement := g.statesRecord(e.Image, g.states.beginDeleting(topics))
	topics = slices.Concat(topics, g.states.deleting)
	partitions := allPartitions(topicsWithIDs(e.Image, topics))
	return g.call(e, []coordinator.Record{announcement}, ended, func(ctx context.Context) func(*coordinator.Event) []error {
		failures := map[metadata.UUID]error{}
		for i, err := range g.shard.persister.Delete(ctx, g.id, partitions) {
			failures[partitions[i].Topic] = cmp.Or(failures[partitions[i].Topic], err)
		}
		return func(e *coordinator.Event) []error {
			errs := make([]error, len(topics))
			for i, id := range topics {
				if e.Image.Topic(id) != nil {
					errs[i] = failures[id]
				}
			}
			return g.storeOutcomes(e, g.states.endDeleting(func(id metadata.UUID) bool { return failures[id] == nil }), errs)
		}
	})
}

func topicsWithIDs(image *metadata.Image, ids []metadata.UUID) (topics []*metadata.Topic) {
	for _, id := range ids {
		if t := image.Topic(id); t != nil {
			topics = append(topics, t)
		}
	}
	return topics
}

// storeOutcomes appends the states after a call. If that fails, so has every item.
func (g *shareGroup) storeOutcomes(e *coordinator.Event, next shareStates, errs []error) []error {
	if err := appendStates(e, g.statesRecord(e.Image, next)); err != nil {
		return slices.Repeat([]error{err}, len(errs))
	}
	return errs
}

func appendStates(e *coordinator.Event, records ...coordinator.Record) error {
	err := e.Append(records...)
	if errors.Is(err, kerr.MessageTooLarge) {
		return errcode.New(kerr.UnknownServerError,
			"The list of the share group's partitions exceeds max.message.bytes of __consumer_offsets: raise that, or subscribe to less.")
	}
	return err
}

// call appends the records that announce a call, and makes it once they are committed. do runs outside the shard, and
// returns the event that stores the outcomes.
func (g *shareGroup) call(e *coordinator.Event, announcement []coordinator.Record, ended callEnded,
	do func(context.Context) func(*coordinator.Event) []error,
) error {
	if err := appendStates(e, announcement...); err != nil {
		return err
	}
	g.calls.underWay, g.calls.requested = true, ended != nil
	e.Then(func(ctx context.Context, shard coordinator.Handle) {
		store := do(ctx)
		shard.Run(func(e *coordinator.Event) {
			g.calls.underWay, g.calls.requested = false, false
			errs := store(e)
			if ended != nil {
				ended(e, errs)
			}
			if err := cmp.Or(errs...); err != nil {
				g.retryLater(e, err)
				return
			}
			g.calls.pause = 0
			g.maintainStates(e)
		})
	})
	return nil
}

// dropDeletedTopics implements [externalStateGroup]. If the record cannot be appended, the next one leaves the topics out.
func (g *shareGroup) dropDeletedTopics(e *coordinator.Event) {
	if slices.ContainsFunc(g.states.topics(), func(id metadata.UUID) bool { return e.Image.Topic(id) == nil }) {
		_ = e.Append(g.statesRecord(e.Image, g.states))
	}
}
