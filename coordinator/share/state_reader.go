package share

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol/record"
)

// A StateReader works out the states in one partition of __share_group_state, without a broker.
type StateReader struct{ shard *shard }

// StoredState is the state of a share partition, with its key.
type StoredState struct {
	Key
	State
}

// NewStateReader returns a reader that has read nothing yet.
func NewStateReader() *StateReader { return &StateReader{newShard(nil, nil)} }

// Replay applies the partition's next batch.
func (r *StateReader) Replay(codecs *record.Codecs, b record.Batch) error {
	return coordinator.ReplayBatch(r.shard, codecs, b)
}

// States lists the states in the order of their keys.
func (r *StateReader) States() (states []StoredState) {
	byKey := func(a, b Key) int { return cmp.Or(cmp.Compare(a.Group, b.Group), a.Partition.Compare(b.Partition)) }
	for _, key := range slices.SortedFunc(maps.Keys(r.shard.partitions), byKey) {
		p := r.shard.partitions[key]
		states = append(states, StoredState{key, State{p.stateEpoch, p.startOffset, p.batches}})
	}
	return states
}

// Valid reports whether a coordinator could hold the state.
func (s State) Valid() bool {
	return len(s.Batches) <= maxBatches && !slices.ContainsFunc(s.Batches, StateBatch.malformed) &&
		slices.Equal(s.Batches, merge(nil, s.Batches, s.StartOffset))
}

// Below returns the state without what it says of the offsets from end on.
func (s State) Below(end record.Offset) State {
	kept := State{StateEpoch: s.StateEpoch, StartOffset: min(s.StartOffset, end)}
	for _, b := range s.Batches {
		if b.First < end {
			b.Last = min(b.Last, end-1)
			kept.Batches = append(kept.Batches, b)
		}
	}
	return kept
}

// Record returns the record of __share_group_state that stores the state at a time, before any leader has read it.
func (s StoredState) Record(now time.Time) coordinator.Record {
	stored := snapshot{stateEpoch: s.StateEpoch, created: now.UnixMilli(), written: now.UnixMilli()}
	stored.startOffset, stored.batches = s.StartOffset, s.Batches
	for _, b := range s.Batches {
		if b.State == Acknowledged || b.State == Archived {
			stored.completeCount += int32(b.Last - b.First + 1)
		}
	}
	if s.StartOffset == NoOffset {
		stored.completeCount = UnknownCount
	}
	return stored.record(s.Key)
}
