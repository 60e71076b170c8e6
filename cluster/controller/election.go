package controller

import (
	"cmp"
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/record"
)

// elect finds a leader for a partition whose ISR does not hold one, or leaves it offline.
func (d *decision) elect(c *partitionChange) {
	c.Leader = d.leastBusy(c, c.ISR)
	if len(c.ISR) > 0 {
		c.election = metadata.ISRElection
		return // If no member is active, they are all starting, and will soon be active or fenced.
	}
	c.Leader = d.leastBusy(c, c.Eligible)
	if c.Leader != ids.NoNode {
		c.election = metadata.EligibleElection
		c.setISR([]ids.Node{c.Leader})
		return
	}
	if c.before.Leader != ids.NoNode || c.bumpLeaderEpoch {
		return // the replicas report their logs once they have seen the partition go offline
	}
	if len(c.Eligible) == 0 {
		d.recoverPartition(c)
	}
	if c.Leader != ids.NoNode {
		return
	}
	unheard := func(id ids.Node) bool {
		return d.Broker(id).Live() && d.mayReport(id) && d.sessions.report(id, c.before) == nil
	}
	if d.allowsUnclean(c) && !slices.ContainsFunc(c.Replicas, unheard) {
		d.electUnclean(c)
	}
}

func (d *decision) active(id ids.Node) bool { return d.Broker(id).IsActive() }

// leastBusy returns the active candidate that leads the fewest partitions, among those whose disks are in the best
// condition, or NoNode. Ties go to the one that comes first in the assignment.
func (d *decision) leastBusy(c *partitionChange, candidates []ids.Node) ids.Node {
	best := ids.NoNode
	better := func(id ids.Node) bool {
		return cmp.Or(d.compareDisks(id, best), cmp.Compare(d.Load(id).Leads, d.Load(best).Leads)) < 0
	}
	for _, id := range c.Replicas {
		if slices.Contains(candidates, id) && d.active(id) && (best == ids.NoNode || better(id)) {
			best = id
		}
	}
	return best
}

// recoverPartition elects a leader when no trusted replica is left, or leaves the partition offline.
func (d *decision) recoverPartition(c *partitionChange) {
	c.Leader = d.recoveryCandidate(c)
	if c.Leader == ids.NoNode {
		return
	}
	complete := d.completeReplicas(c)
	if len(complete) > 0 && !slices.Contains(complete, c.Leader) {
		c.Leader = d.leastBusy(c, d.mostComplete(c, complete))
	}
	if c.Leader == ids.NoNode {
		return
	}
	d.skipLostEpochs(c)
	c.Elections.RecoveredIn = c.LeaderEpoch + 1
	if len(complete) == 0 {
		// No log can hold both sets of records. Clients have continued with the newer set, so the older is set aside.
		c.declareUnclean()
		d.warn("%s: unclean election of broker %d, as the replicas have committed different records at the same offsets; "+
			"the others set aside the records that it lacks", d.name(c.before), c.Leader)
		return
	}
	c.election = metadata.RecoveryElection
	if len(c.LastKnown) == 0 || c.Elections.AwaitsAll {
		c.election = metadata.UncleanRecovery
	}
	c.Elections.Heard = d.readableReplicas(c)
	c.setISR([]ids.Node{c.Leader})
	switch {
	case c.election.Unclean():
		d.warn("%s: unclean recovery by broker %d, as the logs of the last in-sync replicas are gone or were replaced; "+
			"acknowledged records may be lost", d.name(c.before), c.Leader)
	case len(c.Replicas) > 1:
		d.info("%s: no replica is trusted; broker %d has the most complete log, and leads", d.name(c.before), c.Leader)
	}
}

// skipLostEpochs raises the leader epoch to the highest that any reported log has. A log can be ahead of the metadata
// only if the metadata was restored from an older copy, and no epoch may be used twice.
func (d *decision) skipLostEpochs(c *partitionChange) {
	for _, id := range d.readableReplicas(c) {
		r := d.sessions.report(id, c.before)
		c.LeaderEpoch = max(c.LeaderEpoch, r.StartEpoch) // An emptied log reports only this epoch.
		if len(r.Epochs) > 0 {
			c.LeaderEpoch = max(c.LeaderEpoch, r.lastEpoch())
		}
	}
}

