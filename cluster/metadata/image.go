package metadata

import (
	"cmp"
	"encoding/binary"
	"iter"
	"maps"
	"slices"
	"strconv"

	"github.com/benbjohnson/immutable"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/config"
)

// MinISRKey is the one setting that the image itself interprets, because the controller and every
// leader must agree on it.
const MinISRKey = "min.insync.replicas"

// Image is the cluster's metadata at one point of the log. Nothing that it returns may be
// modified. Successive images share whatever did not change.
type Image struct {
	// Index is that of the last log entry applied.
	Index uint64
	// Counters are the cluster-wide values that the controller keeps.
	Counters Counters

	// The zero value of each of these is empty.
	ACLs             ACLs
	Credentials      Credentials
	Quotas           Quotas
	Features         Features
	DelegationTokens DelegationTokens
	TierOwner        TierOwner
	Controllers      Controllers

	// Subscriptions are those to clients' metrics.
	Subscriptions Subscriptions

	format   Format
	terms    *immutable.List[TermBegun] // oldest first; nil below format 2
	lineage  LineageSet
	security SecuritySet
	// changedAt is the index of the last entry that had records.
	changedAt uint64

	brokers    []*Broker // sorted by id
	topics     *immutable.Map[UUID, *Topic]
	names      *immutable.Map[string, UUID]
	overrides  map[ids.Node]config.Overrides // each broker's dynamic settings; the cluster's under ids.NoNode
	groups     *immutable.SortedMap[string, config.Overrides]
	minISR     int // from the cluster's overrides; 0 if not overridden
	load       map[ids.Node]Load
	partitions int
	tiered     int // segments
}

// Load counts a broker's share of the partitions.
type Load struct {
	Leads, Replicas int
}

// Empty returns the image of a cluster that has just been bootstrapped.
func Empty() *Image {
	return &Image{
		topics: immutable.NewMap[UUID, *Topic](idHasher{}),
		names:  immutable.NewMap[string, UUID](nameHasher{}),
		groups: immutable.NewSortedMap[string, config.Overrides](nil),
	}
}

type idHasher struct{}

func (idHasher) Hash(id UUID) uint32  { return binary.LittleEndian.Uint32(id[:]) }
func (idHasher) Equal(a, b UUID) bool { return a == b }

// Brokers returns the registered brokers in id order.
func (im *Image) Brokers() []*Broker { return im.brokers }

// Broker returns a broker's registration, or nil.
func (im *Image) Broker(id ids.Node) *Broker {
	if i, ok := im.findBroker(id); ok {
		return im.brokers[i]
	}
	return nil
}

func (im *Image) findBroker(id ids.Node) (int, bool) {
	return slices.BinarySearchFunc(im.brokers, id, func(b *Broker, id ids.Node) int { return cmp.Compare(b.ID, id) })
}

// Load returns a broker's share of the partitions.
func (im *Image) Load(id ids.Node) Load { return im.load[id] }

// Topic returns the topic with the given id, or nil.
func (im *Image) Topic(id UUID) *Topic {
	t, _ := im.topics.Get(id)
	return t
}

// TopicName returns the name of the topic with that id, or "" if there is none.
func (im *Image) TopicName(id [16]byte) string {
	if t := im.Topic(id); t != nil {
		return t.Name
	}
	return ""
}

// TopicNamed returns the topic with the given name, or nil.
func (im *Image) TopicNamed(name string) *Topic {
	if t := im.TopicLike(name); t != nil && t.Name == name {
		return t
	}
	return nil
}

// TopicLike returns the topic that has the given name or one that collides with it, or nil.
func (im *Image) TopicLike(name string) *Topic {
	if id, ok := im.names.Get(name); ok {
		return im.Topic(id)
	}
	return nil
}

// Topics yields every topic, in an order that is the same on every node.
func (im *Image) Topics() iter.Seq[*Topic] {
	return func(yield func(*Topic) bool) {
		for it := im.topics.Iterator(); !it.Done(); {
			if _, t, _ := it.Next(); !yield(t) {
				return
			}
		}
	}
}

// Partition returns a partition, or nil.
func (im *Image) Partition(id PartitionID) *Partition {
	if t := im.Topic(id.Topic); t != nil {
		return t.Partition(id.Index)
	}
	return nil
}

// Partitions yields every partition.
func (im *Image) Partitions() iter.Seq[*Partition] {
	return func(yield func(*Partition) bool) {
		for t := range im.Topics() {
			for p := range t.Partitions() {
				if !yield(p) {
					return
				}
			}
		}
	}
}

// PartitionCount returns the number of partitions in the cluster.
func (im *Image) PartitionCount() int { return im.partitions }

// TopicMinISR returns the min.insync.replicas that holds for a topic.
func (im *Image) TopicMinISR(t *Topic) int {
	return cmp.Or(t.minISR, im.minISR, im.Counters.StaticMinISR, 1)
}

// MinISR returns how many in-sync replicas a partition needs for its high watermark to move.
// Starting a reassignment does not change it, and so never makes a partition refuse writes.
func (im *Image) MinISR(p *Partition) int {
	return min(im.TopicMinISR(im.Topic(p.ID.Topic)), p.Factor())
}

// Overrides returns the settings made at run time for one broker, or with ids.NoNode for all.
func (im *Image) Overrides(id ids.Node) config.Overrides { return im.overrides[id] }

// GroupOverrides returns the settings made for a group.
func (im *Image) GroupOverrides(group string) config.Overrides {
	overrides, _ := im.groups.Get(group)
	return overrides
}

// ConfiguredGroups returns how many groups have settings.
func (im *Image) ConfiguredGroups() int { return im.groups.Len() }

// Dynamic returns the dynamic settings that apply to a node: the cluster's defaults and the node's own.
func (im *Image) Dynamic(id ids.Node) config.Dynamic {
	cluster := config.Overrides{MinISRKey: strconv.Itoa(cmp.Or(im.Counters.StaticMinISR, 1))}
	maps.Copy(cluster, im.overrides[ids.NoNode])
	return config.Dynamic{Cluster: cluster, Broker: im.overrides[id]}
}

// Blank reports whether the image is from before the first controller's first decision, so that its lack of ACLs and
// credentials means nothing. That is so while a cluster is bootstrapped, and on a new disk until the log arrives.
func (im *Image) Blank() bool { return im.Counters.StaticMinISR == 0 }

// ConfiguredGroupIDs yields the ids of the groups that have settings, in order.
func (im *Image) ConfiguredGroupIDs() iter.Seq[string] {
	return func(yield func(string) bool) {
		yieldSorted(im.groups, func(id string, _ config.Overrides) bool { return yield(id) })
	}
}
