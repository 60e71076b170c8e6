package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// partitionBytes is the memory that a node needs for each partition of the cluster, and replicaBytes for each replica
// that it hosts. Most of it is for the requests about them, and for the garbage collector.
const partitionBytes, replicaBytes = 2 << 10, 7 << 10

var errShortOfMemory = errcode.New(kerr.PolicyViolation,
	"The controller is short of memory: delete what is not in use, or raise its memory limit.")

// checkMemory refuses new partitions that the controller or a broker has no memory for.
func (d *decision) checkMemory(topic string, placed assignment) error {
	if metadata.IsInternal(topic) {
		return nil
	}
	if d.cfg.Limits.Heap.Refuses(config.NewState) {
		return errShortOfMemory
	}
	shared := int64(d.PartitionCount()+len(placed)) * partitionBytes
	if own := int64(d.cfg.Limits.Memory); own > 0 && shared > own {
		return errShortOfMemory
	}
	if d.Format() < metadata.Format2 {
		return nil // Some nodes do not know the brokers' limits.
	}
	added := map[ids.Node]int{}
	for _, replicas := range placed {
		for _, id := range replicas {
			added[id]++
		}
	}
	for _, b := range d.Brokers() {
		replicas := int64(d.Load(b.ID).Replicas) + int64(added[b.ID])
		if b.Memory > 0 && shared+replicas*replicaBytes > b.Memory {
			return errcode.New(kerr.PolicyViolation, "Broker %d has too little memory for %d replicas in a cluster of %d partitions: "+
				"ask for fewer, delete some topics, or raise its memory limit.", b.ID, replicas, d.PartitionCount()+len(placed))
		}
	}
	return nil
}
