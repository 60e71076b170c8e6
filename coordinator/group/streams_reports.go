package group

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/coordinator/group/topology"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

const (
	// maxReportedBytes bounds what a shard keeps in memory of the task offsets and the topology descriptions that
	// streams applications send. The groups run without either, so going past it fails no heartbeat.
	maxReportedBytes = 32 << 20
	// taskOffsetBytes is the memory that one offset takes in a map, besides its subtopology's id.
	taskOffsetBytes = 64
)

// taskReport is how far a member's copies of state have come, and where their changelogs end. Each number is a sum over
// the changelogs of a task. The maps never change once they are made.
type taskReport struct {
	offsets, endOffsets map[topology.Task]int64
}

func reportIn(req *kmsg.StreamsGroupHeartbeatRequest) (r taskReport, err error) {
	r.offsets, err = offsetsByTask(req.TaskOffsets)
	if err == nil {
		r.endOffsets, err = offsetsByTask(req.TaskEndOffsets)
	}
	return r, err
}

// offsetsByTask returns nil for a list that is null.
func offsetsByTask(list []kmsg.TaskOffset) (map[topology.Task]int64, error) {
	if list == nil {
		return nil, nil
	}
	offsets := make(map[topology.Task]int64, len(list))
	for _, o := range list {
		offsets[topology.Task{Subtopology: o.SubtopologyID, Partition: o.Partition}] = o.Offset
	}
	if len(offsets) < len(list) {
		return nil, errcode.New(kerr.InvalidRequest, "A list of task offsets names a task more than once.")
	}
	return offsets, nil
}

func listOffsets(offsets map[topology.Task]int64) (list []kmsg.TaskOffset) {
	for _, task := range slices.SortedFunc(maps.Keys(offsets), topology.Task.Compare) {
		list = append(list, kmsg.TaskOffset{SubtopologyID: task.Subtopology, Partition: task.Partition, Offset: offsets[task]})
	}
	return list
}

// with returns the report with those lists replaced that a newer one has.
func (r taskReport) with(newer taskReport) taskReport {
	if newer.offsets != nil {
		r.offsets = newer.offsets
	}
	if newer.endOffsets != nil {
		r.endOffsets = newer.endOffsets
	}
	return r
}

func (r taskReport) size() (bytes int) {
	for _, offsets := range []map[topology.Task]int64{r.offsets, r.endOffsets} {
		for task := range offsets {
			bytes += taskOffsetBytes + len(task.Subtopology)
		}
	}
	return bytes
}

// keepReport replaces a member's report. If there is no room for the new one, the member is left with none.
func (s *shard) keepReport(m *streamsMember, r taskReport) {
	before := m.report.size()
	if !s.reserveReported(r.size() - before) {
		s.reportedBytes -= before
		r = taskReport{}
	}
	m.report = r
}

// reserveReported accounts for a change in what the shard keeps of reports, and reports false if there is no room for it.
func (s *shard) reserveReported(growth int) bool {
	if growth > 0 && (s.reportedBytes+growth > maxReportedBytes || s.lacksMemoryFor(config.MoreState)) {
		return false
	}
	s.reportedBytes += growth
	return true
}
