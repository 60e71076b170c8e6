package replica

import (
	"context"
	"time"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/cluster/replica/isr"
	"github.com/kserve-broker/kserve/log"
)

func (p *Partition) view(now time.Time) isr.View {
	return isr.View{
		Image: p.m.Image(), Bounds: p.log.Bounds(), Now: now,
		MaxLag: p.m.Config.ReplicaLagTime, MaxLagMessages: p.m.Config.ReplicaLagMessages,
	}
}

// reviewISR queues a led partition for a proposal, if it needs one.
func (p *Partition) reviewISR(now time.Time) {
	if p.lead.Review(p.view(now)) {
		p.m.proposing.Add(p)
	}
}

// watchLag has a led partition checked for lag for as long as an in-sync follower is behind.
func (p *Partition) watchLag() {
	if !p.lead.watched && p.lead.AnyBehind(p.log.Bounds()) {
		p.lead.watched = true
		p.m.behind.Add(p)
	}
}

// runLagChecks reviews the ISRs of the partitions that have a follower behind. It sleeps while there are none.
func (m *Manager) runLagChecks() {
	interval := min(m.Config.ReplicaLagTime/8, time.Second)
	pace := backoff.New(interval, interval)
	for m.behind.Await(m.ctx) && pace.Sleep(m.ctx) {
		now := time.Now()
		for p := range m.behind.Take() {
			p.mu.Lock()
			if p.lead != nil {
				p.lead.watched = false
				p.reviewISR(now)
				p.watchLag()
			}
			p.mu.Unlock()
		}
	}
}

// runAlterPartition sends the ISR proposals of all partitions to the controller, one request at a time.
func (m *Manager) runAlterPartition() {
	retry := backoff.New(5*time.Millisecond, 500*time.Millisecond)
	for m.proposing.Await(m.ctx) {
		var (
			partitions []*Partition
			changes    []controller.ISRChange
		)
		for p := range m.proposing.Take() {
			if change, ok := p.proposal(time.Now()); ok {
				partitions, changes = append(partitions, p), append(changes, change)
			}
		}
		if len(changes) == 0 {
			continue
		}
		ctx, cancel := context.WithTimeout(m.ctx, m.Config.SessionTimeout)
		rejections, err := m.Controller.AlterPartition(ctx, controller.ISRChanges{Sender: m.sender(), Changes: changes})
		cancel()
		allAccepted := true
		for i, p := range partitions {
			if err == nil && rejections[i] == nil {
				p.recordAcceptance(changes[i])
			} else {
				allAccepted = false
				m.proposing.Add(p)
			}
		}
		if allAccepted {
			retry.Reset()
		} else {
			retry.Sleep(m.ctx)
		}
	}
}

// proposal returns the ISR change that the leader wants, if it wants one.
func (p *Partition) proposal(now time.Time) (controller.ISRChange, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lead == nil || !p.lead.Review(p.view(now)) {
		return controller.ISRChange{}, false
	}
	return p.lead.Proposal(p.id, p.m.sender(), p.view(now)), true
}

// recordAcceptance notes that the controller has accepted a proposal. The ISR changes here only when an image brings
// it.
func (p *Partition) recordAcceptance(change controller.ISRChange) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lead != nil {
		p.lead.RecordAcceptance(change)
	}
}

// maxLoggedISRChanges bounds the lines that are logged for one image, as the loss of a broker can change every ISR.
const maxLoggedISRChanges = 10

// logISRChange tells the operator that the ISR of a partition led here has changed.
func (m *Manager) logISRChange(id log.ID, before, after []ids.Node) {
	m.isrChanges++
	if m.isrChanges <= maxLoggedISRChanges {
		m.Logger.Info("the ISR changed", "partition", id.String(), "from", before, "to", after)
	}
}
