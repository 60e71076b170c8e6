package metadata

import (
	"cmp"
	"iter"
	"math"
	"strings"

	"github.com/benbjohnson/immutable"

	"github.com/kserve-broker/kserve/base/wire"
)

// QuotaKey is something that a quota limits. Its value is a place in the stored record.
type QuotaKey int

// The last of these is for addresses, and the others for users and client ids.
const (
	ProducerByteRate QuotaKey = iota
	ConsumerByteRate
	RequestPercentage
	ControllerMutationRate
	ConnectionCreationRate
	quotaKeys
)

// String returns Kafka's name for the key.
func (k QuotaKey) String() string {
	return [quotaKeys]string{
		"producer_byte_rate", "consumer_byte_rate", "request_percentage", "controller_mutation_rate", "connection_creation_rate",
	}[k]
}

// QuotaKeyNamed is the inverse of [QuotaKey.String].
func QuotaKeyNamed(name string) (QuotaKey, bool) {
	for k := range quotaKeys {
		if k.String() == name {
			return k, true
		}
	}
	return 0, false
}

// QuotaValues holds a positive limit for each key that has one, and 0 for the others.
type QuotaValues [quotaKeys]float64

// QuotaName is one part of an entity.
type QuotaName struct {
	Present bool
	// Name is empty for the default, which stands for every name that has no quota of its own.
	Name string
}

func (n QuotaName) compare(other QuotaName) int {
	switch {
	case n.Present == other.Present:
		return strings.Compare(n.Name, other.Name)
	case n.Present:
		return 1
	}
	return -1
}

// QuotaEntity is who a quota is for: a user, a client id, both, or else an address.
type QuotaEntity struct {
	User, Client, IP QuotaName
}

// QuotaEntityTypes returns Kafka's names for the parts of an entity.
func QuotaEntityTypes() [3]string { return [3]string{"user", "client-id", "ip"} }

// Part returns the part that has one of [QuotaEntityTypes], or nil for any other type.
func (e *QuotaEntity) Part(entityType string) *QuotaName {
	for i, known := range QuotaEntityTypes() {
		if known == entityType {
			return e.parts()[i]
		}
	}
	return nil
}

func (e *QuotaEntity) parts() [3]*QuotaName { return [3]*QuotaName{&e.User, &e.Client, &e.IP} }

type entityOrder struct{}

func (entityOrder) Compare(a, b QuotaEntity) int {
	return cmp.Or(a.IP.compare(b.IP), a.User.compare(b.User), a.Client.compare(b.Client))
}

// Quotas holds every entity that has a limit. It is immutable, and two that are == hold the same.
type Quotas struct {
	entities *immutable.SortedMap[QuotaEntity, QuotaValues] // nil if there are none
}

// Empty reports whether the cluster has no quota at all.
func (q Quotas) Empty() bool { return q.entities == nil }

// Len returns the number of entities.
func (q Quotas) Len() int {
	if q.Empty() {
		return 0
	}
	return q.entities.Len()
}

// Of returns the limits that were set for exactly this entity.
func (q Quotas) Of(e QuotaEntity) (values QuotaValues) {
	if !q.Empty() {
		values, _ = q.entities.Get(e)
	}
	return values
}

// All yields every entity, in an order that is the same on every node.
func (q Quotas) All() iter.Seq2[QuotaEntity, QuotaValues] {
	return func(yield func(QuotaEntity, QuotaValues) bool) { yieldSorted(q.entities, yield) }
}

func (q Quotas) records() (records []Record) {
	for e, values := range q.All() {
		records = append(records, &QuotaSet{e, values})
	}
	return records
}

// QuotaSet replaces the limits of an entity. With none, the entity is gone.
type QuotaSet struct {
	Entity QuotaEntity
	Values QuotaValues
}

func (*QuotaSet) kind() kind { return kindQuota }

// Fields implements [wire.Struct].
func (r *QuotaSet) Fields(c *wire.Codec) {
	for _, part := range r.Entity.parts() {
		c.Bool(&part.Present)
		c.String(&part.Name)
	}
	for key, value := range r.Values {
		bits := int64(math.Float64bits(value))
		wire.Int(c, &bits)
		if c.Reading() {
			r.Values[key] = math.Float64frombits(uint64(bits))
		}
	}
}

// apply notes no change: a broker reads the quotas whenever it needs them.
func (r *QuotaSet) apply(d *Draft) error {
	d.Quotas = Quotas{setOrDeleteSorted(d.Quotas.entities, entityOrder{}, r.Entity, r.Values, r.Values != QuotaValues{})}
	return nil
}
