package controller

import (
	"iter"
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

// partitionChange builds a partition's next state, like Kafka's PartitionChangeBuilder. Every change of leader or ISR
// goes through one, so the rules that relate the ISR, the eligible replicas and the epochs are all in this file.
type partitionChange struct {
	metadata.Partition
	before *metadata.Partition
	// topicMinISR is min.insync.replicas as set, which may exceed the replication factor.
	topicMinISR int
	// bumpLeaderEpoch raises the leader epoch even if the leader stays.
	bumpLeaderEpoch bool
	// bumpEpoch raises the partition epoch even if nothing else changes.
	bumpEpoch bool
	// election says how the new leader was chosen, if there is one.
	election metadata.ElectionKind
}

func (d *decision) edit(p *metadata.Partition) *partitionChange {
	return &partitionChange{Partition: *p, before: p, topicMinISR: d.TopicMinISR(d.Topic(p.ID.Topic))}
}

// commit completes a change and emits its record, if anything differs. Before that, it elects a leader if the
// partition needs one, moves leadership away from bad disks, and completes a reassignment that has caught up.
func (d *decision) commit(c *partitionChange) {
	if !c.InISR(c.Leader) {
		d.elect(c)
	}
	d.avoidBadDisks(c)
	if c.Moving() {
		d.maybeCompleteReassignment(c)
		d.avoidBadDisks(c)
	}
	if c.bumpLeaderEpoch || c.Leader != c.before.Leader {
		c.LeaderEpoch++
	}
	if c.Leader != c.before.Leader && c.Leader != ids.NoNode {
		c.recordElection()
	}
	if d.Format() < metadata.Format2 {
		c.Elections = metadata.Elections{}
		c.Unclean = nil
	}
	if c.bumpEpoch || c.differs() {
		c.Epoch++
		next := c.Partition
		d.emit(&next)
	}
}

// recordElection notes how the new leader was chosen.
func (c *partitionChange) recordElection() {
	c.Elections.Last = c.election
	c.Elections.AwaitsAll = false
	if c.election.Unclean() {
		outdated := func(e metadata.Election) bool { return e.Leader == c.Leader || !c.HasReplica(e.Leader) }
		c.Unclean = slices.DeleteFunc(slices.Clone(c.Unclean), outdated)
		c.Unclean = append(c.Unclean, metadata.Election{Kind: c.election, Leader: c.Leader, Epoch: c.LeaderEpoch})
	}
}

func (c *partitionChange) differs() bool {
	return c.LeaderEpoch != c.before.LeaderEpoch || c.Elections.AwaitsAll != c.before.Elections.AwaitsAll ||
		!slices.Equal(c.Replicas, c.before.Replicas) || !slices.Equal(c.ISR, c.before.ISR) ||
		!slices.Equal(c.Eligible, c.before.Eligible) || !slices.Equal(c.LastKnown, c.before.LastKnown) ||
		!slices.Equal(c.Adding, c.before.Adding) || !slices.Equal(c.Removing, c.before.Removing)
}

// setISR replaces the ISR. While the ISR has its minimum size, the high watermark advances without the other
// replicas, so they stop being eligible. Below the minimum the high watermark stands still, so a replica that leaves
// stays eligible.
func (c *partitionChange) setISR(isr []ids.Node) {
	if len(isr) >= min(c.topicMinISR, c.Factor()) {
		c.Eligible, c.LastKnown = nil, nil
	} else {
		c.Eligible = without(union(c.Eligible, c.ISR), isr...)
		c.LastKnown = without(c.LastKnown, isr...)
	}
	c.ISR = isr
	c.Elections.Heard, c.Elections.Overruled = without(c.Elections.Heard, isr...), without(c.Elections.Overruled, isr...)
}

// dropFromISR removes a replica whose log is intact from the ISR. The replica may stay eligible.
func (c *partitionChange) dropFromISR(id ids.Node) { c.setISR(without(c.ISR, id)) }

// distrust removes a replica that may have lost its unsynced tail from the ISR and from the eligible replicas. If it
// would have stayed eligible, it becomes a last known replica.
func (c *partitionChange) distrust(id ids.Node) {
	c.dropFromISR(id)
	if c.Trusted(id) {
		c.Eligible = without(c.Eligible, id)
		c.LastKnown = union(c.LastKnown, []ids.Node{id})
	}
}

// distrustReplacedFiles distrusts a replica whose files were changed or restored from a copy, and which may therefore
// lack any record. If it is the only last known replica and none is trusted, another replica may have a better log,
// so the recovery must wait for them all.
func (c *partitionChange) distrustReplacedFiles(id ids.Node) {
	c.distrust(id)
	if len(c.ISR)+len(c.Eligible) == 0 && slices.Equal(c.LastKnown, []ids.Node{id}) {
		c.Elections.AwaitsAll = true
	}
}

// declareUnclean declares an unclean election, which gives up whatever the leader lacks.
func (c *partitionChange) declareUnclean() {
	c.election = metadata.UncleanElection
	c.ISR, c.Eligible, c.LastKnown = []ids.Node{c.Leader}, nil, nil
	c.Elections.Heard, c.Elections.Overruled = nil, without(c.Replicas, c.Leader)
}

// dropWiped removes a replica that has lost its whole log from the ISR, the eligible and the last known replicas.
func (c *partitionChange) dropWiped(id ids.Node) {
	c.distrust(id)
	c.LastKnown = without(c.LastKnown, id)
}

// endReassignment completes or cancels a reassignment by removing the leaving replicas. They delete their logs and
// may be added again later, so a new leader epoch makes the leader forget their positions.
//
// Only a completed reassignment can change the minimum ISR. The ISR then meets the new minimum, so no replica stays
// eligible because of the old one.
func (c *partitionChange) endReassignment(leaving []ids.Node) {
	c.Replicas, c.Adding, c.Removing = without(c.Replicas, leaving...), nil, nil
	c.setISR(without(c.ISR, leaving...))
	c.Eligible, c.LastKnown = without(c.Eligible, leaving...), without(c.LastKnown, leaving...)
	c.Elections.Heard, c.Elections.Overruled = without(c.Elections.Heard, leaving...), without(c.Elections.Overruled, leaving...)
	c.bumpLeaderEpoch = c.bumpLeaderEpoch || len(leaving) > 0
}

// reconfigure emits a record that may change min.insync.replicas for the given topics. A replica is eligible only
// under the minimum that held when it left the ISR, so a new minimum makes the eligible replicas last known ones.
func (d *decision) reconfigure(r metadata.Record, topics iter.Seq[*metadata.Topic]) {
	before := d.Image
	d.emit(r)
	for t := range topics {
		t = d.Topic(t.ID)
		changed := before.TopicMinISR(before.Topic(t.ID)) != d.TopicMinISR(t)
		for p := range t.Partitions() {
			c := d.edit(p)
			if changed {
				c.Eligible, c.LastKnown = nil, union(c.LastKnown, c.Eligible)
				c.setISR(c.ISR)
			}
			// Commit even if the minimum is unchanged, because the record may have allowed unclean elections.
			d.commit(c)
		}
	}
}

// without returns the members of list that are not among drop. Like union, it leaves its
// arguments alone, since they belong to an image.
func without(list []ids.Node, drop ...ids.Node) []ids.Node {
	return filter(list, func(id ids.Node) bool { return !slices.Contains(drop, id) })
}

func union(a, b []ids.Node) []ids.Node { return slices.Concat(a, without(b, a...)) }

func filter(list []ids.Node, keep func(ids.Node) bool) (kept []ids.Node) {
	for _, id := range list {
		if keep(id) {
			kept = append(kept, id)
		}
	}
	return kept
}
