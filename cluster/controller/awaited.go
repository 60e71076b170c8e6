package controller

import (
	"slices"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/config"
)

// tellAwaited names the brokers that are down, and for which the partitions that a running broker has reported wait.
// It does so once for as long as any running broker waits for them.
func (d *decision) tellAwaited(s *session, reports []LogReport) {
	var told []metadata.NodeID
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

// awaited adds to [metadata.Image.Awaited] what only the reports show: that every complete log is on a broker that is down.
func (d *decision) awaited(p *metadata.Partition) []metadata.NodeID {
	down := d.Awaited(p)
	if len(down) > 0 || len(p.ISR) > 0 {
		return down
	}
	complete := d.complete(d.edit(p))
	if slices.ContainsFunc(complete, func(id metadata.NodeID) bool { return d.Broker(id).Live() }) {
		return nil
	}
	return complete
}
