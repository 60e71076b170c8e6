package replica

import (
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica/workset"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/log"
)

// hostedTopic is a topic that has, or has had, replicas here.
type hostedTopic struct {
	name       string
	cfg        *config.Topic
	partitions map[int32]*Partition
	volume     volumeCounter
}

// Apply brings the replicas in line with an image. The first image must come with changes.All, and must hold this run's
// registration. That makes it recent enough to decide which of the stored logs to keep.
func (m *Manager) Apply(image *metadata.Image, changes metadata.Changes) {
	m.applyMu.Lock()
	defer m.applyMu.Unlock()
	before := m.image.Swap(image)
	if m.epoch == metadata.NoBrokerEpoch {
		m.epoch = image.Broker(m.Config.ID).Epoch
		m.loadLogs(image)
		defer func() { m.recovered = nil }()
	}

	if image.Format() >= metadata.Format2 {
		m.logs.NoteApplied(m.assignmentIn(image))
	}

	topics := changes.Topics
	if changes.All {
		dynamic := image.Dynamic(m.Config.ID)
		m.logs.SetCleanup(m.Config.CleanupUnder(dynamic))
		rates := m.Config.Rates(dynamic)
		m.leaderThrottle.setRate(rates.Leader)
		m.followerThrottle.setRate(rates.Follower)
		topics = map[metadata.UUID]struct{}{}
		for id := range m.topics {
			topics[id] = struct{}{}
		}
		for t := range image.Topics() {
			topics[t.ID] = struct{}{}
		}
	}
	// Deletions come first: a new topic may need the directory of an old one of the same name.
	for id := range topics {
		if hosted := m.topics[id]; hosted != nil && image.Topic(id) == nil {
			for _, p := range hosted.partitions {
				m.remove(p)
			}
			m.unhost(id)
		}
	}
	for id := range topics {
		if t := image.Topic(id); t != nil {
			if hosted := m.topics[id]; hosted != nil {
				hosted.cfg = m.topicConfig(image, t)
			}
			for state := range t.Partitions() {
				m.applyPartition(image, t, state)
			}
		}
	}
	for id := range changes.Partitions {
		if t := image.Topic(id.Topic); t != nil {
			m.applyPartition(image, t, t.Partition(id.Index))
		}
	}
	if changes.Brokers {
		m.reviewFollowers()
	}
	if m.isrChanges > maxLoggedISRChanges {
		m.Logger.Info("more ISRs changed", "partitions", m.isrChanges-maxLoggedISRChanges)
	}
	m.isrChanges = 0
	m.Tier.Apply(before, image, changes)
	m.updateFetchers()
	m.sessions.metadataChanged()
	if len(m.undisposed) > 0 {
		workset.Signal(m.failed.Added)
	}
}

// ResignAll gives up every role for good, and keeps the logs. It is for a broker whose registration is gone, because
// images then no longer say what that broker may do.
func (m *Manager) ResignAll() {
	m.applyMu.Lock()
	defer m.applyMu.Unlock()
	for _, p := range m.Partitions() {
		p.stop()
		m.setFetcher(p, nil)
	}
	m.updateFetchers()
}

func (m *Manager) topicConfig(image *metadata.Image, t *metadata.Topic) *config.Topic {
	return m.Config.Topic(image.Dynamic(m.Config.ID), t.Overrides)
}

func (m *Manager) applyPartition(image *metadata.Image, t *metadata.Topic, state *metadata.Partition) {
	p := m.hosted(state.ID)
	if !state.HasReplica(m.Config.ID) {
		if p != nil {
			m.remove(p)
		}
		return
	}
	hosted := m.topics[t.ID]
	if hosted == nil {
		hosted = &hostedTopic{name: t.Name, cfg: m.topicConfig(image, t), partitions: map[int32]*Partition{}}
		m.host(t.ID, hosted)
	}
	if p == nil {
		p = &Partition{m: m, volume: &hosted.volume, id: state.ID, logID: log.ID{Topic: t.Name, TopicID: t.ID, Partition: state.ID.Index}}
		p.cfg.Store(hosted.cfg)
		m.openLog(p)
		hosted.partitions[state.ID.Index] = p
	}
	m.noteAssignment(p.logID, p.currentLog(), image)
	p.update(image, t, state, hosted.cfg)
	m.publish(p, state)
	m.assignFetcher(p, image, state)
	p.flushIfDue()
}

// publish makes a partition known to requests, fetchers and heartbeats.
func (m *Manager) publish(p *Partition, state *metadata.Partition) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.partitions[p.id] = p
	if m.disputes[p] != state.LeaderEpoch {
		delete(m.disputes, p)
	}
	if state.Leader == ids.NoNode {
		m.leaderless[p] = struct{}{}
	} else {
		delete(m.leaderless, p)
	}
}

// remove ends a replica and deletes its log.
func (m *Manager) remove(p *Partition) {
	m.mu.Lock()
	delete(m.partitions, p.id)
	delete(m.leaderless, p)
	m.mu.Unlock()
	delete(m.topics[p.id.Topic].partitions, p.id.Index)
	p.stop()
	m.mu.Lock()
	delete(m.disputes, p) // Its fetcher could raise a dispute until the replica was stopped.
	m.mu.Unlock()
	m.setFetcher(p, nil)
	m.dispose(p.logID, deleted)
}

// reviewFollowers reconsiders every ISR after a broker has changed state. A follower that caught up while it was fenced
// would otherwise never join, as it sends no further fetch for an idle partition.
func (m *Manager) reviewFollowers() {
	now := time.Now()
	for _, p := range m.Partitions() {
		p.mu.Lock()
		if p.lead != nil {
			p.reviewISR(now)
			p.lead.wakeWaiters() // The low watermark waits for active brokers only.
		}
		p.mu.Unlock()
	}
}

// assignFetcher hands a partition to the fetcher of its leader, if that is another broker.
func (m *Manager) assignFetcher(p *Partition, image *metadata.Image, state *metadata.Partition) {
	leader := image.Broker(state.Leader)
	if leader == nil || leader.ID == m.Config.ID {
		m.setFetcher(p, nil)
		return
	}
	f := m.fetchers[leader.ID]
	if f == nil || f.leader.Epoch != leader.Epoch {
		// A leader that registers again gets a new epoch for each of its partitions, so every partition of the old
		// fetcher is assigned again here.
		if f != nil {
			f.stop()
		}
		f = m.startFetcher(leader)
		m.fetchers[leader.ID] = f
	}
	m.setFetcher(p, f)
}

func (m *Manager) setFetcher(p *Partition, f *fetcher) {
	if old := p.fetcher; old != nil {
		old.assigned--
		old.changed.Add(p.id)
	}
	p.fetcher = f
	if f != nil {
		f.assigned++
		f.changed.Add(p.id)
		f.hasNew = true
	}
}

// updateFetchers stops the fetchers that have no partition left, and interrupts the parked fetch of those that have a
// new one.
func (m *Manager) updateFetchers() {
	for id, f := range m.fetchers {
		if f.assigned == 0 {
			f.stop()
			delete(m.fetchers, id)
		} else if f.hasNew {
			f.hasNew = false
			workset.Signal(f.interrupts)
		}
	}
}
