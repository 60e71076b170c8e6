package group

import (
	"maps"
	"slices"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol/record"
)

// An OffsetsReader works out the committed offsets in one partition of __consumer_offsets, without a broker.
// It skips the records of groups and members.
type OffsetsReader struct{ shard *shard }

// A CommittedOffset is one group's position in one partition.
type CommittedOffset struct {
	Group string
	Target
	Position
}

// NewOffsetsReader returns a reader that has read nothing yet.
func NewOffsetsReader() *OffsetsReader {
	offsetsOnly := map[recordType]replayer{legacyOffsetRecord: (*shard).replayOffset, offsetRecord: (*shard).replayOffset}
	return &OffsetsReader{newShard(Options{}, offsetsOnly)}
}

// Replay applies the partition's next batch.
func (r *OffsetsReader) Replay(codecs *record.Codecs, b record.Batch) error {
	return coordinator.ReplayBatch(r.shard, codecs, b)
}

// Committed lists the offsets in order, without those of open transactions.
func (r *OffsetsReader) Committed() (entries []CommittedOffset) {
	for _, id := range slices.Sorted(maps.Keys(r.shard.offsets.groups)) {
		held := r.shard.offsets.groups[id].committed
		for _, p := range slices.SortedFunc(maps.Keys(held), Partition.compare) {
			entries = append(entries, CommittedOffset{id, Target{p, held[p].topicID}, held[p].Position})
		}
	}
	return entries
}

// OffsetRecord returns the record of __consumer_offsets that commits a position at a time.
func OffsetRecord(group string, p Partition, topicID metadata.UUID, position Position, now time.Time) coordinator.Record {
	return coordinator.Record{
		Key:   offsetKey{group, p}.encode(),
		Value: storedOffset{Position: position, topicID: topicID, committed: now.UnixMilli()}.encode(),
	}
}
