// Package leader serves share consumers from the partitions that a broker leads (KIP-932). Its Manager is what Kafka calls
// the SharePartitionManager. The rules are in package inflight, and the durable state is with the share coordinator.
//
// It promises that a record whose acknowledgement has been answered is never delivered again:
//
//   - An acknowledgement is answered only once the coordinator has committed it.
//   - A leader reads the state before it delivers anything. The coordinator then refuses the writes of earlier leaders.
//   - A leader proves that it still leads before each delivery, because its successor may have taken acknowledgements.
//
// Goroutines: request handlers call in. Each share partition that is in use has one goroutine, which loads its state, ends
// its locks and writes its changes. It has another while it sends dead letters.
//
// Locks, in order: Manager.mu, then partition.mu. Neither is held during I/O.
//
// The package is internal to the broker and may change in any release.
package leader

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/share"
	"github.com/kserve-broker/kserve/coordinator/share/inflight"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// maxPartitions bounds the share partitions that a broker has loaded. Each takes about 10 KB besides its records in flight.
const maxPartitions = 50_000

// Options are what a manager is made from.
type Options struct {
	Config    *config.Node
	Replicas  *replica.Manager
	Persister share.Persister
	// Confirm proves that a claim still holds. See [coordinator.Runtime.Confirm].
	Confirm func(context.Context, replica.Claim) error
	// Cluster and Dialer are for dead-letter topics.
	Cluster coordinator.Cluster
	Dialer  protocol.Dialer
	Logger  *slog.Logger
}

// Manager holds a broker's share sessions and share partitions.
type Manager struct {
	Options
	life    context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	letters letterSender

	mu     sync.Mutex
	groups map[string]*group
	// These are the totals of all groups.
	sessions, sessionEntries, partitions int
}

// group is what this broker has of one share group. Manager.mu guards it.
type group struct {
	id         string
	sessions   map[string]*Session // by member
	partitions map[metadata.PartitionID]*partition
}

// New returns a manager. It has no goroutine until a consumer fetches.
func New(opts Options) *Manager {
	m := &Manager{Options: opts}
	m.letters = newLetterSender(coordinator.Options{
		Config: opts.Config, Replicas: opts.Replicas, Cluster: opts.Cluster, Dialer: opts.Dialer, Logger: opts.Logger,
	})
	m.life, m.stop = context.WithCancel(context.Background())
	return m
}

// Apply drops the share partitions that this broker no longer leads in the same epoch.
func (m *Manager) Apply(image *metadata.Image) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, g := range m.groups {
		for _, p := range g.partitions {
			if !p.claim.HoldsIn(image) {
				m.dropLocked(p, kerr.NotLeaderForPartition)
			}
		}
	}
}

// Close drops all share partitions, and waits for their goroutines. It may be called again.
func (m *Manager) Close() {
	m.mu.Lock()
	m.stop()
	for _, g := range m.groups {
		for _, p := range g.partitions {
			m.dropLocked(p, kerr.NotLeaderForPartition)
		}
	}
	m.mu.Unlock()
	m.running.Wait()
	m.letters.peers.Close()
}

// Settings returns the settings that are in force for a group.
func (m *Manager) Settings(group string) config.ShareGroup {
	image := m.Replicas.Image()
	settings := m.Config.ShareGroups.Of(image.GroupOverrides(group))
	if image.Features.Level(metadata.ShareVersion) < deadLetterLevel {
		settings.DeadLetterTopic = ""
	}
	return settings
}

func rulesOf(s config.ShareGroup) inflight.Rules {
	return inflight.Rules{
		LockDuration: s.RecordLockDuration, DeliveryLimit: s.DeliveryCountLimit, MaxInFlight: s.MaxRecordLocks,
		RenewEnabled: s.RenewEnabled, DeadLetters: s.DeadLetterTopic != "",
	}
}

