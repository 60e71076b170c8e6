package replica

import (
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log/remote"
)

// sweepIntervals is how many task intervals pass between listings of all that the cluster stores: an
// hour by default. They find what a deposed leader or a crash left behind.
const sweepIntervals = 120

// orphaned reports whether an object is in no tier and can never enter one. That stays true under every
// later image, so any broker may act on it, however far behind it is.
func orphaned(image *metadata.Image, of remote.Partition, k remote.Key) bool {
	if of.Cluster != image.Counters.TierID || k.Since > image.Index {
		return false
	}
	state := image.Partition(metadata.PartitionID{Topic: of.Topic, Index: of.Index})
	if state == nil {
		return true
	}
	tier := image.Topic(of.Topic).Tier(of.Index)
	return !tier.Has(k) && (k.Uploader < state.LeaderEpoch || k.Uploader == state.LeaderEpoch && k.Base < tier.End)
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
	if t.m.Store == nil || !t.sweepsForAll(image) {
		return
	}
	t.startSweeps()
	if changes.All || !t.sweepsForAll(before) {
		t.sweepLater(image.Stored(metadata.PartitionID{}).ClusterPrefix())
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
				t.unswept.add(image.Stored(metadata.PartitionID{}).ClusterPrefix())
			}
		case <-retry:
			for prefix := range failed {
				t.unswept.add(prefix)
			}
			retry = nil
			clear(failed)
		}
		for prefix := range t.unswept.take() {
			if err := t.sweep(prefix); err != nil && m.ctx.Err() == nil {
				t.failures.Add(1)
				if failed[prefix] = struct{}{}; retry == nil {
					retry = time.After(interval)
					m.Logger.Warn("deleting from the tier failed and will be tried again", "error", err)
				}
			}
		}
	}
}

func (t *tiers) sweep(prefix string) error {
	m := t.m
	return m.Store.List(m.ctx, prefix, func(name string) error {
		if of, key, ours := remote.ParseName(name); ours && orphaned(m.image.Load(), of, key) {
			return m.Store.Delete(m.ctx, name)
		}
		return nil
	})
}
