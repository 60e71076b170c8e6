package share

import (
	"context"

	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol/record"
)

// This file keeps a shard's log short. The log is needed only from the oldest current snapshot on, and is pruned up to there.
// A share partition that seldom changes would hold that place back, so its snapshot is written again when it gets old.

// upkeepBatchBytes is the size from which a batch of snapshots or tombstones takes no more records. With the largest
// snapshot on top, it fits the usual message.max.bytes.
const upkeepBatchBytes = 128 << 10

// scheduleUpkeep sets the timers, unless the log holds one snapshot of each share partition and nothing else.
func (s *shard) scheduleUpkeep(e *coordinator.Event) {
	if s.isTidy() {
		return
	}
	if !s.coldScheduled {
		s.coldScheduled = true
		e.After(s.config.ShareCoordinator.ColdInterval, s.snapshotColdPartitions)
	}
	if !s.pruneScheduled {
		s.pruneScheduled = true
		e.After(s.config.ShareCoordinator.PruneInterval, s.prune)
	}
}

func (s *shard) isTidy() bool {
	return int(s.logEnd-s.logStart) == len(s.partitions) && !s.tombstonesDue
}

// snapshotColdPartitions writes the old snapshots again, unless pruning alone would leave the log tidy.
func (s *shard) snapshotColdPartitions(e *coordinator.Event) {
	s.dropDeletedTopics(e) // An earlier attempt may have been refused.
	if int(s.logEnd-s.neededFrom()) > len(s.partitions) {
		var records []coordinator.Record
		cutoff := e.Now.Add(-s.config.ShareCoordinator.ColdInterval).UnixMilli()
		for key, p := range s.partitions {
			// A time in the future comes from a broker whose clock was ahead.
			if p.written <= cutoff || p.written > e.Now.UnixMilli() {
				next := p.snapshot
				next.snapshotEpoch++
				next.written = e.Now.UnixMilli()
				records = append(records, next.record(key))
			}
		}
		_ = s.appendInBatches(e, records) // After a refusal, the next round finds the rest again.
	}
	s.coldScheduled = false
	s.scheduleUpkeep(e)
}

// neededFrom returns the offset of the first record that a load needs.
func (s *shard) neededFrom() record.Offset {
	from := s.logEnd
	for _, p := range s.partitions {
		from = min(from, p.offset)
	}
	return from
}

// prune deletes the records that a load no longer needs, once the records that replace them are committed.
func (s *shard) prune(e *coordinator.Event) {
	below := s.neededFrom()
	if below == s.logStart {
		s.pruneScheduled = false
		s.scheduleUpkeep(e)
		return
	}
	e.Then(func(_ context.Context, shard coordinator.Handle) {
		err := shard.Prune(below)
		shard.Run(func(e *coordinator.Event) {
			if err == nil {
				s.logStart = below
			} else if !replica.IsRoleError(err) {
				s.logger.Warn("a partition of __share_group_state cannot be pruned now", "partition", e.Shard, "error", err)
			}
			s.pruneScheduled = false
			s.scheduleUpkeep(e)
		})
	})
}

// dropDeletedTopics deletes the state of the topics that no longer exist.
func (s *shard) dropDeletedTopics(e *coordinator.Event) {
	var tombstones []coordinator.Record
	for key := range s.partitions {
		if e.Image.Topic(key.Partition.Topic) == nil {
			tombstones = append(tombstones, tombstone(key))
		}
	}
	s.tombstonesDue = s.appendInBatches(e, tombstones) != nil
}

// appendInBatches appends records that need not survive together. It stops at the first refusal.
func (s *shard) appendInBatches(e *coordinator.Event, records []coordinator.Record) error {
	for len(records) > 0 {
		count := 0
		for bytes := 0; count < len(records) && bytes < upkeepBatchBytes; count++ {
			bytes += len(records[count].Key) + len(records[count].Value)
		}
		if err := e.Append(records[:count]...); err != nil {
			return err
		}
		records = records[count:]
	}
	return nil
}
