package metadata

import (
	"cmp"
	"slices"

	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/log/remote"
	"github.com/kserve-broker/kserve/protocol/record"
)

// TierOwner holds the random id under which the cluster writes to the object store, so that a cluster and its copies
// can tell their objects apart. A cluster has one from [Format2] on, once it has a tier id.
type TierOwner struct {
	ID remote.Owner
	// Lineage is the lineage of the cluster that chose the id. A copy inherits this record, but has another lineage.
	Lineage UUID
	// Since is the index of the last metadata entry before this owner was chosen.
	Since uint64
	// Overridden are the owners from which the tier was taken over. Their claims count for nothing.
	Overridden []remote.Owner
	// Inherited bounds the uploads of earlier owners that belong to this history. It is sorted.
	Inherited []Inheritance
	// Behind names an object that this cluster cannot have uploaded, found in a store without claims. It shows that
	// the cluster's metadata is older than the store. The name is recorded because deleting the topic would delete
	// the evidence. Only a take-over clears it.
	Behind string
}

// Inheritance says how far an earlier owner had uploaded a partition according to this cluster's metadata. Anything
// that the owner uploaded beyond that belongs to another history, and is never deleted.
type Inheritance struct {
	Partition PartitionID
	Owner     remote.Owner
	// Uploader and End are the greatest that one of its segments can have.
	Uploader record.Epoch
	End      record.Offset
}

func (*TierOwner) kind() kind { return kindTierOwner }

// Fields implements [wire.Struct].
func (r *TierOwner) Fields(c *wire.Codec) {
	wire.Int(c, &r.ID)
	wire.UUID(c, &r.Lineage)
	wire.Int(c, &r.Since)
	wire.Ints(c, &r.Overridden)
	wire.Structs(c, &r.Inherited)
	c.String(&r.Behind)
}

// Fields implements [wire.Struct].
func (i *Inheritance) Fields(c *wire.Codec) {
	i.Partition.Fields(c)
	wire.Int(c, &i.Owner)
	wire.Int(c, &i.Uploader)
	wire.Int(c, &i.End)
}

func (r *TierOwner) apply(d *Draft) error {
	d.TierOwner = *r
	return nil
}

func (r *TierOwner) records() []Record {
	if r.ID == remote.NoOwner {
		return nil
	}
	return []Record{r}
}

// InheritanceOf returns the inheritance that ends with an upload.
func InheritanceOf(id PartitionID, k remote.Key) Inheritance {
	return Inheritance{Partition: id, Owner: k.Owner, Uploader: k.Uploader, End: k.End}
}

func compareSources(a, b Inheritance) int {
	return cmp.Or(a.Partition.Compare(b.Partition), cmp.Compare(a.Owner, b.Owner))
}

// Inherit adds to Inherited, which keeps the latest bound for each partition and owner. It changes no shared list.
func (r *TierOwner) Inherit(more ...Inheritance) {
	all := slices.Concat(r.Inherited, more)
	slices.SortFunc(all, func(a, b Inheritance) int {
		return cmp.Or(compareSources(a, b), cmp.Compare(b.Uploader, a.Uploader), cmp.Compare(b.End, a.End))
	})
	r.Inherited = slices.CompactFunc(all, func(a, b Inheritance) bool { return compareSources(a, b) == 0 })
}

// Uploaded reports whether an object belongs to this history: the current owner uploaded it or inherited it.
func (r *TierOwner) Uploaded(id PartitionID, k remote.Key) bool {
	if k.Owner == r.ID {
		return true
	}
	bound, found := r.InheritedFrom(k.Owner, id)
	return found && k.Uploader <= bound.Uploader && k.End <= bound.End
}

// InheritedFrom returns what was inherited of a partition from an earlier owner, if anything was.
func (r *TierOwner) InheritedFrom(earlier remote.Owner, id PartitionID) (Inheritance, bool) {
	i, found := slices.BinarySearchFunc(r.Inherited, Inheritance{Partition: id, Owner: earlier}, compareSources)
	if !found {
		return Inheritance{}, false
	}
	return r.Inherited[i], true
}

// Format1Ends returns the end of every tiered partition, which the first owner inherits. It includes empty tiers, so
// that an object beyond the end of one is still recognized after its topic has been deleted.
func (im *Image) Format1Ends() (ends []Inheritance) {
	for p := range im.Partitions() {
		if t := im.Topic(p.ID.Topic); t.Tiered() {
			ends = append(ends, Inheritance{Partition: p.ID, Owner: remote.NoOwner, Uploader: p.LeaderEpoch, End: t.Tier(p.ID.Index).End})
		}
	}
	return ends
}

// LastUploads returns where each owner's segments end, in every partition that has any.
func (im *Image) LastUploads() (ends []Inheritance) {
	for t := range im.Topics() {
		for index, tier := range t.allTiers {
			for i := range tier.Len() {
				if i+1 == tier.Len() || tier.At(i+1).Owner != tier.At(i).Owner {
					ends = append(ends, InheritanceOf(PartitionID{t.ID, index}, tier.At(i).Key))
				}
			}
		}
	}
	return ends
}
