package tier

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/log/remote"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// commitWait gives the uploads that a listing has found time to reach the metadata.
	commitWait = time.Second
	// maxAuditPause bounds the pause between audits that fail. Each audit lists all that the cluster stores.
	maxAuditPause = time.Hour
)

// unknownSegment begins the reason for a denial. The segment's name follows it.
const unknownSegment = "the data directory is behind its store, which holds the unknown segment "

// An audit takes the place of the claims in a store that has none, such as one written in format 1. It compares the
// objects themselves with the metadata. Once it has passed, it is not repeated in this run of the broker.
type audit struct {
	passed bool
	// ahead names an upload that has shown the cluster to be behind its store. It is never cleared.
	ahead string
	// denial is the outcome of the last audit that left a doubt. It holds from at until the pause is over or the owner
	// changes.
	denial *notOwnerError
	at     time.Time
	pause  time.Duration
}

// upload names the three objects of a segment.
type upload struct {
	id  metadata.PartitionID
	key remote.Key
}

// provenance is what the metadata alone says of a whole upload in a store without claims.
type provenance int8

const (
	// known uploads are in a tier, or were given up.
	known provenance = iota
	// next uploads begin where their tier ends. Either their commit was interrupted, or it is in a later history.
	// Those past the end of an empty tier count too, since they may be left from before tiering was last switched off.
	next
	// later uploads were made by a history that has gone further than this one.
	later
)

// provenanceOf classifies an upload. It counts the upload against the image's history only if that history cannot have
// made it.
func provenanceOf(image *metadata.Image, u upload) provenance {
	var tier metadata.Tier
	topic, state := image.Topic(u.id.Topic), image.Partition(u.id)
	tiered := state != nil && topic.Tiered()
	if tiered {
		tier = topic.Tier(u.id.Index)
	}
	// Switching tiering off raises the leader epoch, so a tier that began in a later one was empty for this upload.
	empty := tier.Len() == 0 || tier.At(0).Uploader > u.key.Uploader
	switch owner := &image.TierOwner; {
	case tier.Has(u.key):
		return known
	case u.key.Owner == owner.ID && tiered:
		return provenanceAt(u.key, image.Index, state.LeaderEpoch, tier.End, empty)
	case u.key.Owner == owner.ID:
		return provenanceWithoutTier(u.key, image.Index)
	case u.key.Owner != remote.NoOwner:
		return known // Another owner's claims speak for its uploads.
	}
	origin := provenanceInFormat1(&image.TierOwner, u, tiered && (empty || tier.At(0).Owner != remote.NoOwner))
	if origin == next && (!tiered || tier.End > u.key.Base) {
		return known // The upload has been repeated, or its records have been deleted.
	}
	return origin
}

// provenanceWithoutTier judges an upload of a partition that has no tier at an index. If the partition existed
// before that, the upload is what a deletion has left.
func provenanceWithoutTier(k remote.Key, index uint64) provenance {
	if k.Since < index {
		return known
	}
	return later
}

// provenanceAt compares an upload with a history that has reached a metadata index, and in which the partition has
// reached a leader epoch and its tier an end.
func provenanceAt(k remote.Key, index uint64, epoch record.Epoch, end record.Offset, empty bool) provenance {
	switch {
	case k.Since > index || k.Uploader > epoch || k.Base > end && !empty:
		return later
	case k.Base >= end:
		return next
	}
	return known
}

// provenanceInFormat1 compares an upload with the history as it was when it left format 1, since a copy adds
// entries and leader epochs of its own with each start.
func provenanceInFormat1(owner *metadata.TierOwner, u upload, empty bool) provenance {
	bound, wasTiered := owner.InheritedFrom(remote.NoOwner, u.id)
	if !wasTiered {
		return provenanceWithoutTier(u.key, owner.Since)
	}
	return provenanceAt(u.key, owner.Since, bound.Uploader, bound.End, empty)
}

// findings are what an audit holds against the cluster's history. Each string names an upload by its first object, or
// is empty.
type findings struct {
	// ahead is an upload that the history cannot have made.
	ahead string
	// missed is one whose records a follower on this broker lacks, and elsewhere is one that only another broker can
	// judge. Both doubts end when the partition's leader repeats the upload.
	missed, elsewhere string
	// interrupted has the first offset of each partition's last upload whose records are on this broker's disk. Repeating
	// the uploads is what ends the doubts of other brokers.
	interrupted map[metadata.PartitionID]record.Offset
}

