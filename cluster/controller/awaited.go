package controller

import (
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
)

// warnOfAwaitedBrokers names the brokers that are down, and for which the partitions that a running broker has reported wait.
// It does so once for as long as any running broker waits for them.
func (d *decision) warnOfAwaitedBrokers(s *session, reports []LogReport) {
	var told []ids.Node
	for _, other := range d.sessions {
		told = union(told, other.awaited)
	}
	s.awaited = nil
	for _, report := range reports {
		p := d.Partition(report.Partition)
		if p == nil {
			continue
		}
		for _, id := range without(d.awaited(p), s.awaited...) {
			s.awaited = append(s.awaited, id)
			if !slices.Contains(told, id) {
				d.warn("%s has no leader, and waits for broker %d, which may hold committed records that no running broker has: start it, "+
					"or give those records up with `%s`; `kserve health` counts the partitions that wait",
					d.name(p), id, config.UncleanElectionLine(d.Topic(p.ID.Topic).Name))
			}
		}
	}
}

// awaited is [metadata.Image.Awaited], but names nobody while a report is on its way that may end the wait.
func (d *decision) awaited(p *metadata.Partition) []ids.Node {
	down := d.Awaited(p)
	needed := union(p.Eligible, d.Needed(p))
	certain := slices.ContainsFunc(down, func(id ids.Node) bool { return slices.Contains(needed, id) })
	unheard := func(id ids.Node) bool { return d.Broker(id).Live() && d.sessions.report(id, p) == nil }
	if !certain && slices.ContainsFunc(p.Replicas, unheard) {
		return nil
	}
	return down
}

// warnOfOfflinePartitions names the brokers for which partitions wait whose last running replica was on a broker that has
// just gone. No broker is left to report those.
func (d *decision) warnOfOfflinePartitions(gone ids.Node) {
	var awaited []ids.Node
	var example *metadata.Partition
	for p := range d.Partitions() {
		if p.HasReplica(gone) && !slices.ContainsFunc(p.Replicas, func(id ids.Node) bool { return d.Broker(id).Live() }) {
			awaited, example = union(awaited, d.Awaited(p)), p
		}
	}
	for _, id := range awaited {
		d.warn("partitions have no running replica, such as %s, and wait for broker %d: start it", d.name(example), id)
	}
}
