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

// watchLag is the chore that notices lag. It sleeps while no follower is behind.
func (m *Manager) watchLag() {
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

// proposeISRs is the chore that sends AlterPartition, one request at a time for all partitions.
func (m *Manager) proposeISRs() {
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
		refusals, err := m.Controller.AlterPartition(ctx, controller.ISRChanges{Sender: m.sender(), Changes: changes})
		cancel()
		allAccepted := true
		for i, p := range partitions {
			if err == nil && refusals[i] == nil {
				p.accepted(changes[i])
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

// proposal returns what the leader wants the ISR to be, if it has anything to ask.
func (p *Partition) proposal(now time.Time) (controller.ISRChange, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lead == nil || !p.lead.Review(p.view(now)) {
		return controller.ISRChange{}, false
	}
	return p.lead.Proposal(p.id, p.m.sender(), p.view(now)), true
}

// accepted stops further proposals until the accepted one arrives in an image. Only then does the
// ISR change here.
func (p *Partition) accepted(change controller.ISRChange) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lead != nil {
		p.lead.RecordAcceptance(change)
	}
}

// maxISRNotes bounds the lines that one image adds to the log, as a broker's loss can change the
// ISR of every partition.
const maxISRNotes = 10

// noteISR tells the operator that the ISR of a partition led here has changed.
func (m *Manager) noteISR(id log.ID, before, after []ids.Node) {
	m.isrNotes++
	if m.isrNotes <= maxISRNotes {
		m.Logger.Info("the ISR changed", "partition", id.String(), "from", before, "to", after)
	}
}
