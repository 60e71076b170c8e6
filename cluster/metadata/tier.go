package metadata

import (
	"fmt"
	"iter"
	"sort"

	"github.com/benbjohnson/immutable"

	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/log/remote"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Tier is what a partition has in the object store. The zero value means that nothing was ever uploaded.
type Tier struct {
	// Start is the lowest offset at which the partition can start, and End is where the next upload begins. The
	// segments cover every offset between the two, and there are none if the two are equal. Neither decreases while
	// the topic stays tiered.
	Start, End record.Offset
	// Bytes is the sum of the segments' sizes.
	Bytes    int64
	segments *immutable.List[*remote.Segment]
}

// Len returns the number of segments.
func (t Tier) Len() int {
	if t.segments == nil {
		return 0
	}
	return t.segments.Len()
}

// At returns the i-th segment.
func (t Tier) At(i int) *remote.Segment { return t.segments.Get(i) }

// Last returns the last segment. There must be one.
func (t Tier) Last() *remote.Segment { return t.At(t.Len() - 1) }

// Find returns the index of the first segment that ends above an offset, or their number if none does.
func (t Tier) Find(o record.Offset) int {
	return sort.Search(t.Len(), func(i int) bool { return t.At(i).End > o })
}

// From yields the segments that end above an offset.
func (t Tier) From(o record.Offset) iter.Seq[*remote.Segment] {
	return func(yield func(*remote.Segment) bool) {
		for i := t.Find(o); i < t.Len(); i++ {
			if !yield(t.At(i)) {
				return
			}
		}
	}
}

// Has reports whether an upload is one of the segments.
func (t Tier) Has(k remote.Key) bool {
	i := t.Find(k.Base)
	return i < t.Len() && t.At(i).Key == k
}

// EpochEnd answers as [log.Log.EndOffsetForEpoch] does, if the tier has a batch of a later epoch.
func (t Tier) EpochEnd(asked record.Epoch) (epoch record.Epoch, end record.Offset, ok bool) {
	i := sort.Search(t.Len(), func(i int) bool { return t.At(i).LastEpoch().Epoch > asked })
	if i == t.Len() {
		return 0, 0, false
	}
	epoch = asked
	if i > 0 {
		epoch = t.At(i - 1).LastEpoch().Epoch
	}
	for _, e := range t.At(i).Epochs {
		end = e.Offset
		if e.Epoch > asked {
			break
		}
		epoch = e.Epoch
	}
	return epoch, end, true
}

// Tier returns what one of the topic's partitions has in the object store.
func (t *Topic) Tier(index int32) (tier Tier) {
	if t.tiers != nil {
		tier, _ = t.tiers.Get(index)
	}
	return tier
}

// Tiered reports whether the topic has remote.storage.enable.
func (t *Topic) Tiered() bool { return t.Overrides.Tiered() }

// TieredSegments returns the number of segments that the cluster has in the object store.
func (im *Image) TieredSegments() int { return im.tiered }

// Stored returns a partition's name in the object store.
func (im *Image) Stored(id PartitionID) remote.Partition {
	return remote.Partition{Cluster: im.Counters.TierID, Topic: id.Topic, Index: id.Index}
}

// TierChange adds segments to a partition's tier, each beginning where the last ends, and then raises
// its start and drops what lies below that. A topic that stops being tiered loses its tiers.
type TierChange struct {
	ID    PartitionID
	Added []*remote.Segment
	Start record.Offset
}

func (*TierChange) kind() kind { return kindTier }

// Fields implements [wire.Struct].
func (r *TierChange) Fields(c *wire.Codec) {
	r.ID.Fields(c)
	wire.List(c, &r.Added, func(c *wire.Codec, seg **remote.Segment) {
		if c.Reading() {
			*seg = new(remote.Segment)
		}
		c.Nested(*seg)
	})
	wire.Int(c, &r.Start)
}

func (r *TierChange) apply(d *Draft) error {
	if d.Partition(r.ID) == nil {
		return fmt.Errorf("a tier for the unknown partition %d of topic %s", r.ID.Index, r.ID.Topic)
	}
	t := d.own(d.Topic(r.ID.Topic))
	tier := t.Tier(r.ID.Index)
	d.tiered -= tier.Len()
	if tier.segments == nil {
		tier.segments = immutable.NewList[*remote.Segment]()
	}
	for _, seg := range r.Added {
		tier.segments, tier.End, tier.Bytes = tier.segments.Append(seg), seg.End, tier.Bytes+seg.Size
	}
	tier.Start, tier.End = max(tier.Start, r.Start), max(tier.End, r.Start)
	gone := tier.Find(tier.Start)
	for i := range gone {
		tier.Bytes -= tier.At(i).Size
	}
	if gone == tier.Len() {
		tier.segments = nil
	} else {
		tier.segments = tier.segments.Slice(gone, tier.Len())
	}
	d.tiered += tier.Len()

	if t.tiers == nil {
		t.tiers = immutable.NewSortedMap[int32, Tier](nil)
	}
	t.tiers = t.tiers.Set(r.ID.Index, tier)
	d.changes.partition(r.ID)
	return nil
}

// allTiers yields the tiers that have ever changed.
func (t *Topic) allTiers(yield func(int32, Tier) bool) { yieldSorted(t.tiers, yield) }

func (d *Draft) dropTiers(t *Topic) {
	for _, tier := range t.allTiers {
		d.tiered -= tier.Len()
	}
}
