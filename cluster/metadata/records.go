package metadata

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/config"
)

// Record is one change to the image. Each but [TierChange] states the whole new value of what it
// names. A snapshot is simply the records that build an image from nothing.
type Record interface {
	wire.Struct
	kind() kind
	apply(d *Draft) error
}

// kind is stored before each record. A value is never reused.
type kind int8

const (
	kindCounters kind = iota + 1
	kindBroker
	kindTopic
	kindTopicRemoved
	kindPartition
	kindBrokerOverrides
	kindBrokerRemoved
	kindGroupOverrides
	kindACL
	kindCredential
	kindQuota
	kindFeature
	kindTier

	// From format 2.
	kindFormat
	kindTerm
	kindLineage
	kindTierOwner
	kindSecurity
	kindSubscription
	kindDelegationToken
	kindDelegationTokenRemoved
	kindControllers
)

func newRecord(k kind) Record {
	switch k {
	case kindCounters:
		return new(Counters)
	case kindBroker:
		return new(Broker)
	case kindTopic:
		return new(TopicSet)
	case kindTopicRemoved:
		return new(TopicRemoved)
	case kindPartition:
		return new(Partition)
	case kindBrokerOverrides:
		return new(BrokerOverrides)
	case kindBrokerRemoved:
		return new(BrokerRemoved)
	case kindGroupOverrides:
		return new(GroupOverrides)
	case kindACL:
		return new(ACLSet)
	case kindCredential:
		return new(CredentialSet)
	case kindQuota:
		return new(QuotaSet)
	case kindFeature:
		return new(FeatureSet)
	case kindTier:
		return new(TierChange)
	case kindFormat:
		return new(FormatSet)
	case kindTerm:
		return new(TermBegun)
	case kindLineage:
		return new(LineageSet)
	case kindTierOwner:
		return new(TierOwner)
	case kindControllers:
		return new(Controllers)
	case kindSecurity:
		return new(SecuritySet)
	case kindSubscription:
		return new(SubscriptionSet)
	case kindDelegationToken:
		return new(DelegationToken)
	case kindDelegationTokenRemoved:
		return new(DelegationTokenRemoved)
	}
	return nil
}

func (*Counters) kind() kind        { return kindCounters }
func (*Broker) kind() kind          { return kindBroker }
func (*TopicSet) kind() kind        { return kindTopic }
func (*TopicRemoved) kind() kind    { return kindTopicRemoved }
func (*Partition) kind() kind       { return kindPartition }
func (*BrokerOverrides) kind() kind { return kindBrokerOverrides }
func (*BrokerRemoved) kind() kind   { return kindBrokerRemoved }
func (*GroupOverrides) kind() kind  { return kindGroupOverrides }

// Counters holds the cluster's few scalar values.
type Counters struct {
	LastBrokerEpoch BrokerEpoch
	// NextProducerID is the lowest producer id that no broker has been given.
	NextProducerID int64
	// StaticMinISR is the controller's own min.insync.replicas, the default for all topics.
	StaticMinISR int
	// TierID is the prefix of the cluster's objects in the object store, chosen at random for its first tiered topic.
	// The cluster id is not used, because users reuse one id for several clusters, and each would delete the others'
	// objects.
	TierID UUID
}

// Fields implements [wire.Struct].
func (r *Counters) Fields(c *wire.Codec) {
	wire.Int(c, &r.LastBrokerEpoch)
	wire.Int(c, &r.NextProducerID)
	wire.Int(c, &r.StaticMinISR)
	wire.UUID(c, &r.TierID)
}

// TopicSet creates a topic without partitions, or replaces its overrides.
type TopicSet struct {
	ID        UUID
	Name      string
	Overrides config.Overrides
}

// Fields implements [wire.Struct].
func (r *TopicSet) Fields(c *wire.Codec) {
	wire.UUID(c, &r.ID)
	c.String(&r.Name)
	codeOverrides(c, &r.Overrides)
}

// TopicRemoved deletes a topic and its partitions.
type TopicRemoved struct {
	ID UUID
}

// Fields implements [wire.Struct].
func (r *TopicRemoved) Fields(c *wire.Codec) { wire.UUID(c, &r.ID) }

// BrokerRemoved deletes a broker's registration. Partitions may still be assigned to it.
type BrokerRemoved struct {
	ID ids.Node
}

