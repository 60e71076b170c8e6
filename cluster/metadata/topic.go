package metadata

import (
	"iter"
	"slices"
	"strconv"

	"github.com/benbjohnson/immutable"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Topic is one topic of an image.
type Topic struct {
	ID        UUID
	Name      string
	Overrides config.Overrides

	minISR     int // from Overrides; 0 if not overridden
	partitions partitionList
	owner      *draftID
	tiers      *immutable.SortedMap[int32, Tier] // nil until one has changed
}

// Len returns the number of partitions.
func (t *Topic) Len() int32 { return t.partitions.len }

// Partition returns the partition with the given index, or nil.
func (t *Topic) Partition(index int32) *Partition {
	if index < 0 || index >= t.Len() {
		return nil
	}
	return t.partitions.get(index)
}

// Partitions yields the partitions in order.
func (t *Topic) Partitions() iter.Seq[*Partition] {
	return func(yield func(*Partition) bool) {
		for i := range t.Len() {
			if !yield(t.partitions.get(i)) {
				return
			}
		}
	}
}

// Describe names one of the topic's partitions for people.
func (t *Topic) Describe(index int32) string { return t.Name + "-" + strconv.Itoa(int(index)) }

// Partition is the committed state of a partition, and the record that stores it. Its slices are
// shared between images and never written to.
type Partition struct {
	ID PartitionID
	// Replicas is the assignment. The first is the preferred leader.
	Replicas []ids.Node
	// Leader is a member of the ISR, or ids.NoNode.
	Leader ids.Node
	// LeaderEpoch rises with each election, and whenever the leader must forget what it has
	// learned about its followers' logs.
	LeaderEpoch record.Epoch
	// Epoch rises with every change. An ISR proposal is valid for one value of it.
	Epoch int32
	// ISR holds the live replicas that the high watermark waits for.
	ISR []ids.Node
	// Eligible holds those that left the ISR as it fell, or while it was, below its minimum. The
	// high watermark has stood still since, so they too hold every committed record (KIP-966).
	Eligible []ids.Node
	// LastKnown holds those that would be in one of the two lists above, had they not stopped
	// uncleanly. Each holds every committed record unless it lost an unsynced tail.
	LastKnown []ids.Node
	// Adding holds the replicas that the reassignment in progress has added. Removing holds those that leave when it
	// completes, and they come last in Replicas. A replica that was added and then dropped by a new target is in
	// both.
	Adding, Removing []ids.Node
	Elections        Elections
	Placement        Placement
	// Unclean holds the last unclean election that each replica has won, oldest first. A node that skips states, for
	// example by loading a snapshot, thus learns of it even if other elections have followed. It is empty below
	// [Format2].
	Unclean []Election
}

// Moving reports whether a reassignment is under way.
func (p *Partition) Moving() bool { return len(p.Adding)+len(p.Removing) > 0 }

// Factor returns the replication factor, which a move changes only when it ends.
func (p *Partition) Factor() int { return len(p.Replicas) - len(p.Adding) }

// HasReplica reports whether the partition is assigned to the broker.
func (p *Partition) HasReplica(id ids.Node) bool { return slices.Contains(p.Replicas, id) }

// InISR reports whether the broker is in sync.
func (p *Partition) InISR(id ids.Node) bool { return slices.Contains(p.ISR, id) }

// Trusted reports whether the broker is known to hold every committed record.
func (p *Partition) Trusted(id ids.Node) bool { return p.InISR(id) || slices.Contains(p.Eligible, id) }

// Fields implements [wire.Struct].
func (p *Partition) Fields(c *wire.Codec) {
	p.ID.Fields(c)
	wire.Ints(c, &p.Replicas)
	wire.Int(c, &p.Leader)
	wire.Int(c, &p.LeaderEpoch)
	wire.Int(c, &p.Epoch)
	wire.Ints(c, &p.ISR)
	wire.Ints(c, &p.Eligible)
	wire.Ints(c, &p.LastKnown)
	wire.Ints(c, &p.Adding)
	wire.Ints(c, &p.Removing)
	p.Elections.Fields(c)
	wire.Int(c, &p.Placement)
	wire.Structs(c, &p.Unclean)
}
