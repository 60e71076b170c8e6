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

// salvageTiers handles the records that only the tier has, in segments that the lost entries had listed. With a store,
// it lists those segments again. Without one, it makes sure that they are never deleted.
func (r *recovery) salvageTiers(store objstore.Store) error {
	starts := map[metadata.PartitionID]record.Offset{}
	for _, e := range r.logs() {
		id := metadata.PartitionID{Topic: e.ID.TopicID, Index: e.ID.Partition}
		starts[id] = max(starts[id], e.Start)
	}
	salvage := r.forgetTier
	if store != nil {
		ctx := context.Background() // Nothing needs to be cancelled, since a repair may be killed at any point.
		listed, err := listUploads(ctx, store, &r.Image)
		if err != nil {
			return err
		}
		counters := r.Counters
		counters.TierID = listed.cluster
		r.apply(&counters)
		salvage = func(tier *metadata.TierChange, start record.Offset) (bool, error) {
			return r.recoverTier(ctx, listed, tier, start)
		}
	}
	for _, t := range r.topics() {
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
			r.replaceTiers(t, tiers)
		}
	}
	if r.Counters.TierID != (metadata.UUID{}) {
		r.notef("the store may be ahead of this metadata: if kserve health then says that the tier is read-only, take it over as it says")
	}
	return nil
}

// forgetTier empties the list of a tier that ends before the local log starts. Otherwise the leader would regard the
// tier's segments as expired, and delete them.
func (r *recovery) forgetTier(tier *metadata.TierChange, start record.Offset) (changed bool, _ error) {
	t := r.Topic(tier.ID.Topic)
	mayBeTiered := t.Tiered() || r.base.Topic(t.ID) == nil && !metadata.IsInternal(t.Name)
	if !mayBeTiered || start <= t.Tier(tier.ID.Index).End {
		return false, nil
	}
	r.notef("%s begins at offset %d; what a tier has before that is kept in the store, but cannot be read",
		t.Describe(tier.ID.Index), start)
	if owner := r.TierOwner; owner.ID != remote.NoOwner {
		ofPartition := func(i metadata.Inheritance) bool { return i.Partition == tier.ID }
		owner.Inherited = slices.DeleteFunc(slices.Clone(owner.Inherited), ofPartition)
		r.apply(&owner)
	}
	*tier = metadata.TierChange{ID: tier.ID}
	if t.Tiered() && r.TierOwner.ID == remote.NoOwner {
		// Format 1 deletes whatever lies below a tier's start, so only a topic without a tier keeps its objects.
		overrides := maps.Clone(t.Overrides)
		delete(overrides, remoteStorage)
		r.apply(&metadata.TopicSet{ID: t.ID, Name: t.Name, Overrides: overrides})
		r.notef("topic %s is no longer tiered, and all its partitions begin with what is on disk", t.Name)
	}
	return r.Topic(t.ID).Tiered(), nil
}

// recoverTier drops a tier's first segments if the store no longer has them, and adds the store's segments up to the
// start of the local log.
func (r *recovery) recoverTier(ctx context.Context, u *uploads, tier *metadata.TierChange, start record.Offset) (changed bool, _ error) {
	id, t := tier.ID, r.Topic(tier.ID.Topic)
	end := t.Tier(id.Index).End
	for len(tier.Added) > 0 && u.objects[id][tier.Added[0].Key] == 0 {
		tier.Start, tier.Added, changed = tier.Added[0].End, tier.Added[1:], true
	}
	lost := slices.DeleteFunc(u.complete(id), func(k remote.Key) bool {
		// This history has no uploads from before tiering was switched off, and none of an owner that had been overridden.
		foreign := !t.Tiered() && k.Since <= r.base.Index || slices.Contains(r.TierOwner.Overridden, k.Owner)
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
		seg, err := remote.Describe(ctx, u.store, r.Stored(id), k)
		if err != nil {
			return false, err
		}
		tier.Added = append(tier.Added, seg)
	}
	r.notef("%s has offsets %d to %d back from the tier", t.Describe(id.Index), keys[0].Base, keys[len(keys)-1].End-1)
	return true, nil
}

// replaceTiers makes a topic tiered, with the given tiers. It first switches tiering off, which is the only way to
// empty a tier.
func (r *recovery) replaceTiers(t *metadata.Topic, tiers []*metadata.TierChange) {
	overrides := t.Overrides
	if !t.Tiered() {
		overrides = overrides.With(config.Overrides{remoteStorage: "true", cleanupPolicy: "delete"})
	}
	r.apply(&metadata.TopicSet{ID: t.ID, Name: t.Name})
	r.apply(&metadata.TopicSet{ID: t.ID, Name: t.Name, Overrides: overrides})
	for _, tier := range tiers {
		r.apply(tier)
	}
}