// Fields implements [wire.Struct].
func (r *BrokerRemoved) Fields(c *wire.Codec) { wire.Int(c, &r.ID) }

// BrokerOverrides replaces the settings made at run time for one broker, or with ids.NoNode for all.
type BrokerOverrides struct {
	Broker    ids.Node
	Overrides config.Overrides
}

// Fields implements [wire.Struct].
func (r *BrokerOverrides) Fields(c *wire.Codec) {
	wire.Int(c, &r.Broker)
	codeOverrides(c, &r.Overrides)
}

// GroupOverrides replaces the settings of a group, which need not exist.
type GroupOverrides struct {
	Group     string
	Overrides config.Overrides
}

// Fields implements [wire.Struct].
func (r *GroupOverrides) Fields(c *wire.Codec) {
	c.String(&r.Group)
	codeOverrides(c, &r.Overrides)
}

func codeOverrides(c *wire.Codec, overrides *config.Overrides) {
	names := slices.Sorted(maps.Keys(*overrides))
	wire.List(c, &names, func(c *wire.Codec, name *string) {
		c.String(name)
		value := (*overrides)[*name]
		c.String(&value)
		if c.Reading() {
			if *overrides == nil {
				*overrides = config.Overrides{}
			}
			(*overrides)[*name] = value
		}
	})
}

// entry is the stored form of a list of records.
type entry struct {
	records []Record
	// decidedMs is the controller's clock, in Unix milliseconds. It is 0, and not stored, in a snapshot and below [Format2].
	decidedMs int64
	unknown   kind
}

func (e *entry) Fields(c *wire.Codec) {
	wire.List(c, &e.records, func(c *wire.Codec, r *Record) {
		var k kind
		if !c.Reading() {
			k = (*r).kind()
		}
		wire.Int(c, &k)
		if c.Reading() {
			*r = newRecord(k)
			if *r == nil {
				e.unknown = k
				c.Fail()
				return
			}
		}
		c.Nested(*r)
	})
	if c.Reading() || e.decidedMs != 0 {
		wire.Int(c, &e.decidedMs)
	}
}

// Encode returns the log entry that holds the records.
func Encode(records []Record) []byte { return wire.Append(nil, &entry{records: records}) }

// EncodeAt returns a log entry that also says when the records were decided. It needs [Format2].
func EncodeAt(records []Record, decided time.Time) []byte {
	return wire.Append(nil, &entry{records: records, decidedMs: decided.UnixMilli()})
}

func decode(data []byte) ([]Record, error) {
	e, err := decodeEntry(data)
	return e.records, err
}

func decodeEntry(data []byte) (entry, error) {
	var e entry
	err := wire.Decode(data, &e)
	if e.unknown != 0 {
		return entry{}, fmt.Errorf("record kind %d was written by a newer kserve: upgrade this node", e.unknown)
	}
	return e, err
}

// records returns what builds the image from nothing.
func (im *Image) records() []Record {
	records := make([]Record, 0, 1+len(im.brokers)+len(im.overrides)+im.groups.Len()+im.topics.Len()+im.partitions)
	records = append(records, im.historyRecords()...)
	records = append(records, &im.Counters)
	for _, b := range im.brokers {
		records = append(records, b)
	}
	for _, id := range slices.Sorted(maps.Keys(im.overrides)) {
		records = append(records, &BrokerOverrides{id, im.overrides[id]})
	}
	for it := im.groups.Iterator(); !it.Done(); {
		group, overrides, _ := it.Next()
		records = append(records, &GroupOverrides{group, overrides})
	}
	records = slices.Concat(records, im.ACLs.records(), im.Credentials.records(), im.Quotas.records(), im.Features.records())
	records = append(records, im.TierOwner.records()...)
	records = append(records, im.security.records()...)
	records = append(records, im.DelegationTokens.records()...)
	records = append(records, im.Controllers.records()...)
	records = append(records, im.Subscriptions.records()...)
	for t := range im.Topics() {
		records = append(records, &TopicSet{t.ID, t.Name, t.Overrides})
		for p := range t.Partitions() {
			records = append(records, p)
		}
		for index, tier := range t.allTiers {
			records = append(records, &TierChange{PartitionID{t.ID, index}, slices.Collect(tier.From(0)), tier.Start})
		}
	}
	return records
}
