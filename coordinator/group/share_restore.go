package group

import (
	"slices"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
)

// ShareGroupRecords returns the records of __consumer_offsets that make a share group without members, whose state in some
// partitions is initialized.
func ShareGroupRecords(id string, epoch int32, initialized []metadata.PartitionID, image *metadata.Image) []coordinator.Record {
	g := newShareGroup(nil, id)
	states := shareStates{initialized: sortedPartitions(slices.Clone(initialized))}
	return []coordinator.Record{g.epochRecord(epoch, 0), g.statesRecord(image, states)}
}
