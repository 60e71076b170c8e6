package share

import (
	"errors"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

// This file has the events of the five requests. Each makes its checks in the order that Kafka does.

const (
	// maxShardBytes bounds the memory of a shard. It has room for 250,000 share partitions. Past it, a new one gets
	// POLICY_VIOLATION, and so does a write that leaves more batches than there were.
	maxShardBytes = 64 << 20
	// maxBatches keeps a snapshot within the usual message.max.bytes. A leader has far fewer records in flight.
	// A write that would leave more gets POLICY_VIOLATION.
	maxBatches = 32 << 10
	// maxGroupBytes is the longest group id that the key of a record can hold.
	maxGroupBytes = math.MaxInt16
)

var (
	errNegative       = errcode.New(kerr.InvalidRequest, "A partition's index and its epochs cannot be negative.")
	errNotInitialized = errcode.New(kerr.InvalidRequest, "The share partition has no state. The group coordinator must initialize it.")
	errShardFull      = errcode.New(kerr.PolicyViolation, "The share coordinator holds too much state. Delete the unused share groups.")
)

func (s *shard) initialize(e *coordinator.Event, group string, init Initialization) error {
	key := Key{group, init.Partition}
	p := s.partitions[key]
	switch {
	case key.Partition.Index < 0 || init.StateEpoch < 0:
		return errNegative
	case len(group) > maxGroupBytes:
		return errcode.New(kerr.InvalidRequest, "A group's id may have at most %d bytes.", maxGroupBytes)
	case p != nil && init.StateEpoch < p.stateEpoch:
		return kerr.FencedStateEpoch
	case e.Image.Partition(key.Partition) == nil:
		return kerr.UnknownTopicOrPartition
	case p != nil && init.StateEpoch == p.stateEpoch && (init.Once || init.StartOffset == NoOffset):
		return nil // An attempt that was given up may arrive after a later one has succeeded, and records were acknowledged.
	case p == nil && s.bytes >= maxShardBytes:
		return errShardFull
	case p == nil && s.config.Limits.Heap.Refuses(config.NewState):
		return errcode.New(kerr.CoordinatorLoadInProgress, "The share coordinator is short of memory. Raise its limit.")
	}
	next := snapshot{stateEpoch: init.StateEpoch, created: e.Now.UnixMilli(), written: e.Now.UnixMilli()}
	next.startOffset = init.StartOffset
	if init.StartOffset == NoOffset {
		next.completeCount = UnknownCount
	}
	if p != nil {
		next.snapshotEpoch = p.snapshotEpoch + 1
	}
	return s.append(e, next.record(key))
}

func (s *shard) read(e *coordinator.Event, key Key, leader record.Epoch) (State, error) {
	p := s.partitions[key]
	switch {
	case key.Partition.Index < 0 || leader < 0:
		return State{}, errNegative
	case p == nil:
		return State{}, errNotInitialized
	case leader < p.fence:
		return State{}, kerr.FencedLeaderEpoch
	case e.Image.Partition(key.Partition) == nil:
		return State{}, kerr.UnknownTopicOrPartition
	}
	state := State{p.stateEpoch, p.startOffset, slices.Clone(p.batches)}
	if leader == p.leaderEpoch {
		return state, nil
	}
	return state, s.update(e, key, progress{p.snapshotEpoch, leader, p.startOffset, p.completeCount, nil})
}

func (s *shard) write(e *coordinator.Event, key Key, u Update) error {
	p := s.partitions[key]
	switch {
	case key.Partition.Index < 0 || u.LeaderEpoch < 0 || u.StateEpoch < 0:
		return errNegative
	case p == nil:
		return errNotInitialized
	case u.LeaderEpoch < p.fence:
		return kerr.FencedLeaderEpoch
	case u.StateEpoch != p.stateEpoch:
		// A higher epoch is that of a group that was deleted. Its progress must not become that of its namesake.
		return kerr.FencedStateEpoch
	case e.Image.Partition(key.Partition) == nil:
		return kerr.UnknownTopicOrPartition
	case slices.ContainsFunc(u.Batches, StateBatch.malformed):
		return errcode.New(kerr.InvalidRequest, "A state batch must have offsets in order from 0 up, and a delivery state from 0 to 4.")
	}
	update := p.updateFor(u)
	if err := s.checkGrowth(p, update); err != nil {
		return err
	}
	return s.update(e, key, update)
}

func (b StateBatch) malformed() bool {
	return b.First < 0 || b.Last < b.First || b.State < Available || b.State > Archived
}

// updateFor returns the record for a write. Writes may arrive out of order, so neither the start offset nor, while that stays,
// the count of completed deliveries goes back.
func (p progress) updateFor(u Update) progress {
	switch {
	case u.StartOffset > p.startOffset:
		p.startOffset, p.completeCount = u.StartOffset, u.DeliveryCompleteCount
	case u.StartOffset == p.startOffset:
		p.completeCount = max(p.completeCount, u.DeliveryCompleteCount)
	}
	p.batches = merge(nil, u.Batches, p.startOffset)
	return p
}

// checkGrowth refuses an update that would take a share partition or the shard past its limit.
func (s *shard) checkGrowth(p *sharePartition, update progress) error {
	full := s.bytes >= maxShardBytes
	if !full && len(p.batches)+2*len(update.batches) <= maxBatches { // Each new batch can split at most two others.
		return nil
	}
	switch count := len(p.after(update).batches); {
	case count > maxBatches:
		return errcode.New(kerr.PolicyViolation, "A share partition may have at most %d state batches.", maxBatches)
	case full && count > len(p.batches):
		return errShardFull
	}
	return nil
}

// update stores a change as an update, or as a snapshot if enough updates follow the last one.
func (s *shard) update(e *coordinator.Event, key Key, update progress) error {
	p := s.partitions[key]
	var err error
	if p.updates < s.config.ShareCoordinator.UpdatesPerSnapshot {
		err = s.append(e, update.updateRecord(key))
	} else {
		next := snapshot{p.after(update), p.stateEpoch, e.Now.UnixMilli(), e.Now.UnixMilli()}
		next.snapshotEpoch++
		err = s.append(e, next.record(key))
	}
	if errors.Is(err, kerr.MessageTooLarge) {
		return errcode.New(kerr.UnknownServerError, "The state exceeds max.message.bytes of %s.", metadata.ShareStateTopic)
	}
	return err
}

func (s *shard) delete(e *coordinator.Event, key Key) error {
	err := checkPartition(e.Image, key.Partition)
	if err != nil || s.partitions[key] == nil {
		return err
	}
	return s.append(e, tombstone(key))
}

func (s *shard) summarize(e *coordinator.Event, key Key) (Summary, error) {
	if err := checkPartition(e.Image, key.Partition); err != nil {
		return Summary{}, err
	}
	p := s.partitions[key]
	if p == nil {
		return Summary{StartOffset: NoOffset, DeliveryCompleteCount: UnknownCount}, nil
	}
	return Summary{p.stateEpoch, p.leaderEpoch, p.startOffset, p.completeCount}, nil
}

func checkPartition(image *metadata.Image, id metadata.PartitionID) error {
	switch {
	case id.Index < 0:
		return errNegative
	case image.Partition(id) == nil:
		return kerr.UnknownTopicOrPartition
	}
	return nil
}
