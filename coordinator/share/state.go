package share

import (
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/record"
)

// DeliveryState is how far the delivery of a record has come. The numbers are Kafka's.
type DeliveryState int8

// The delivery states.
const (
	// Available records may be delivered.
	Available DeliveryState = 0
	// Acquired records are locked by a consumer. Only the partition's leader knows of that, and it is never stored.
	Acquired DeliveryState = 1
	// Acknowledged records were accepted by a consumer.
	Acknowledged DeliveryState = 2
	// Archiving records are on their way to the dead-letter topic.
	Archiving DeliveryState = 3
	// Archived records were given up.
	Archived DeliveryState = 4
)

// StateBatch gives the state of the offsets from First to Last, both included.
type StateBatch struct {
	First, Last   record.Offset
	State         DeliveryState
	DeliveryCount int16
}

const (
	// NoOffset is the start offset of a share partition whose leader has yet to choose one.
	NoOffset record.Offset = -1
	// UnknownCount is the DeliveryCompleteCount of a share partition that has none.
	UnknownCount int32 = -1
)

// State is what the leader of a partition reads before it serves a share group.
type State struct {
	// StateEpoch is the epoch of the last [Initialization]. Every [Update] must carry it.
	StateEpoch int32
	// StartOffset is the first offset whose delivery is not complete, or NoOffset.
	StartOffset record.Offset
	// Batches are in order, do not overlap, and lie at or above StartOffset. An offset that is in none of them is available,
	// and no attempt to deliver it is known.
	Batches []StateBatch
}

// Update is a change that the leader of a partition makes to a share partition.
type Update struct {
	StateEpoch  int32
	LeaderEpoch record.Epoch
	// StartOffset is the new start offset, unless the stored one is higher. What is stored about the offsets below it is dropped.
	StartOffset record.Offset
	// DeliveryCompleteCount is the number of acknowledged and archived offsets from StartOffset on, after the change.
	DeliveryCompleteCount int32
	// Batches are merged with the stored ones. For each offset the higher delivery count wins, and then the higher state.
	Batches []StateBatch
}

// Initialization creates the state of a share partition, or replaces all of it. One that has the stored state epoch and no start
// offset is taken for a repetition, and changes nothing.
type Initialization struct {
	Partition metadata.PartitionID
	// StateEpoch is the group's epoch. It fences the updates and initializations that carry a lower one.
	StateEpoch int32
	// StartOffset is NoOffset if the partition's leader is to choose it by share.auto.offset.reset.
	StartOffset record.Offset
	// Once leaves a state that has this epoch already as it is, so that a late repetition undoes nothing. NoOffset implies it.
	Once bool
}

// Summary is a share partition's state without its batches. One that is not initialized has NoOffset and UnknownCount.
type Summary struct {
	StateEpoch            int32
	LeaderEpoch           record.Epoch
	StartOffset           record.Offset
	DeliveryCompleteCount int32
}
