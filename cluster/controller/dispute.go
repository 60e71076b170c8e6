package controller

import (
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/protocol/record"
)

// handleLogReport takes a partition offline if the report disputes its current leader. In any case it tries an
// election, which the report may have made possible.
func (d *decision) handleLogReport(from ids.Node, report *LogReport) {
	p := d.Partition(report.Partition)
	if p == nil {
		return
	}
	c := d.edit(p)
	if report.Condition == Disputing && report.LeaderEpoch == p.LeaderEpoch && !offline(p) && p.HasReplica(from) {
		d.warn("%s: its leader, broker %d, lacks records that broker %d has as committed; the logs are compared to elect the complete one",
			d.name(p), p.Leader, from)
		c.distrustAll()
	}
	d.commit(c)
}

// distrustAll takes a partition offline for a recovery. The leader's followers are distrusted too, because they may
// have copied its incomplete log.
func (c *partitionChange) distrustAll() {
	c.ISR, c.Eligible, c.LastKnown = nil, nil, union(union(c.LastKnown, c.Eligible), c.ISR)
}

// completeReplicas returns the replicas whose reported logs hold all that any of the reports shows to be committed.
// There is none if a leader that had lost committed records has committed others in their place.
func (d *decision) completeReplicas(c *partitionChange) []ids.Node {
	readable := d.readableReplicas(c)
	claimants := without(readable, c.Elections.Overruled...)
	return filter(readable, func(id ids.Node) bool {
		return !slices.ContainsFunc(claimants, func(other ids.Node) bool {
			return !d.reportWithStartEpoch(c, id).holdsCommitted(d.sessions.report(other, c.before))
		})
	})
}

// reportWithStartEpoch returns a replica's report, and fills in the start epoch if a reset of the log has left it
// unknown. Unless the replica is a last known one, nothing shows that it has followed a leader since the last
// recovery, so its start is assumed to be older than that recovery.
func (d *decision) reportWithStartEpoch(c *partitionChange, id ids.Node) *LogReport {
	r := d.sessions.report(id, c.before)
	if r.StartEpoch != record.NoEpoch || c.before.Elections.RecoveredIn == 0 || slices.Contains(c.LastKnown, id) {
		return r
	}
	dated := *r
	dated.StartEpoch = c.before.Elections.RecoveredIn - 1
	return &dated
}

// readableReplicas returns the replicas that have reported a readable log.
func (d *decision) readableReplicas(c *partitionChange) []ids.Node {
	return filter(c.Replicas, func(id ids.Node) bool {
		r := d.sessions.report(id, c.before)
		return r != nil && r.Condition == Readable
	})
}

// holdsCommitted reports whether the log reaches the other's high watermark, and agrees with it there as far as
// the two can tell. Two logs that agree on the epoch at one offset agree on everything before it.
func (r *LogReport) holdsCommitted(other *LogReport) bool {
	last := other.HighWatermark - 1
	if r.End <= last {
		return false
	}
	own, others := r.epochAt(last), other.epochAt(last)
	if last < r.Start {
		return r.mayHaveDeleted(others)
	}
	return own == others || own == record.NoEpoch || others == record.NoEpoch
}

// mayHaveDeleted reports whether a record of the given epoch may have been deleted from the start of the log. Epochs
// rise with offsets, so a record of a later epoch than the start's cannot have been.
func (r *LogReport) mayHaveDeleted(epoch record.Epoch) bool {
	told := r.HighWatermark > 0 && r.StartEpoch != record.NoEpoch
	return !told || epoch <= r.StartEpoch
}

// epochAt returns the leader epoch in force at an offset, or NoEpoch outside the log.
func (r *LogReport) epochAt(offset record.Offset) record.Epoch {
	for _, e := range slices.Backward(r.Epochs) {
		if r.Start <= offset && offset < e.End {
			return e.Epoch
		}
	}
	return record.NoEpoch
}
