package group

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
)

const (
	// retryPause is the least time that a timer waits before it tries again what it could not finish.
	retryPause = time.Second
	// removalBatchBytes is the size at which a batch of tombstones is closed, well below max.message.bytes.
	removalBatchBytes = 64 << 10
)

// DeleteOffsets deletes those of a group's offsets whose topics it does not subscribe to. Unless it
// fails as a whole, it returns an error, or nil, for each partition.
func (c *Coordinator) DeleteOffsets(ctx context.Context, groupID string, partitions []Partition) ([]error, error) {
	if groupID == "" {
		return nil, kerr.InvalidGroupID
	}
	return run(ctx, c, groupID, func(s *shard, e *coordinator.Event) ([]error, error) {
		g := s.find(groupID)
		if g == nil {
			return nil, kerr.GroupIDNotFound
		}
		if err := g.validateOffsetDelete(); err != nil {
			return nil, err
		}
		errs, selected, subscribed := make([]error, len(partitions)), map[Partition]bool{}, map[string]bool{}
		for i, p := range partitions {
			errs[i] = (&Target{Partition: p}).resolve(e.Image, false)
			if errs[i] != nil {
				continue
			}
			if _, asked := subscribed[p.Topic]; !asked {
				subscribed[p.Topic] = g.subscribedTo(p.Topic)
				g.forgetTopic(e.Image.TopicNamed(p.Topic))
			}
			selected[p] = !subscribed[p.Topic]
			if !selected[p] {
				errs[i] = kerr.GroupSubscribedToTopic
			}
		}
		defer s.scheduleExpiry(e)
		return errs, s.removeOffsets(e, groupID, func(p Partition) bool { return selected[p] })
	})
}

// Delete deletes empty groups with their offsets, and returns an error, or nil, for each.
func (c *Coordinator) Delete(ctx context.Context, ids []string) []error {
	errs := make([]error, len(ids))
	outcomes := runEach(ctx, c, ids, func(s *shard, e *coordinator.Event, i int) (hasExternalState bool, _ error) {
		if _, external := s.groups[ids[i]].(externalStateGroup); external {
			return true, nil
		}
		return false, s.deleteGroup(e, ids[i])
	})
	ctx, cancel := context.WithTimeout(ctx, stateCallTimeout)
	defer cancel()
	for i, outcome := range outcomes {
		errs[i] = outcome.Err
		if outcome.Value {
			errs[i] = c.deleteWithState(ctx, ids[i])
		}
	}
	return errs
}

// deleteWithState deletes a group once its external state is gone. After an error the group is still there.
func (c *Coordinator) deleteWithState(ctx context.Context, id string) error {
	_, err := runWhenIdle(ctx, c, id, func(s *shard, e *coordinator.Event, reply *coordinator.Reply[struct{}]) error {
		finish := func(e *coordinator.Event, err error) {
			if err == nil {
				err = s.deleteGroup(e, id)
			}
			reply.Send(e, struct{}{}, err)
		}
		if g, external := s.groups[id].(externalStateGroup); external {
			return g.deleteState(e, finish)
		}
		finish(e, nil)
		return nil
	})
	return err
}

func (s *shard) deleteGroup(e *coordinator.Event, id string) error {
	switch g := s.find(id); {
	case g == nil:
		return kerr.GroupIDNotFound
	case !g.empty():
		return kerr.NonEmptyGroup
	}
	defer s.scheduleExpiry(e)
	if err := s.removeOffsets(e, id, func(Partition) bool { return true }); err != nil {
		return err
	}
	return s.removeIfUnused(e, id)
}

// removeOffsets removes a group's committed and pending offsets in the partitions for which selected
// returns true. After an error some may be left.
func (s *shard) removeOffsets(e *coordinator.Event, groupID string, selected func(Partition) bool) error {
	var batch []coordinator.Record
	size := 0
	for _, p := range s.offsets.of(groupID).partitions() {
		if !selected(p) {
			continue
		}
		key := offsetKey{groupID, p}.encode()
		batch = append(batch, coordinator.Record{Key: key})
		size += len(key)
		if size >= removalBatchBytes {
			if err := e.Append(batch...); err != nil {
				return err
			}
			batch, size = nil, 0
		}
	}
	return e.Append(batch...)
}

// removeIfUnused removes a group that has neither members nor offsets.
func (s *shard) removeIfUnused(e *coordinator.Event, id string) error {
	g := s.groups[id]
	if g == nil || !g.empty() || s.offsets.groups[id] != nil {
		return nil
	}
	if err := e.Append(g.tombstones()...); err != nil {
		return err
	}
	g.retire(e)
	return nil
}

// purgeDeletedTopics removes the offsets of deleted topics. Until it succeeds, they stay in the log but are never returned.
func (s *shard) purgeDeletedTopics(e *coordinator.Event) {
	s.purgeRetry.Stop()
	for _, g := range s.groups {
		if external, ok := g.(externalStateGroup); ok {
			external.dropDeletedTopics(e)
		}
	}
	gone := func(t topicRef) bool { return !t.existsIn(e.Image) }
	if !slices.ContainsFunc(slices.Collect(maps.Keys(s.offsets.topics)), gone) {
		return
	}
	for id, held := range s.offsets.groups {
		if s.removeOffsets(e, id, func(p Partition) bool { return held.orphaned(e.Image, p) }) != nil {
			s.purgeRetry = e.After(retryPause, s.purgeDeletedTopics)
			return
		}
	}
	maps.DeleteFunc(s.offsets.topics, func(t topicRef, _ struct{}) bool { return gone(t) })
	s.scheduleExpiry(e)
}

// orphaned reports whether all that is held for a partition belongs to deleted topics.
func (o *groupOffsets) orphaned(image *metadata.Image, p Partition) bool {
	for _, offset := range o.pending[p] {
		if (topicRef{p.Topic, offset.topicID}).existsIn(image) {
			return false
		}
	}
	return !topicRef{p.Topic, o.committed[p].topicID}.existsIn(image)
}

// scheduleExpiry keeps the expiry timer running if, and only if, the shard holds anything.
func (s *shard) scheduleExpiry(e *coordinator.Event) {
	if len(s.groups)+len(s.offsets.groups) > 0 {
		s.startExpiryTimer(e)
	} else {
		s.expiryTimer.Stop()
		s.expiryTimer = nil
	}
}

func (s *shard) startExpiryTimer(e *coordinator.Event) {
	if s.expiryTimer == nil {
		s.expiryTimer = e.After(s.config.Groups.OffsetsRetentionCheck, s.expire)
	}
}

// expire removes expired offsets and unused groups. What cannot be appended waits for the next run.
func (s *shard) expire(e *coordinator.Event) {
	s.expiryTimer = nil
	for _, id := range s.ids() {
		g, held := s.find(id), s.offsets.of(id)
		if _, external := g.(externalStateGroup); external {
			continue
		}
		expired := func(p Partition) bool {
			return held.orphaned(e.Image, p) || held.pending[p] == nil && s.expired(g, p.Topic, held.committed[p], e.Now)
		}
		if s.removeOffsets(e, id, expired) != nil || s.removeIfUnused(e, id) != nil {
			break
		}
	}
	s.scheduleExpiry(e)
}

func (s *shard) expired(g group, topic string, offset storedOffset, now time.Time) bool {
	from, expires := g.retainedFrom(time.UnixMilli(offset.committed))
	due := now.Sub(from) >= s.config.Groups.OffsetsRetention
	if offset.expires != 0 {
		due = now.UnixMilli() >= offset.expires
	}
	return expires && due && !g.subscribedTo(topic)
}
