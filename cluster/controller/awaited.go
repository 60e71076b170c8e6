package controller

import (
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
)

// warnOfAwaitedBrokers logs a warning for each broker that is down and that a reported partition needs for its
// election. The warning for one broker is not repeated while any session still waits for it.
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

// awaited is like [metadata.Image.Awaited], but returns nothing while a live replica has yet to send a report that
// could end the wait.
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

// warnOfOfflinePartitions warns about the partitions whose last running replica was on the broker that has just gone,
// and names the brokers that they wait for. No heartbeat will report those partitions.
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
