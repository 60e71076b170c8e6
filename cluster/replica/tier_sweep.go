package replica

import (
	"log/slog"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log/remote"
)

// sweepIntervals is how many task intervals pass between listings of all that the cluster stores: an
// hour by default. They find what a deposed leader or a crash left behind.
const sweepIntervals = 120

const (
	// confirmationLasts is how long a sweep deletes on the strength of one check of the claims.
	confirmationLasts = time.Second
	// maxKeptNames bounds the lines that one sweep logs about another history's objects.
	maxKeptNames = 30
)

// orphaned reports whether this history has uploaded an object, which is in no tier and can never enter one.
// That stays true for as long as the owner does, so any broker that the claims confirm may act on it.
func orphaned(image *metadata.Image, id metadata.PartitionID, k remote.Key) bool {
	if !image.TierOwner.Uploaded(id, k) || k.Since > image.Index {
		return false
	}
	state := image.Partition(id)
	if state == nil {
		return true
	}
	topic := image.Topic(id.Topic)
	tier := topic.Tier(id.Index)
	if image.TierOwner.ID == remote.NoOwner && topic.Tiered() {
		return k.End <= tier.Start // without owners, what looks like a failed upload may be a copy's, or the original's
	}
	return !tier.Has(k) && (k.Uploader < state.LeaderEpoch || k.Uploader == state.LeaderEpoch && k.Base < tier.End)
}

// unexplainedInFormat1 reports whether a partition has no tier, in a cluster that has no owner either. Its objects may then
// be those of a topic that the original has and a copy lacks. Only a broker that has seen the deletion removes them.
func unexplainedInFormat1(image *metadata.Image, id metadata.PartitionID) bool {
	return image.TierOwner.ID == remote.NoOwner && (image.Partition(id) == nil || !image.Topic(id.Topic).Tiered())
}

// sweepsForAll reports whether this is the broker that sweeps what has no leader: the first active one.
func (t *tiers) sweepsForAll(image *metadata.Image) bool {
	for _, b := range image.Brokers() {
		if b.IsActive() {
			return b.ID == t.m.Config.ID && image.Counters.TierID != metadata.UUID{}
		}
	}
	return false
}

// review notes what a new image may have orphaned, apart from what a leader's own retention drops.
func (t *tiers) review(before, image *metadata.Image, changes metadata.Changes) {
	if t.m.Store == nil || image.Counters.TierID == (metadata.UUID{}) {
		return
	}
	newOwner := before.TierOwner.ID != image.TierOwner.ID
	t.ownership.start()
	if newOwner || before.Mark().Term != image.Mark().Term {
		signal(t.ownership.news)
	}
	if !t.sweepsForAll(image) {
		return
	}
	t.startSweeps()
	if changes.All || newOwner || !t.sweepsForAll(before) {
		t.sweepLater(storedAll(image).ClusterPrefix())
	}
	for id := range changes.Topics {
		// A topic that is in neither image came and went between the two.
		was, is := before.Topic(id), image.Topic(id)
		if was == nil && is == nil || was != nil && was.Tiered() && (is == nil || !is.Tiered()) {
			t.sweepLater(image.Stored(metadata.PartitionID{Topic: id}).TopicPrefix())
		}
	}
}

func (t *tiers) sweepLater(prefix string) {
	if t.m.Store != nil {
		t.unswept.add(prefix)
		t.startSweeps()
	}
}

func (t *tiers) runSweeps() {
	m, interval := t.m, t.m.Config.Tier.TaskInterval
	everything := time.NewTicker(sweepIntervals * min(interval, 24*time.Hour))
	defer everything.Stop()
	var retry <-chan time.Time
	failed := map[string]struct{}{}
	for {
		select {
		case <-m.ctx.Done():
			return
		case <-t.unswept.added:
		case <-everything.C:
			if image := m.image.Load(); t.sweepsForAll(image) {
				t.unswept.add(storedAll(image).ClusterPrefix())
			}
		case <-retry:
			for prefix := range failed {
				t.unswept.add(prefix)
			}
			retry = nil
			clear(failed)
		}
		for prefix := range t.unswept.take() {
			err := t.sweep(prefix)
			if err == nil || m.ctx.Err() != nil {
				continue
			}
			failed[prefix] = struct{}{}
			if !isWithheld(err) {
				t.failures.Add(1)
				if retry == nil {
					m.Logger.Warn("deleting from the tier failed and will be tried again", "error", err)
				}
			}
			if retry == nil {
				retry = time.After(interval)
			}
		}
	}
}

// sweep deletes the orphans under a prefix. A sweep of the whole cluster also names what another history has left.
func (t *tiers) sweep(prefix string) error {
	if err := t.ownership.withheld(); err != nil {
		return err
	}
	var (
		m         = t.m
		confirmed = metadata.Empty()
		expires   time.Time
		kept      keptObjects
	)
	wholeCluster := prefix == storedAll(m.image.Load()).ClusterPrefix()
	err := m.Store.List(m.ctx, prefix, func(name string) (err error) {
		of, key, ours := remote.ParseName(name)
		image, id := m.image.Load(), metadata.PartitionID{Topic: of.Topic, Index: of.Index}
		if !ours || of.Cluster != image.Counters.TierID {
			return nil
		}
		if !image.TierOwner.Uploaded(id, key) || wholeCluster && unexplainedInFormat1(image, id) {
			kept.add(name)
			return nil
		}
		if !orphaned(image, id, key) {
			return nil
		}
		if !time.Now().Before(expires) || !orphaned(confirmed, id, key) {
			confirmed, err = t.ownership.confirm(m.ctx)
			if err != nil {
				return err
			}
			expires = time.Now().Add(confirmationLasts)
		}
		if !orphaned(confirmed, id, key) {
			return nil // the check has taken the tier over, and the object is now the former owner's
		}
		return m.Store.Delete(m.ctx, name)
	})
	if err != nil || !wholeCluster || kept.count == t.named {
		return err
	}
	if _, err := t.ownership.confirm(m.ctx); err != nil {
		return err // to a copy, all that the original goes on to upload is unknown
	}
	t.named = kept.count
	kept.log(m.Logger)
	return nil
}

// keptObjects are those that the cluster did not upload, and so leaves alone.
type keptObjects struct {
	count int
	first []string
}

func (k *keptObjects) add(name string) {
	k.count++
	if len(k.first) < maxKeptNames {
		k.first = append(k.first, name)
	}
}

func (k *keptObjects) log(logger *slog.Logger) {
	for _, name := range k.first {
		logger.Warn("the tier has an object that this cluster does not know; it is kept", "object", name)
	}
	if k.count > len(k.first) {
		logger.Warn("more unknown objects are kept in the tier", "objects", k.count-len(k.first))
	}
}
