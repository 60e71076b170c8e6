package tier

import (
	"log/slog"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica/workset"
	"github.com/kserve-broker/kserve/log/remote"
)

// sweepIntervals is how many task intervals pass between sweeps of all that the cluster stores, which is an hour by
// default. Those sweeps find what a deposed leader or a crash has left behind.
const sweepIntervals = 120

const (
	// confirmationLasts is how long a sweep goes on deleting after one check of the claims.
	confirmationLasts = time.Second
	// maxKeptNames bounds the lines that one sweep logs about another history's objects.
	maxKeptNames = 30
)

// orphaned reports whether the image's history has uploaded an object that is in no tier and can never enter one. That
// stays true as long as the owner stays the same, so any broker that has confirmed the ownership may delete the object.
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
		// Without owner ids, what looks like a failed upload may belong to a copy of the cluster, or to its original.
		return k.End <= tier.Start
	}
	return !tier.Has(k) && (k.Uploader < state.LeaderEpoch || k.Uploader == state.LeaderEpoch && k.Base < tier.End)
}

// unexplainedInFormat1 reports whether a partition has no tier, in a cluster that has no owner id either. Its objects
// may then belong to a topic that the original has and this copy lacks. So only a broker that has seen the deletion
// removes them.
func unexplainedInFormat1(image *metadata.Image, id metadata.PartitionID) bool {
	return image.TierOwner.ID == remote.NoOwner && (image.Partition(id) == nil || !image.Topic(id.Topic).Tiered())
}

// sweepsForAll reports whether this broker is the one that sweeps the objects which no leader looks after. That is the
// first active broker.
func (m *Manager) sweepsForAll(image *metadata.Image) bool {
	for _, b := range image.Brokers() {
		if b.IsActive() {
			return b.ID == m.Config.ID && image.Counters.TierID != metadata.UUID{}
		}
	}
	return false
}

// Apply starts the ownership checks, and schedules sweeps for what a new image may have orphaned. The caller has
// already given the image to its replicas. [Manager.Update] sees to the segments that a leader's own retention drops.
func (m *Manager) Apply(before, image *metadata.Image, changes metadata.Changes) {
	if m.Store == nil || image.Counters.TierID == (metadata.UUID{}) {
		return
	}
	newOwner := before.TierOwner.ID != image.TierOwner.ID
	m.ownership.start()
	if newOwner || before.Mark().Term != image.Mark().Term {
		workset.Signal(m.ownership.claimDue)
	}
	if !m.sweepsForAll(image) {
		return
	}
	m.startSweeps()
	if changes.All || newOwner || !m.sweepsForAll(before) {
		m.sweepLater(storedCluster(image).ClusterPrefix())
	}
	for id := range changes.Topics {
		// A topic that is in neither image came and went between the two.
		was, is := before.Topic(id), image.Topic(id)
		if was == nil && is == nil || was != nil && was.Tiered() && (is == nil || !is.Tiered()) {
			m.sweepLater(image.Stored(metadata.PartitionID{Topic: id}).TopicPrefix())
		}
	}
}

func (m *Manager) sweepLater(prefix string) {
	if m.Store != nil {
		m.unswept.Add(prefix)
		m.startSweeps()
	}
}

func (m *Manager) runSweeps() {
	interval := m.Config.Tier.TaskInterval
	everything := time.NewTicker(sweepIntervals * min(interval, 24*time.Hour))
	defer everything.Stop()
	var retry <-chan time.Time
	failed := map[string]struct{}{}
	for {
		select {
		case <-m.ctx.Done():
			return
		case <-m.unswept.Added:
		case <-everything.C:
			if image := m.Image(); m.sweepsForAll(image) {
				m.unswept.Add(storedCluster(image).ClusterPrefix())
			}
		case <-retry:
			for prefix := range failed {
				m.unswept.Add(prefix)
			}
			retry = nil
			clear(failed)
		}
		for prefix := range m.unswept.Take() {
			err := m.sweep(prefix)
			if err == nil || m.ctx.Err() != nil {
				continue
			}
			failed[prefix] = struct{}{}
			if !isUnowned(err) {
				m.failures.Add(1)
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

// sweep deletes the orphans under a prefix. A sweep of the whole cluster also logs the objects that another history has
// left.
func (m *Manager) sweep(prefix string) error {
	if err := m.ownership.knownUnowned(); err != nil {
		return err
	}
	var (
		confirmed = metadata.Empty()
		expires   time.Time
		kept      keptObjects
	)
	wholeCluster := prefix == storedCluster(m.Image()).ClusterPrefix()
	err := m.Store.List(m.ctx, prefix, func(name string) (err error) {
		of, key, ours := remote.ParseName(name)
		image, id := m.Image(), metadata.PartitionID{Topic: of.Topic, Index: of.Index}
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
			confirmed, err = m.ownership.confirm(m.ctx)
			if err != nil {
				return err
			}
			expires = time.Now().Add(confirmationLasts)
		}
		if !orphaned(confirmed, id, key) {
			return nil // The check has taken the tier over, so the object now belongs to the former owner.
		}
		return m.Store.Delete(m.ctx, name)
	})
	if err != nil || !wholeCluster || kept.count == m.unknownObjects {
		return err
	}
	if _, err := m.ownership.confirm(m.ctx); err != nil {
		return err // A copy would otherwise log every object that the original goes on to upload.
	}
	m.unknownObjects = kept.count
	kept.log(m.Logger)
	return nil
}

// keptObjects are the objects that the cluster did not upload, and so leaves alone.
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
