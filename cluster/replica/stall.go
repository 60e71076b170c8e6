package replica

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica/isr"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// A broker whose disk is stalled cannot apply metadata, so it does not learn which partitions the controller has taken from
// it. It assumes that those are all that have another trusted replica. It turns their requests away before these wait for a
// lock that the stalled operation holds.

var errHandedOver = errcode.New(kerr.KafkaStorageError, "This broker's disk is stalled, so another replica takes over.")

// SetStalled says whether the disk is stalled.
func (m *Manager) SetStalled(stalled bool) { m.stalled.Store(stalled) }

// Stalled reports whether the disk is stalled. Any call that uses a partition or the disk may then never return.
func (m *Manager) Stalled() bool { return m.stalled.Load() }

// Outdated reports whether the disk is stalled and other brokers may have taken over, so that this broker's metadata
// would send clients the wrong way.
func (m *Manager) Outdated() bool {
	image := m.Image()
	return m.Stalled() && slices.ContainsFunc(image.Brokers(), func(b *metadata.Broker) bool {
		return isr.MayTakeOver(image, m.Config.ID, b.ID)
	})
}

// HandedOver reports whether the disk is stalled and another replica may have taken a partition over.
func (m *Manager) HandedOver(id metadata.PartitionID) bool {
	if !m.stalled.Load() {
		return false
	}
	image := m.image.Load()
	state := image.Partition(id)
	return state != nil && isr.HasSuccessor(image, state, m.Config.ID)
}

// lockUnlessStalled takes the partition's mutex for a caller that only describes it. It reports false, rather than wait, if the
// mutex is held while the disk is stalled.
func (p *Partition) lockUnlessStalled() bool {
	if p.m.stalled.Load() {
		return p.mu.TryLock()
	}
	p.mu.Lock()
	return true
}
