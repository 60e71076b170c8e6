package controller

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// session is what the controller has heard from one run of a broker. None of it is in the log: a
// new controller starts every session afresh and learns the rest from the next heartbeats.
type session struct {
	heard   time.Time
	applied uint64
	logs    map[metadata.PartitionID]*LogReport
	// awaited holds the brokers that this broker's partitions wait for, and that a warning has named.
	awaited []ids.Node
	// internalTopics is nil until the first heartbeat.
	internalTopics []InternalTopicSettings
}

// sessions has an element for every broker that the last decision knew. A new registration replaces it.
type sessions map[ids.Node]*session

// renew restarts the sessions of all live brokers or, if all is false, only of those that have no session. A broker
// can lack one in the middle of a term too, because the image may show the next controller's registrations before
// this one learns that it was deposed.
func (s sessions) renew(image *metadata.Image, now time.Time, all bool) {
	for _, b := range image.Brokers() {
		unknown := s[b.ID] == nil
		if unknown {
			s[b.ID] = new(session)
		}
		if b.Live() && (all || unknown) {
			s[b.ID].heard = now
		}
	}
}

// report returns what a broker has said of its log since the partition lost its leader, or nil.
func (s sessions) report(id ids.Node, p *metadata.Partition) *LogReport {
	if s[id] != nil {
		if r := s[id].logs[p.ID]; r != nil && r.LeaderEpoch == p.LeaderEpoch {
			return r
		}
	}
	return nil
}

func (r *Registration) decide(d *decision) (wire.Struct, error) {
	b, old := r.Broker, d.Broker(r.Broker.ID)
	if old != nil && old.Incarnation == b.Incarnation {
		return nil, nil // a retry
	}
	counters := d.Counters
	counters.LastBrokerEpoch++
	b.Epoch, b.State = counters.LastBrokerEpoch, metadata.Starting
	d.emit(&counters)
	d.emit(&b)
	d.sessions[b.ID] = &session{heard: d.now}

	switch {
	case old == nil:
	case old.Directory != b.Directory:
		d.warn("broker %d is back with an empty disk; it will copy its replicas again", b.ID)
		d.eachReplica(b.ID, func(c *partitionChange) { c.dropWiped(b.ID) })
	case old.Epoch != r.CleanEpoch && r.Marked:
		d.warn("broker %d is back with other files than it stopped with; it leaves every ISR until it has caught up", b.ID)
		d.eachReplica(b.ID, func(c *partitionChange) { c.distrustReplacedFiles(b.ID) })
	case old.Epoch != r.CleanEpoch:
		d.info("broker %d is back after an unclean stop; it leaves every ISR until it has caught up", b.ID)
		d.eachReplica(b.ID, func(c *partitionChange) { c.distrust(b.ID) })
	default:
		// After a clean stop the broker's logs are complete, so it keeps its roles. As a leader it has forgotten its
		// followers' positions and the high watermark, which requires a new leader epoch.
		d.eachReplica(b.ID, func(c *partitionChange) { c.bumpLeaderEpoch = c.Leader == b.ID })
	}
	return nil, nil
}

func (h *Heartbeat) decide(d *decision) (wire.Struct, error) {
	b, err := d.sender(h.Sender)
	if err != nil {
		return nil, err
	}
	s := d.sessions[b.ID]
	s.heard, s.applied, s.internalTopics = d.now, h.Applied, h.InternalTopics
	s.logs = make(map[metadata.PartitionID]*LogReport, len(h.Logs))
	for i := range h.Logs {
		s.logs[h.Logs[i].Partition] = &h.Logs[i]
	}
	if len(h.Endpoints) > 0 && !slices.Equal(h.Endpoints, b.Endpoints) {
		b = new(*b)
		b.Endpoints = h.Endpoints
		d.emit(b)
	}
	if b.State != metadata.Stopped {
		b = d.setDisk(b, h.Disk)
	}

	switch {
	case b.State == metadata.Stopped:
	case h.Leaving:
		d.info("broker %d is stopping", b.ID)
		d.setState(b, metadata.Stopped)
	case b.State != metadata.Active && h.Applied > 0 && b.Disk != vfs.Stalled:
		if b.State == metadata.Fenced {
			d.info("broker %d is no longer fenced", b.ID)
		}
		d.setState(b, metadata.Active)
	default:
		for i := range h.Logs {
			d.handleLogReport(b.ID, &h.Logs[i])
		}
		d.warnOfAwaitedBrokers(s, h.Logs)
	}
	return nil, nil
}

// unregister takes a broker out of the cluster. Its assignments stay, as in Kafka, but nothing
// waits for its logs any more, and if it returns it has to catch up like a new one.
func (d *decision) unregister(id ids.Node) error {
	if d.Broker(id) == nil {
		return errcode.New(kerr.BrokerIDNotRegistered, "Broker %d is not registered.", id)
	}
	if assigned := d.Load(id).Replicas; assigned > 0 {
		d.warn("broker %d is unregistered with %d replicas assigned to it: reassign their partitions", id, assigned)
	} else {
		d.info("broker %d is unregistered", id)
	}
	d.emit(&metadata.BrokerRemoved{ID: id})
	if len(d.Overrides(id)) > 0 {
		d.emit(&metadata.BrokerOverrides{Broker: id})
	}
	delete(d.sessions, id)
	d.eachReplica(id, func(c *partitionChange) { c.dropWiped(id) })
	return nil
}

// inSession reports whether a broker that has not asked to leave was heard from recently.
func (d *decision) inSession(id ids.Node) bool {
	b := d.Broker(id)
	return b != nil && b.State != metadata.Stopped && d.now.Sub(d.sessions[id].heard) < d.cfg.SessionTimeout
}

// expireSessions fences the brokers that have been silent for too long.
func (d *decision) expireSessions() {
	for _, b := range d.Brokers() {
		if b.Live() && !d.inSession(b.ID) {
			d.warn("broker %d is fenced: no heartbeat for %v", b.ID, d.cfg.SessionTimeout)
			d.setState(b, metadata.Fenced)
		}
	}
}

// fenceGone fences a broker whose process is known to have ended.
func (d *decision) fenceGone(gone Sender) {
	if b, err := d.sender(gone); err == nil && b.Live() {
		d.warn("broker %d is fenced: nothing listens at %s", b.ID, b.PeerAddr())
		d.setState(b, metadata.Fenced)
	}
}

// setState records a broker's new state and what follows from it: one that is not live leaves
// every ISR, and either way an election may have become possible.
func (d *decision) setState(old *metadata.Broker, state metadata.BrokerState) {
	b := *old
	b.State = state
	d.emit(&b)
	d.eachReplica(b.ID, func(c *partitionChange) {
		if !b.Live() {
			c.dropFromISR(b.ID)
		}
	})
	if !b.Live() {
		d.warnOfOfflinePartitions(b.ID)
	}
}

// eachReplica edits every partition that is assigned to a broker.
func (d *decision) eachReplica(id ids.Node, edit func(*partitionChange)) {
	for p := range d.Partitions() {
		if p.HasReplica(id) {
			c := d.edit(p)
			edit(c)
			d.commit(c)
		}
	}
}