// recoveryCandidate returns the replica with the most complete log. It returns NoNode while a replica that may hold
// committed records has not reported. The logs are compared with the reference replicas: the last known ones or, if
// their logs are gone, the replicas that stand in for them.
func (d *decision) recoveryCandidate(c *partitionChange) ids.Node {
	report := func(id ids.Node) *LogReport { return d.sessions.report(id, c.before) }
	silent := func(id ids.Node) bool { return report(id) == nil || report(id).Condition == Unavailable }

	committed, missing := d.lastKnownLogsMissing(c)
	c.Elections.AwaitsAll = c.Elections.AwaitsAll || missing
	needed, reference := d.Needed(&c.Partition), c.LastKnown
	if len(reference) == 0 { // All last known replicas were wiped.
		reference = needed
	}
	// Any other replica is waited for while its session lasts, even if it was fenced sooner: when
	// brokers die together, the order in which they are fenced says nothing about their logs.
	expected := func(id ids.Node) bool { return report(id) == nil && d.inSession(id) && d.mayReport(id) }
	if slices.ContainsFunc(needed, silent) || slices.ContainsFunc(c.Replicas, expected) {
		return ids.NoNode
	}
	if missing {
		reference = filter(needed, func(id ids.Node) bool { return report(id).HighWatermark >= committed })
	}
	best := d.mostComplete(c, reference)
	if len(best) == 0 {
		return ids.NoNode // Every reference log is damaged, and electing another would lose committed records.
	}
	// Another replica may have kept a tail that the reference replicas lost, but a newer epoch alone does not show
	// that. The epoch may come from a deposed leader whose batches were never committed, at offsets where older
	// batches have been committed since. So the replica's log must extend the best reference log.
	candidates := filter(c.Replicas, func(id ids.Node) bool {
		return slices.Contains(best, id) || !silent(id) && d.reportWithStartEpoch(c, id).extends(report(best[0]))
	})
	return d.leastBusy(c, d.mostComplete(c, candidates))
}

// lastKnownLogsMissing reports whether the logs of all the last known replicas are gone, and how far they were
// committed. Any replica that has committed as far can stand in for them.
func (d *decision) lastKnownLogsMissing(c *partitionChange) (committed record.Offset, missing bool) {
	for _, id := range c.LastKnown {
		r := d.sessions.report(id, c.before)
		if r == nil || r.Condition != Missing {
			return 0, false
		}
		committed = max(committed, r.HighWatermark)
	}
	return committed, len(c.LastKnown) > 0
}

// mostComplete returns those candidates whose reported logs are the most complete.
func (d *decision) mostComplete(c *partitionChange, candidates []ids.Node) (best []ids.Node) {
	var top *LogReport
	for _, id := range candidates {
		switch r := d.sessions.report(id, c.before); {
		case r == nil || r.Condition != Readable:
		case top == nil || r.compare(top) > 0:
			top, best = r, []ids.Node{id}
		case r.compare(top) == 0:
			best = append(best, id)
		}
	}
	return best
}

func (d *decision) allowsUnclean(c *partitionChange) bool {
	return d.cfg.Topic(d.Dynamic(d.cfg.ID), d.Topic(c.ID.Topic).Overrides).UncleanLeaderElection
}

// electUnclean elects the most complete active replica, though committed records may be lost.
func (d *decision) electUnclean(c *partitionChange) {
	c.Leader = d.leastBusy(c, d.mostComplete(c, filter(c.Replicas, d.active)))
	if c.Leader != ids.NoNode {
		d.skipLostEpochs(c)
		c.declareUnclean()
		d.warn("%s: unclean election of broker %d; acknowledged records may be lost", d.name(c.before), c.Leader)
	}
}

// compare orders logs by the epoch of their last batch, then by their end. Retention can empty a
// log, which then has no last batch; only its end says how far it had come.
func (r *LogReport) compare(other *LogReport) int {
	if len(r.Epochs) == 0 || len(other.Epochs) == 0 {
		return cmp.Or(cmp.Compare(r.End, other.End), cmp.Compare(len(r.Epochs), len(other.Epochs)))
	}
	return cmp.Or(cmp.Compare(r.lastEpoch(), other.lastEpoch()), cmp.Compare(r.End, other.End))
}

func (r *LogReport) lastEpoch() record.Epoch { return r.Epochs[0].Epoch }

// extends reports whether the log is known to hold all of the other. Two logs that agree on the
// epoch at one offset agree on everything before it.
func (r *LogReport) extends(other *LogReport) bool {
	if len(other.Epochs) == 0 {
		return r.End >= other.End
	}
	if r.Start >= other.End { // Records below a log's start were committed.
		return r.mayHaveDeleted(other.lastEpoch())
	}
	return slices.ContainsFunc(r.Epochs, func(e EpochEnd) bool { return e.Epoch == other.lastEpoch() && e.End >= other.End })
}
