package repair

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/log/remote"
	"github.com/kserve-broker/kserve/protocol/record"
)

const remoteStorage = "remote.storage.enable"

// salvageTiers deals with the records that lost entries have moved from the disks to the tier. With a store it brings
// their segments back. Without one, it sees to it that they are never deleted.
func (s *recovery) salvageTiers(store objstore.Store) error {
	starts := map[metadata.PartitionID]record.Offset{}
	for _, e := range s.logs() {
		id := metadata.PartitionID{Topic: e.ID.TopicID, Index: e.ID.Partition}
		starts[id] = max(starts[id], e.Start)
	}
	salvage := s.forgetTier
	if store != nil {
		ctx := context.Background() // A repair may be killed at any point.
		listed, err := listUploads(ctx, store, &s.Image)
		if err != nil {
			return err
		}
		counters := s.Counters
		counters.TierID = listed.cluster
		s.apply(&counters)
		salvage = func(tier *metadata.TierChange, start record.Offset) (bool, error) {
			return s.recoverTier(ctx, listed, tier, start)
		}
	}
	for _, t := range s.topics() {
		var tiers []*metadata.TierChange
		anyChanged := false
		for index := range t.Len() {
			id, known := metadata.PartitionID{Topic: t.ID, Index: index}, t.Tier(index)
			tier := &metadata.TierChange{ID: id, Start: known.Start, Added: slices.Collect(known.From(0))}
			changed, err := salvage(tier, starts[id])
			if err != nil {
				return fmt.Errorf("the tier of %s: %w", t.Describe(index), err)
			}
			tiers, anyChanged = append(tiers, tier), anyChanged || changed
		}
		if anyChanged {
			s.replaceTiers(t, tiers)
		}
	}
	if s.Counters.TierID != (metadata.UUID{}) {
		s.notef("the store may be ahead of this metadata: if kserve health then says that the tier is read-only, take it over as it says")
	}
	return nil
}

// forgetTier empties a tier that ends before the log starts. The leader would take its segments for expired, and delete them.
func (s *recovery) forgetTier(tier *metadata.TierChange, start record.Offset) (changed bool, _ error) {
	t := s.Topic(tier.ID.Topic)
	mayBeTiered := t.Tiered() || s.base.Topic(t.ID) == nil && !metadata.IsInternal(t.Name)
	if !mayBeTiered || start <= t.Tier(tier.ID.Index).End {
		return false, nil
	}
	s.notef("%s begins at offset %d; what a tier has before that is kept in the store, but cannot be read", t.Describe(tier.ID.Index), start)
	if owner := s.TierOwner; owner.ID != remote.NoOwner {
		ofPartition := func(i metadata.Inheritance) bool { return i.Partition == tier.ID }
		owner.Inherited = slices.DeleteFunc(slices.Clone(owner.Inherited), ofPartition)
		s.apply(&owner)
	}
	*tier = metadata.TierChange{ID: tier.ID}
	if t.Tiered() && s.TierOwner.ID == remote.NoOwner {
		// Format 1 deletes whatever lies below a tier's start, so only a topic without a tier keeps its objects.
		overrides := maps.Clone(t.Overrides)
		delete(overrides, remoteStorage)
		s.apply(&metadata.TopicSet{ID: t.ID, Name: t.Name, Overrides: overrides})
		s.notef("topic %s is no longer tiered, and all its partitions begin with what is on disk", t.Name)
	}
	return s.Topic(t.ID).Tiered(), nil
}

// recoverTier drops a tier's first segments as far as they have been deleted, and adds those up to where the log starts.
func (s *recovery) recoverTier(ctx context.Context, u *uploads, tier *metadata.TierChange, start record.Offset) (changed bool, _ error) {
	id, t := tier.ID, s.Topic(tier.ID.Topic)
	end := t.Tier(id.Index).End
	for len(tier.Added) > 0 && u.objects[id][tier.Added[0].Key] == 0 {
		tier.Start, tier.Added, changed = tier.Added[0].End, tier.Added[1:], true
	}
	lost := slices.DeleteFunc(u.complete(id), func(k remote.Key) bool {
		// What was uploaded before the topic stopped being tiered, or by a former owner after its time, is no part of this history.
		foreign := !t.Tiered() && k.Since <= s.base.Index || slices.Contains(s.TierOwner.Overridden, k.Owner)
		return foreign || k.Base < end || k.Base >= start
	})
	if len(lost) == 0 && (len(tier.Added) == 0 || start <= end) {
		return changed, nil
	}
	if len(tier.Added) > 0 && !slices.ContainsFunc(lost, func(k remote.Key) bool { return k.Base == end }) {
		return false, errMissingSegment(end)
	}
	keys, err := committedUploads(lost, start)
	if err != nil {
		return false, err
	}
	if len(tier.Added) == 0 {
		tier.Start = keys[0].Base
	}
	for _, k := range keys {
		seg, err := remote.Describe(ctx, u.store, s.Stored(id), k)
		if err != nil {
			return false, err
		}
		tier.Added = append(tier.Added, seg)
	}
	s.notef("%s has offsets %d to %d back from the tier", t.Describe(id.Index), keys[0].Base, keys[len(keys)-1].End-1)
	return true, nil
}

// replaceTiers makes a topic tiered, with the given tiers. A tier can only be emptied by switching tiering off.
func (s *recovery) replaceTiers(t *metadata.Topic, tiers []*metadata.TierChange) {
	overrides := config.Overrides{}
	maps.Copy(overrides, t.Overrides)
	if !t.Tiered() {
		overrides[remoteStorage], overrides[cleanupPolicy] = "true", "delete"
	}
	s.apply(&metadata.TopicSet{ID: t.ID, Name: t.Name})
	s.apply(&metadata.TopicSet{ID: t.ID, Name: t.Name, Overrides: overrides})
	for _, tier := range tiers {
		s.apply(tier)
	}
}
