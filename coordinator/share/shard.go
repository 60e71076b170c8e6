package share

import (
	"log/slog"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/flexible"
	"github.com/kserve-broker/kserve/protocol/record"
)

// partitionOverhead and batchBytes are the memory of a share partition, without its group's id, and of a state batch.
const partitionOverhead, batchBytes = 200, 24

// shard is the state machine of one partition of __share_group_state.
type shard struct {
	config *config.Node
	logger *slog.Logger

	partitions map[Key]*sharePartition
	bytes      int
	// The log holds the offsets from logStart up to logEnd, as far as the shard knows.
	logStart, logEnd record.Offset
	// These say which timers are set. A shard that has nothing to tidy has none.
	pruneScheduled, coldScheduled bool
	// tombstonesDue says that the log has refused the tombstones for a deleted topic.
	tombstonesDue bool
}

// sharePartition is the state of a share partition. Only Replay changes it, and never writes to its slice of batches.
type sharePartition struct {
	// snapshot is the last snapshot, with the updates since then applied.
	snapshot
	// offset is where that snapshot is in the log, and updates is how many updates follow it.
	offset  record.Offset
	updates int
	// fence is the highest leader epoch seen. Unlike leaderEpoch, it outlasts an initialization.
	fence record.Epoch
}

func newShard(cfg *config.Node, logger *slog.Logger) *shard {
	return &shard{config: cfg, logger: logger, partitions: map[Key]*sharePartition{}}
}

// Replay implements [coordinator.Machine]. It ignores the types of record that a later release may add.
func (s *shard) Replay(entry coordinator.Entry) error {
	if s.logEnd == 0 {
		s.logStart = entry.Offset
	}
	s.logEnd = entry.Offset + 1
	kind := typeOf(entry.Key)
	if kind != snapshotType && kind != updateType {
		return nil
	}
	key, err := KeyOf(entry.Key)
	if err != nil {
		return err
	}
	s.bytes -= s.bytesOf(key)
	if kind == snapshotType {
		err = s.replaySnapshot(key, entry)
	} else {
		err = s.replayUpdate(key, entry.Value)
	}
	s.bytes += s.bytesOf(key)
	return err
}

func (s *shard) replaySnapshot(key Key, entry coordinator.Entry) error {
	if entry.Value == nil {
		delete(s.partitions, key)
		return nil
	}
	p := &sharePartition{offset: entry.Offset}
	p.completeCount = UnknownCount
	if err := flexible.Decode(entry.Value, p.fields); err != nil {
		return err
	}
	p.fence = p.leaderEpoch
	if earlier := s.partitions[key]; earlier != nil {
		p.fence = max(p.fence, earlier.fence)
	}
	s.partitions[key] = p
	return nil
}

func (s *shard) replayUpdate(key Key, value []byte) error {
	p := s.partitions[key]
	if p == nil || value == nil {
		return nil // The update's snapshot has been pruned, so a later snapshot or a tombstone follows.
	}
	update := progress{completeCount: UnknownCount}
	if err := flexible.Decode(value, update.updateFields); err != nil {
		return err
	}
	p.progress = p.after(update)
	p.fence = max(p.fence, p.leaderEpoch)
	p.updates++
	return nil
}

func (s *shard) bytesOf(key Key) int {
	p := s.partitions[key]
	if p == nil {
		return 0
	}
	return partitionOverhead + len(key.Group) + batchBytes*len(p.batches)
}

// ReplayMarker implements [coordinator.Machine]. No transaction writes to this topic.
func (*shard) ReplayMarker(int64, bool) {}

// Loaded implements [coordinator.Machine].
func (s *shard) Loaded(e *coordinator.Event) {
	s.dropDeletedTopics(e)
	s.scheduleUpkeep(e)
}

// TopicsChanged implements [coordinator.Machine].
func (s *shard) TopicsChanged(e *coordinator.Event) { s.Loaded(e) }

// append appends a record, and sees to it that those which it replaces are pruned in time.
func (s *shard) append(e *coordinator.Event, r coordinator.Record) error {
	err := e.Append(r)
	s.scheduleUpkeep(e)
	return err
}