// run returns nil if the store holds nothing that shows the cluster to be behind it.
func (a *audit) run(ctx context.Context, o *ownership) error {
	if a.passed {
		return nil
	}
	if a.ahead != "" {
		return a.giveUp(ctx, o)
	}
	if a.denial != nil && a.denial.owner != o.m.Image().TierOwner.ID {
		*a = audit{}
	}
	if time.Since(a.at) < a.pause {
		return a.denial
	}
	image, found, err := o.compareObjects(ctx)
	if err != nil {
		return fmt.Errorf("comparing the store with the metadata: %w", err)
	}
	a.ahead = found.ahead
	if a.ahead != "" {
		return a.giveUp(ctx, o)
	}
	doubted := cmp.Or(found.missed, found.elsewhere)
	if doubted == "" {
		a.passed = true
		return nil
	}
	denial := notOwner(unknownSegment+doubted, image, claims{})
	if found.missed == "" {
		denial.repeatable = found.interrupted
	}
	*a = audit{denial: denial, at: time.Now(), pause: min(max(2*a.pause, o.interval()), maxAuditPause)}
	return denial
}

// giveUp returns the denial for a cluster that is behind its store. From format 2 on, it first records that in the
// metadata.
func (a *audit) giveUp(ctx context.Context, o *ownership) error {
	image := o.m.Image()
	if owner := &image.TierOwner; owner.ID != remote.NoOwner && len(owner.Overridden) == 0 {
		if _, err := o.commit(ctx, controller.TierClaim{Owner: owner.ID, Behind: a.ahead}); err != nil {
			return fmt.Errorf("recording that the data directory is behind its store: %w", err)
		}
	}
	return notOwner(unknownSegment+a.ahead, image, claims{})
}

// compareObjects lists the cluster's objects, and looks into the uploads that the metadata does not know.
func (o *ownership) compareObjects(ctx context.Context) (*metadata.Image, findings, error) {
	image, found := o.m.Image(), findings{interrupted: map[metadata.PartitionID]record.Offset{}}
	objects := map[upload]int{}
	err := o.m.Store.List(ctx, storedCluster(image).ClusterPrefix(), func(name string) error {
		of, key, ours := remote.ParseName(name)
		u := upload{metadata.PartitionID{Topic: of.Topic, Index: of.Index}, key}
		if ours && !strings.HasSuffix(name, objstore.PartSuffix) && provenanceOf(image, u) != known {
			objects[u]++
		}
		return nil
	})
	if err != nil || len(objects) == 0 {
		return image, found, err
	}
	select {
	case <-time.After(commitWait):
	case <-ctx.Done():
		return nil, found, ctx.Err()
	}
	image, err = o.catchUp(ctx)
	if err != nil {
		return nil, found, err
	}
	for u, count := range objects {
		p, origin := o.m.Hosted(u.id), provenanceOf(image, u)
		name := image.Stored(u.id).Objects(u.key)[0]
		switch {
		case origin == known || count < remote.ObjectsPerSegment: // No history commits a part of an upload.
		case origin == later:
			found.ahead = name
		case p == nil && image.Topic(u.id.Topic).Overrides.CopyDisabled(): // No leader would repeat the upload.
		case p == nil:
			found.elsewhere = name
		default:
			before := replicaOf(p)
			same, err := o.holdsUpload(ctx, before.Log, image.Stored(u.id), u.key)
			if err != nil {
				// The error is not wrapped. It goes to the tasks of other partitions, which would take it for their own log's.
				return nil, found, fmt.Errorf("checking %s against its log: %s", name, err.Error())
			}
			switch {
			case same:
				found.interrupted[u.id] = max(found.interrupted[u.id], u.key.Base)
			case before.Leads && replicaOf(p).Leads: // Only committed records are uploaded, and a leader has them all.
				found.ahead = name
			default:
				found.missed = name
			}
		}
	}
	return image, found, nil
}

// replicaOf returns a copy of a partition's state, which may be out of date at once.
func replicaOf(p Partition) (r Replica) {
	p.WithLock(func(locked Replica) { r = locked })
	return r
}

// holdsUpload reports whether the log has the batch with which an upload ends, or has come past it and deleted it.
func (o *ownership) holdsUpload(ctx context.Context, l *log.Log, stored remote.Partition, k remote.Key) (bool, error) {
	if l == nil {
		return false, log.ErrOffline
	}
	if bounds := l.Bounds(); k.End <= bounds.Start || k.End > bounds.End {
		return k.End <= bounds.Start, nil
	}
	last, err := l.Read(k.End-1, k.End, 0, true)
	if last == nil {
		return false, err
	}
	batch := make([]byte, last.Len())
	_, err = last.ReadAt(batch, 0)
	last.Release()
	if err != nil {
		return false, err
	}
	return remote.EndsWith(ctx, o.m.Store, stored, k, batch)
}