// loaded returns a share partition, or nil if it is neither loaded nor loading.
func (m *Manager) loaded(key share.Key) *partition {
	m.mu.Lock()
	defer m.mu.Unlock()
	if g := m.groups[key.Group]; g != nil {
		return g.partitions[key.Partition]
	}
	return nil
}

// load returns a share partition of a session's group, and starts to load it if need be.
func (m *Manager) load(s *Session, id metadata.PartitionID) (*partition, error) {
	key := share.Key{Group: s.group.id, Partition: id}
	if p := m.loaded(key); p != nil {
		return p, nil
	}
	hosted, err := m.Replicas.Partition(id)
	if err != nil {
		return nil, err
	}
	claim, err := hosted.Claim()
	if err != nil {
		return nil, err
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	switch p := s.group.partitions[id]; {
	case m.life.Err() != nil || s.ended.Load():
		return nil, kerr.NotLeaderForPartition
	case p != nil:
		return p, nil
	case m.partitions >= maxPartitions:
		return nil, errcode.New(kerr.UnknownServerError,
			"This broker already serves %d partitions to share groups. Spread the partitions over more brokers.", maxPartitions)
	}
	p := newPartition(m, key, claim)
	s.group.partitions[id] = p
	m.partitions++
	m.running.Go(p.run)
	return p, nil
}

// drop forgets a share partition. The requests that use it fail with the given error, and the next fetch loads it again.
func (m *Manager) drop(p *partition, why error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.dropLocked(p, why)
}

func (m *Manager) dropLocked(p *partition, why error) {
	if g := m.groups[p.key.Group]; g != nil && g.partitions[p.key.Partition] == p {
		delete(g.partitions, p.key.Partition)
		m.partitions--
		p.fail(why)
		m.forgetIfEmpty(g)
	}
}

func (g *group) inUse() bool { return len(g.sessions) > 0 }

// unloadIfIdle drops a share partition that nobody uses, once the coordinator knows all about it. Its state may then be
// reset or deleted without this broker hearing of it.
func (m *Manager) unloadIfIdle(p *partition) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if g := m.groups[p.key.Group]; g != nil && !g.inUse() && p.isSettled() {
		m.dropLocked(p, kerr.NotLeaderForPartition)
	}
}

// unloadIfUnused is unloadIfIdle for all of a group. The caller holds the mutex.
func (m *Manager) unloadIfUnused(g *group) {
	if g.inUse() {
		return
	}
	for _, p := range g.partitions {
		if p.isSettled() {
			m.dropLocked(p, kerr.NotLeaderForPartition)
		}
	}
	m.forgetIfEmpty(g)
}

func (m *Manager) forgetIfEmpty(g *group) {
	if !g.inUse() && len(g.partitions) == 0 {
		delete(m.groups, g.id)
	}
}

// PartitionAcknowledgements are a member's acknowledgements for one partition. They have passed [inflight.Check].
type PartitionAcknowledgements struct {
	Partition metadata.PartitionID
	Batches   []inflight.Acknowledgement
}

// Acknowledge returns an outcome for each partition, in order. Nil means that the coordinator has committed the
// acknowledgements. After COORDINATOR_NOT_AVAILABLE or NOT_LEADER_OR_FOLLOWER they may be committed or not.
func (m *Manager) Acknowledge(ctx context.Context, c Consumer, acks []PartitionAcknowledgements) []error {
	rules, now := rulesOf(m.Settings(c.Group)), time.Now()
	outcomes, writes := make([]error, len(acks)), make([]*write, len(acks))
	for i, a := range acks {
		if p := m.loaded(share.Key{Group: c.Group, Partition: a.Partition}); p != nil {
			writes[i], outcomes[i] = p.acknowledge(c.Member, a.Batches, rules, now)
		} else {
			outcomes[i] = errcode.New(kerr.UnknownTopicOrPartition,
				"This broker holds no records of the partition for the group. If its leader has changed, they will be delivered again.")
		}
	}
	for i, w := range writes {
		if w != nil {
			outcomes[i] = w.wait(ctx)
		}
	}
	return outcomes
}
