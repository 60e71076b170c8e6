package controller

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log/remote"
)

// TierClaim asks for a new metadata entry, so that the broker can write its mark into a claim in the object store. No
// earlier copy of the cluster has that entry. The request needs [metadata.Format2].
type TierClaim struct {
	Sender
	// Owner is the cluster's owner id, as the sender knows it.
	Owner remote.Owner
	// Override, if it is not empty, takes the tier over from these owners.
	Override []remote.Owner
	// Behind, if it is not empty, gives the tier up: it names an object that the cluster cannot have uploaded.
	Behind string
}

// Fields implements [wire.Struct].
func (r *TierClaim) Fields(c *wire.Codec) {
	r.Sender.Fields(c)
	wire.Int(c, &r.Owner)
	wire.Ints(c, &r.Override)
	c.String(&r.Behind)
}

func (*TierClaim) kind() kind { return kindTierClaim }

// ClaimTier returns the index of an entry by which the request has taken effect.
func (c *Client) ClaimTier(ctx context.Context, r TierClaim) (uint64, error) {
	return c.call(ctx, &r, nil)
}

func (r *TierClaim) decide(d *decision) (wire.Struct, error) {
	if _, err := d.sender(r.Sender); err != nil {
		return nil, err
	}
	switch {
	case d.TierOwner.ID == remote.NoOwner:
		return nil, kerr.InvalidRequest
	case r.Behind != "" && r.Owner == d.TierOwner.ID:
		owner := d.TierOwner
		owner.Behind = r.Behind
		d.emit(&owner)
	case len(r.Override) == 0:
		counters := d.Counters
		d.emit(&counters) // The record only advances the mark.
	case r.Owner == d.TierOwner.ID: // A different owner means that the take-over has been done already.
		d.warn("this cluster takes its tier over, as broker %d was told to: the former owner stops writing to the store", r.ID)
		d.newTierOwner(r.Override, d.LastUploads())
	}
	return nil, nil
}

// ensureTierOwner gives a tier its first owner, as soon as the cluster has both a tier id and a lineage.
func (d *decision) ensureTierOwner() {
	if d.Counters.TierID != (metadata.UUID{}) && d.Lineage() != (metadata.UUID{}) && d.TierOwner.ID == remote.NoOwner {
		d.newTierOwner(nil, d.Format1Ends())
	}
}

func (d *decision) newTierOwner(override []remote.Owner, inherited []metadata.Inheritance) {
	owner := d.TierOwner
	owner.ID = remote.Owner(max(rand.Uint64(), 1))
	owner.Lineage = d.Lineage()
	owner.Since = d.Index
	owner.Behind = ""
	owner.Overridden = slices.Compact(slices.Sorted(slices.Values(slices.Concat(owner.Overridden, override))))
	owner.Inherit(inherited...)
	d.emit(&owner)
}

// inheritLate adds a segment to the owner's inheritance if its upload began under an earlier owner.
func (d *decision) inheritLate(id metadata.PartitionID, k remote.Key) {
	if owner := d.TierOwner; owner.ID != remote.NoOwner && !owner.Uploaded(id, k) {
		owner.Inherit(metadata.InheritanceOf(id, k))
		d.emit(&owner)
	}
}
