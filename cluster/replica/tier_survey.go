package replica

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log/remote"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// commitWait lets the uploads that a listing has found reach the metadata.
	commitWait = time.Second
	// maxSurveyPause bounds the pause between surveys that fail. Each lists all that the cluster stores.
	maxSurveyPause = time.Hour
	// entriesPerStart is how many entries a broker's start may add to the metadata.
	entriesPerStart = 3
)

// A survey stands in for the claims in a store that has none, as one of format 1: it compares the objects
// themselves with the metadata. Once it has passed, it is not repeated in this run of the broker.
type survey struct {
	passed bool
	// refusal is the last outcome, which stands for the same owner until the pause is over.
	refusal *notOwnerError
	owner   remote.Owner
	at      time.Time
	pause   time.Duration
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
	next
	// later uploads were made by a history that has gone further than this one.
	later
)

func provenanceOf(image *metadata.Image, u upload) provenance {
	var tier metadata.Tier
	topic, state := image.Topic(u.id.Topic), image.Partition(u.id)
	if state != nil {
		tier = topic.Tier(u.id.Index)
	}
	switch owner := &image.TierOwner; {
	case tier.Has(u.key):
		return known
	case u.key.Owner == owner.ID && (state == nil || !topic.Tiered()):
		return later
	case u.key.Owner == owner.ID:
		return provenanceAt(u.key, image.Index, state.LeaderEpoch, tier.End)
	case u.key.Owner == remote.NoOwner:
		return provenanceInFormat1(image, tier, u)
	}
	return known // another owner's uploads are told by its claims
}

// provenanceAt compares an upload with a history that has come to an index, and its partition to an epoch and an end.
func provenanceAt(k remote.Key, index uint64, epoch record.Epoch, end record.Offset) provenance {
	switch {
	case k.Since > index || k.Uploader > epoch || k.Base > end:
		return later
	case k.Base == end:
		return next
	}
	return known
}

// provenanceInFormat1 compares an upload with the history as it was when it left format 1. Nothing that a copy does
// afterwards, such as starting again or deleting the topic, can then make it look less behind.
func provenanceInFormat1(image *metadata.Image, tier metadata.Tier, u upload) provenance {
	owner := &image.TierOwner
	bound, wasTiered := owner.InheritedFrom(remote.NoOwner, u.id)
	if !wasTiered {
		// The tier was deleted before the upgrade, or made after the copy was taken. The brokers that started
		// before the last one have added entries, so what lies just before the upgrade may be either.
		if u.key.Since+uint64(entriesPerStart*max(len(image.Brokers())-1, 0)) < owner.Since {
			return known
		}
		return later
	}
	origin := provenanceAt(u.key, owner.Since, bound.Uploader, bound.End)
	if origin == next && tier.Len() > 0 && tier.Last().Owner == owner.ID {
		return known // a leader has found that it was interrupted, and has repeated it
	}
	return origin
}

// findings are what a survey has against a history.
type findings struct {
	// ahead is an upload that the history does not explain, and elsewhere is one that only a replica on
	// another broker could.
	ahead, elsewhere *upload
	// interrupted has the first offsets of uploads whose records are on this broker's disk. Repeating them is what
	// ends the doubts of other brokers.
	interrupted map[metadata.PartitionID]record.Offset
}

// run returns nil if the store holds nothing that shows the cluster to be behind it.
func (s *survey) run(ctx context.Context, o *ownership) error {
	if s.passed {
		return nil
	}
	if s.owner != o.m.image.Load().TierOwner.ID {
		*s = survey{}
	}
	if time.Since(s.at) < s.pause {
		return s.refusal
	}
	image, found, err := o.compareObjects(ctx)
	if err != nil {
		return fmt.Errorf("comparing the store with the metadata: %w", err)
	}
	unknown := found.ahead
	if unknown == nil {
		unknown = found.elsewhere
	}
	if unknown == nil {
		s.passed = true
		return nil
	}
	name := image.Stored(unknown.id).Objects(unknown.key)[0]
	refusal := notOwner("the data directory is behind its store, which holds the unknown segment "+name, image, claims{})
	if found.ahead == nil {
		refusal.repeatable = found.interrupted
	}
	*s = survey{refusal: refusal, owner: image.TierOwner.ID, at: time.Now(), pause: min(max(2*s.pause, o.interval()), maxSurveyPause)}
	return refusal
}

func (o *ownership) compareObjects(ctx context.Context) (*metadata.Image, findings, error) {
	image, found := o.m.image.Load(), findings{interrupted: map[metadata.PartitionID]record.Offset{}}
	objects := map[upload]int{}
	err := o.m.Store.List(ctx, storedAll(image).ClusterPrefix(), func(name string) error {
		of, key, ours := remote.ParseName(name)
		u := upload{metadata.PartitionID{Topic: of.Topic, Index: of.Index}, key}
		if ours && !strings.HasSuffix(name, remote.PartSuffix) && provenanceOf(image, u) != known {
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
		p, origin := o.m.hosted(u.id), provenanceOf(image, u)
		switch {
		case origin == known || count < remote.ObjectsPerSegment: // no history commits a part of an upload
		case origin == later:
			found.ahead = &u
		case p == nil:
			found.elsewhere = &u
		default:
			same, err := p.holdsUpload(ctx, image.Stored(u.id), u.key)
			if err != nil {
				return nil, found, err
			}
			if same {
				found.interrupted[u.id] = u.key.Base
			} else {
				found.ahead = &u
			}
		}
	}
	return image, found, nil
}

// holdsUpload reports whether the log has the batch with which an upload ends.
func (p *Partition) holdsUpload(ctx context.Context, stored remote.Partition, k remote.Key) (bool, error) {
	p.mu.Lock()
	l, err := p.log, p.check(record.NoEpoch, false)
	p.mu.Unlock()
	if l == nil {
		return false, err
	}
	if bounds := l.Bounds(); k.End <= bounds.Start || k.End > bounds.End {
		return false, nil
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
	return remote.EndsWith(ctx, p.m.Store, stored, k, batch)
}
