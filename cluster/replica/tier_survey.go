package replica

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/backoff"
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
	owner, k := &image.TierOwner, u.key
	if k.Owner != remote.NoOwner && k.Owner != owner.ID {
		return known // another owner's uploads are told by its claims
	}
	// A copy's index rises with each start, but where its format 1 ended does not.
	upgraded, horizon := k.Owner != owner.ID, image.Index
	if upgraded {
		horizon = owner.Since
	}
	topic, state := image.Topic(u.id.Topic), image.Partition(u.id)
	if state == nil || !topic.Tiered() {
		// The tier was deleted before the upgrade, or made after the copy was taken. The brokers that started
		// before the last one have moved the horizon, so what lies just below it may be either.
		blur := uint64(entriesPerStart * max(len(image.Brokers())-1, 0))
		if upgraded && k.Since+blur < horizon {
			return known
		}
		return later
	}
	switch tier := topic.Tier(u.id.Index); {
	case tier.Has(k):
		return known
	case k.Since > horizon || k.Uploader > state.LeaderEpoch || k.Base > tier.End:
		return later
	case k.Base == tier.End:
		return next
	}
	return known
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
	if pause := backoff.New(commitWait, commitWait); !pause.Sleep(ctx) {
		return nil, found, ctx.Err()
	}
	if image, err = o.catchUp(ctx); err != nil {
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
