package replica

import (
	"maps"
	"slices"
	"sort"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/cluster/replica/workset"
	"github.com/kserve-broker/kserve/protocol/record"
)

// LogReports describes the replicas of the partitions that have no leader, so that the controller can elect the most
// complete one. It also names the partitions whose leader this broker disputes.
func (m *Manager) LogReports() (reports []controller.LogReport) {
	m.mu.RLock()
	leaderless := slices.Collect(maps.Keys(m.leaderless))
	for p, epoch := range m.disputes {
		reports = append(reports, controller.LogReport{Partition: p.id, LeaderEpoch: epoch, Condition: controller.Disputing})
	}
	m.mu.RUnlock()
	for _, p := range leaderless {
		if report, ok := p.logReport(); ok {
			reports = append(reports, report)
		}
	}
	return reports
}

// dispute tells the controller, until the leader epoch ends, that the leader lacks records which are committed
// here. The caller holds the partition's mutex.
func (m *Manager) dispute(p *Partition) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.disputes[p] = p.state.LeaderEpoch
	workset.Signal(m.reports)
}

// ReportsChanged signals that LogReports has changed for another reason than a new image.
func (m *Manager) ReportsChanged() <-chan struct{} { return m.reports }

func (p *Partition) logReport() (controller.LogReport, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.state == nil || p.state.Leader != ids.NoNode {
		return controller.LogReport{}, false
	}
	report := controller.LogReport{Partition: p.id, LeaderEpoch: p.state.LeaderEpoch}
	if p.log == nil {
		switch highWatermark, missing := p.m.logs.Missing(p.logID); {
		case missing:
			report.Condition, report.HighWatermark = controller.Missing, highWatermark
		case isDamage(p.failure.cause):
			report.Condition = controller.Damaged
		default:
			report.Condition = controller.Unavailable
		}
		return report, true
	}
	bounds := p.log.Bounds()
	report.Start, report.End, report.HighWatermark = bounds.Start, bounds.End, bounds.HighWatermark
	report.StartEpoch = p.log.EpochAt(bounds.Start)
	for below := p.log.LastEpoch(); below >= 0; {
		epoch, end := p.log.EndOffsetForEpoch(below)
		if end <= bounds.Start || p.log.EpochAt(end-1) != epoch {
			break // No batch is of that epoch or an earlier one.
		}
		report.Epochs = append(report.Epochs, controller.EpochEnd{Epoch: epoch, End: end})
		below = epoch - 1
	}
	// A replica that began to copy in a compacted gap cannot tell which epoch those offsets had.
	if report.StartEpoch == record.NoEpoch && len(report.Epochs) > 0 {
		gap := sort.Search(int(bounds.End-bounds.Start), func(i int) bool {
			return p.log.EpochAt(bounds.Start+record.Offset(i)) != record.NoEpoch
		})
		first := bounds.Start + record.Offset(gap)
		report.StartEpoch = p.log.EpochAt(first)
		report.Epochs = append(report.Epochs, controller.EpochEnd{Epoch: record.NoEpoch, End: first})
	}
	// A tiered log may be empty while its records are in the tier. Its last epoch then distinguishes it from a log that
	// has the same end but has diverged.
	if last := p.log.LastEpoch(); p.tier != nil && len(report.Epochs) == 0 && last != record.NoEpoch {
		report.Epochs = []controller.EpochEnd{{Epoch: last, End: bounds.End}}
	}
	return report, true
}
