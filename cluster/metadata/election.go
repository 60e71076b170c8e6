package metadata

import (
	"slices"

	"github.com/kserve-broker/kserve/internal/wire"
	"github.com/kserve-broker/kserve/protocol/record"
)

// ElectionKind says what is known of the log of an elected leader.
type ElectionKind int8

// The values are stored.
const (
	// CleanElection chose a replica that holds every committed record.
	CleanElection ElectionKind = 0
	// RecoveryElection chose the most complete of the logs, when no replica was trusted. That lacks committed
	// records only if too many brokers have lost data.
	RecoveryElection ElectionKind = 1
	// UncleanElection declared that the committed records which the leader lacks are given up.
	UncleanElection ElectionKind = 2
)

// Elections is what a partition's elections mean for its replicas, however long those were away. It is zero
// below [Format2].
type Elections struct {
	// Last is the kind of the last election.
	Last ElectionKind
	// RecoveredIn is the leader epoch that the last recovery began, or 0. A record of an earlier epoch that the
	// leader lacks may have been acknowledged, whatever the high watermark of its replica says.
	RecoveredIn record.Epoch
	// Heard holds the replicas whose logs that recovery compared, and Overruled those that an unclean election
	// has passed over. Only these may cut committed records. Each leaves its list when it joins the ISR.
	Heard, Overruled []NodeID
	// AwaitsAll makes the next recovery wait for every replica, because the files of the only one that was
	// trusted are not those that it stopped with.
	AwaitsAll bool
}

// Fields implements [wire.Struct].
func (e *Elections) Fields(c *wire.Codec) {
	wire.Int(c, &e.Last)
	wire.Int(c, &e.RecoveredIn)
	wire.Ints(c, &e.Heard)
	wire.Ints(c, &e.Overruled)
	c.Bool(&e.AwaitsAll)
}

// Needed returns the replicas that a recovery must hear from: the last known ones, or else all that are registered.
func (im *Image) Needed(p *Partition) []NodeID {
	if len(p.LastKnown) > 0 && !p.Elections.AwaitsAll {
		return p.LastKnown
	}
	return slices.DeleteFunc(slices.Clone(p.Replicas), func(id NodeID) bool { return im.Broker(id) == nil })
}

// Awaited returns the brokers that are down, and for which a partition without a leader waits. If all that it needs
// are back and it still has none, their logs lack something, which any replica that is down may have.
func (im *Image) Awaited(p *Partition) []NodeID {
	if len(p.ISR) > 0 {
		return nil
	}
	needed := p.Eligible
	if len(needed) == 0 {
		needed = im.Needed(p)
	}
	if !slices.ContainsFunc(needed, func(id NodeID) bool { return !im.Broker(id).IsActive() }) {
		needed = slices.DeleteFunc(slices.Clone(p.Replicas), func(id NodeID) bool { return im.Broker(id) == nil })
	}
	return slices.DeleteFunc(slices.Sorted(slices.Values(needed)), func(id NodeID) bool { return im.Broker(id).Live() })
}
