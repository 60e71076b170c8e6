package replica

import (
	"maps"
	"slices"

	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

// reportedEpochs is how much of a log's epoch history a report carries. With more, the controller
// could show one log to extend another that lies still further behind it.
const reportedEpochs = 8

// LogReports describes the replicas of the partitions that have no leader, so that the controller
// can elect the most complete.
func (m *Manager) LogReports() (reports []controller.LogReport) {
	m.mu.RLock()
	leaderless := slices.Collect(maps.Keys(m.leaderless))
	m.mu.RUnlock()
	for _, p := range leaderless {
		if report, ok := p.logReport(); ok {
			reports = append(reports, report)
		}
	}
	return reports
}

// ReportsChanged signals that LogReports has changed for another reason than a new image.
func (m *Manager) ReportsChanged() <-chan struct{} { return m.reports }

func (p *Partition) logReport() (controller.LogReport, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.state == nil || p.state.Leader != metadata.NoNode {
		return controller.LogReport{}, false
	}
	report := controller.LogReport{Partition: p.id, LeaderEpoch: p.state.LeaderEpoch}
	if p.log == nil {
		// A log that may yet be recovered says nothing, and so is waited for.
		report.Damaged = true
		return report, isDamage(p.fault.cause)
	}
	bounds := p.log.Bounds()
	report.End = bounds.End
	for below := p.log.LastEpoch(); below >= 0 && len(report.Epochs) < reportedEpochs; {
		epoch, end := p.log.EpochEnd(below)
		if end <= bounds.Start || p.log.EpochAt(end-1) != epoch {
			break // no batch is of that epoch or an earlier one
		}
		report.Epochs = append(report.Epochs, controller.EpochEnd{Epoch: epoch, End: end})
		below = epoch - 1
	}
	return report, true
}
