package controller

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// Every node keeps the quotas in memory. These bounds hold them to some 20 MiB.
const maxQuotaEntities, maxQuotaNameBytes = 10_000, 1024

// requestedEntity is an entity as a request gives it: by type, a name or nil for the default.
type requestedEntity map[string]*string

// entityOf returns an entry's entity. If a type is repeated, its last name counts, as in Kafka.
func entityOf(entry kmsg.AlterClientQuotasRequestEntry) requestedEntity {
	asked := requestedEntity{}
	for _, part := range entry.Entity {
		asked[part.Type] = part.Name
	}
	return asked
}

func (a requestedEntity) types() []string { return slices.Sorted(maps.Keys(a)) }

// String returns a text that is unique to the entity, so that it can serve as a map key.
func (a requestedEntity) String() string {
	var parts []string
	for _, kind := range a.types() {
		name := "default"
		if a[kind] != nil {
			name = strconv.Quote(*a[kind])
		}
		parts = append(parts, fmt.Sprintf("%q=%s", kind, name))
	}
	return strings.Join(parts, ", ")
}

func (d *decision) alterQuotas(req *kmsg.AlterClientQuotasRequest) *kmsg.AlterClientQuotasResponse {
	if req.ValidateOnly {
		d = d.dryRun()
	}
	resp := kmsg.NewPtrAlterClientQuotasResponse()
	entries, repeated := distinct(req.Entries, func(e kmsg.AlterClientQuotasRequestEntry) string { return entityOf(e).String() })
	for _, entry := range entries {
		asked, err := entityOf(entry), errRepeatedEntity
		if !repeated[asked.String()] {
			err = d.alterQuota(asked, entry.Ops)
		}
		out := kmsg.AlterClientQuotasResponseEntry{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
		for _, kind := range asked.types() {
			out.Entity = append(out.Entity, kmsg.AlterClientQuotasResponseEntryEntity{Type: kind, Name: asked[kind]})
		}
		resp.Entries = append(resp.Entries, out)
	}
	return resp
}

var errRepeatedEntity = errcode.New(kerr.InvalidRequest, "The request names this entity more than once.")

// alterQuota makes all of the alterations or none.
func (d *decision) alterQuota(asked requestedEntity, ops []kmsg.AlterClientQuotasRequestEntryOp) error {
	entity, err := asked.check()
	if err != nil {
		return err
	}
	old := d.Quotas.Of(entity)
	next, err := alteredQuota(old, entity.IP.Present, ops)
	switch {
	case err != nil || next == old:
		return err
	case old == metadata.QuotaValues{} && d.Quotas.Len() >= maxQuotaEntities:
		return errcode.New(kerr.PolicyViolation,
			"At most %d entities can have quotas: delete some, or let a default stand for them.", maxQuotaEntities)
	}
	d.emit(&metadata.QuotaSet{Entity: entity, Values: next})
	d.info("%s has new quotas", asked)
	return nil
}

func (a requestedEntity) check() (entity metadata.QuotaEntity, err error) {
	for _, kind := range a.types() {
		switch part, name := entity.Part(kind), a[kind]; {
		case part == nil:
			return entity, errcode.New(kerr.InvalidRequest, "There is no entity type %.64q: use user, client-id or ip.", kind)
		case name == nil:
			part.Present = true
		case *name == "" || len(*name) > maxQuotaNameBytes:
			return entity, errcode.New(kerr.InvalidRequest,
				"Give the %s a name of 1 to %d bytes, or null for the default.", kind, maxQuotaNameBytes)
		default:
			part.Present, part.Name = true, *name
		}
	}
	switch {
	case len(a) == 0:
		err = errcode.New(kerr.InvalidRequest, "The entity is empty: give a user, a client-id, both, or an ip.")
	case entity.IP.Present && len(a) > 1:
		err = errcode.New(kerr.InvalidRequest, "An ip cannot be combined with a user or a client-id.")
	case entity.IP.Name != "" && config.AddressesOf(entity.IP.Name) == nil:
		err = errcode.New(kerr.InvalidRequest,
			"%q is not an IP address, and host names other than localhost are not looked up.", entity.IP.Name)
	}
	return entity, err
}

// alteredQuota returns the values after the operations. As in Kafka, any key may be removed.
func alteredQuota(values metadata.QuotaValues, ofAddress bool, ops []kmsg.AlterClientQuotasRequestEntryOp) (metadata.QuotaValues, error) {
	_, repeated := distinct(ops, func(op kmsg.AlterClientQuotasRequestEntryOp) string { return op.Key })
	for _, op := range ops {
		switch key, known := metadata.QuotaKeyNamed(op.Key); {
		case repeated[op.Key]:
			return values, errcode.New(kerr.InvalidRequest, "The request alters the quota %.64q more than once.", op.Key)
		case op.Remove && known:
			values[key] = 0
		case op.Remove:
		case !known || ofAddress != (key == metadata.ConnectionCreationRate):
			return values, errcode.New(kerr.InvalidRequest, "This entity has no quota %.64q. An ip has connection_creation_rate; "+
				"the others have producer_byte_rate, consumer_byte_rate, request_percentage and controller_mutation_rate.", op.Key)
		default:
			if err := checkQuotaValue(key, op.Value); err != nil {
				return values, err
			}
			values[key] = op.Value
		}
	}
	return values, nil
}

func checkQuotaValue(key metadata.QuotaKey, value float64) error {
	const rounding = 1e-6 // what Kafka lets pass as whole
	most := float64(math.MaxInt64)
	if key == metadata.ConnectionCreationRate {
		most = math.MaxInt32
	}
	switch {
	case value <= 0 || math.IsNaN(value) || math.IsInf(value, 0):
		return errcode.New(kerr.InvalidRequest, "%s must be finite and greater than 0. To lift a quota, delete it.", key)
	case key == metadata.RequestPercentage || key == metadata.ControllerMutationRate:
	case value > most || math.Mod(value, 1) > rounding:
		return errcode.New(kerr.InvalidRequest, "%s must be a whole number of at most %.0f.", key, most)
	}
	return nil
}
