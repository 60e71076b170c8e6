package metadata

import (
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/protocol/record"
)

// ElectionKind says why a leader was chosen, and so what is known of its log.
type ElectionKind int8

// The values are stored.
const (
	// UnrecordedElection stands for a partition's first leader, and for any that was elected below [Format2].
	UnrecordedElection ElectionKind = 0
	// RecoveryElection chose the most complete of the logs, when no replica was trusted. That lacks committed
	// records only if all the last known replicas have lost data.
	RecoveryElection ElectionKind = 1
	// UncleanElection declared that the committed records which the leader lacks are given up.
	UncleanElection ElectionKind = 2
	// UncleanRecovery is a recovery without the logs of the last known replicas, which were wiped, removed or put back.
	// Whatever only they held is lost.
	UncleanRecovery ElectionKind = 3

	// The remaining kinds chose a replica that holds every committed record.

	// ISRElection chose a member of the ISR in place of a leader that had left it.
	ISRElection ElectionKind = 4
	// EligibleElection chose an eligible replica, as the ISR was empty.
	EligibleElection ElectionKind = 5
	// PreferredElection restored the preferred leader in the controller's periodic rebalance.
	PreferredElection ElectionKind = 6
	// RequestedElection is a preferred election that a client asked for.
	RequestedElection ElectionKind = 7
	// ReassignmentElection replaced a leader that a reassignment took off the partition.
	ReassignmentElection ElectionKind = 8
	// DiskElection replaced a leader whose disk takes no writes.
	DiskElection ElectionKind = 9
)

// Unclean reports whether committed records may have been given up.
func (k ElectionKind) Unclean() bool { return k == UncleanElection || k == UncleanRecovery }

// Election is one election of a partition's leader.
type Election struct {
	Kind   ElectionKind
	Leader ids.Node
	// Epoch is the leader epoch that it began.
	Epoch record.Epoch
}

// Fields implements [wire.Struct].
func (e *Election) Fields(c *wire.Codec) {
	wire.Int(c, &e.Kind)
	wire.Int(c, &e.Leader)
	wire.Int(c, &e.Epoch)
}

// Elections holds what a replica needs to know about the partition's past elections, however long it was away. It is
// zero below [Format2].
type Elections struct {
	// Last is the kind of the last election.
	Last ElectionKind
	// RecoveredIn is the leader epoch that the last recovery began, or 0. A record of an earlier epoch that the
	// leader lacks may have been acknowledged, whatever the high watermark of its replica says.
	RecoveredIn record.Epoch
	// Heard holds the replicas whose logs the last recovery compared. Overruled holds those that lost an unclean
	// election. Only a replica in one of these lists may truncate committed records, and it leaves the list when it
	// joins the ISR.
	Heard, Overruled []ids.Node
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
func (im *Image) Needed(p *Partition) []ids.Node {
	if len(p.LastKnown) > 0 && !p.Elections.AwaitsAll {
		return p.LastKnown
	}
	return slices.DeleteFunc(slices.Clone(p.Replicas), func(id ids.Node) bool { return im.Broker(id) == nil })
}

// Awaited returns the brokers that are down and that a leaderless partition waits for. If all the needed replicas are
// active and there is still no leader, their logs lack records, so it waits for every replica that is down.
func (im *Image) Awaited(p *Partition) []ids.Node {
	if len(p.ISR) > 0 {
		return nil
	}
	needed := p.Eligible
	if len(needed) == 0 {
		needed = im.Needed(p)
	}
	if !slices.ContainsFunc(needed, func(id ids.Node) bool { return !im.Broker(id).IsActive() }) {
		needed = slices.DeleteFunc(slices.Clone(p.Replicas), func(id ids.Node) bool { return im.Broker(id) == nil })
	}
	return slices.DeleteFunc(slices.Sorted(slices.Values(needed)), func(id ids.Node) bool { return im.Broker(id).Live() })
}
