package controller

import (
	"cmp"
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

// setDisk records the condition of a broker's disk and what follows from it, and returns the new registration.
func (d *decision) setDisk(old *metadata.Broker, disk vfs.Condition) *metadata.Broker {
	if disk == old.Disk || d.Format() < metadata.Format2 {
		return old
	}
	if disk == vfs.Writable {
		d.info("broker %d can write to its disk again", old.ID)
	} else {
		d.warn("the disk of broker %d is %v; in-sync replicas that can write take over its partitions", old.ID, disk)
	}
	b := *old
	b.Disk = disk
	d.emit(&b)
	d.eachReplica(b.ID, func(*partitionChange) {})
	return &b
}

func (d *decision) compareDisks(a, b ids.Node) int { return cmp.Compare(d.Disk(a), d.Disk(b)) }

// avoidBadDisks moves leadership to an in-sync replica whose disk is in better condition than the leader's. It then
// removes the replicas whose disks are worse than the leader's from the ISR, down to the ISR's minimum. Nothing moves
// between equal disks, so leadership cannot cycle.
func (d *decision) avoidBadDisks(c *partitionChange) {
	if c.Leader == ids.NoNode || !slices.ContainsFunc(c.ISR, func(id ids.Node) bool { return d.Disk(id) != vfs.Writable }) {
		return
	}
	if successor := d.leastBusy(c, c.ISR); successor != ids.NoNode && d.compareDisks(successor, c.Leader) < 0 {
		c.Leader = successor
		c.election = metadata.DiskElection
	}
	// A stalled leader applies no metadata, so it cannot bring an eligible replica back into the ISR. Elect that
	// replica directly.
	successor := d.leastBusy(c, c.Eligible)
	if d.Disk(c.Leader) == vfs.Stalled && successor != ids.NoNode && d.compareDisks(successor, c.Leader) < 0 {
		c.Leader = successor
		c.election = metadata.DiskElection
		c.setISR([]ids.Node{successor})
	}
	for len(c.ISR) > min(c.topicMinISR, c.Factor()) {
		worst := slices.MaxFunc(c.ISR, d.compareDisks)
		if d.compareDisks(worst, c.Leader) <= 0 {
			return
		}
		c.dropFromISR(worst)
	}
}

// mayReport reports whether a broker can be expected to describe its logs, if it runs.
func (d *decision) mayReport(id ids.Node) bool { return d.Disk(id) != vfs.Stalled }
