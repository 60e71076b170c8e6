package tier

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log/remote"
	"github.com/kserve-broker/kserve/protocol/record"
)

// claims are the claims in the store, sorted by what they mean to one image.
type claims struct {
	// own are in the image's history, oldest first. foreign are not, and any one of them forbids all changes to the
	// store.
	own, foreign []remote.Claim
	// rivals are tentative claims that are not in the image's history.
	rivals []remote.Claim
	// void are the history's own tentative claims, and all claims of the owners that it has overridden.
	void []remote.Claim
}

func sortClaims(image *metadata.Image, listed []remote.Claim) (c claims) {
	owner := &image.TierOwner
	for _, claim := range listed {
		included := claim.Owner == owner.ID && image.Includes(metadata.Mark{Term: claim.Term, Index: claim.Index})
		switch {
		case slices.Contains(owner.Overridden, claim.Owner), included && claim.Tentative:
			c.void = append(c.void, claim)
		case claim.Tentative:
			c.rivals = append(c.rivals, claim)
		case included:
			c.own = append(c.own, claim)
		default:
			c.foreign = append(c.foreign, claim)
		}
	}
	slices.SortFunc(c.own, func(a, b remote.Claim) int {
		return cmp.Or(cmp.Compare(a.Index, b.Index), cmp.Compare(a.Broker, b.Broker), cmp.Compare(a.Interval, b.Interval))
	})
	return c
}

// newest returns the last of the history's own claims, or the zero claim.
func (c claims) newest() remote.Claim {
	if len(c.own) == 0 {
		return remote.Claim{}
	}
	return c.own[len(c.own)-1]
}

// superseded returns the claims that the owner may delete. All brokers order the claims alike, so none deletes the
// newest.
func (c claims) superseded() []remote.Claim {
	return slices.Concat(c.own[:max(len(c.own)-1, 0)], c.void)
}

// conflict says why the image's cluster must not change the store, or is empty. An image that merely lags behind its
// own cluster has a conflict too.
func (c claims) conflict(image *metadata.Image) string {
	switch owner := &image.TierOwner; {
	case owner.Lineage != image.Lineage() && owner.ID != remote.NoOwner:
		return "this cluster runs on copied or moved data directories, and the tier belongs to the original"
	case owner.Behind != "":
		return unknownSegment + owner.Behind
	case len(c.foreign) == 0:
		return ""
	case c.foreign[0].Owner == owner.ID:
		return "the data directory is behind its store: it was put back to an older state, or a clone of it has gone further"
	}
	return "the data directory is behind its store, which another copy of this cluster has claimed"
}

// notOwnerError says that the cluster must leave its store as it is, and how to take the store over.
type notOwnerError struct {
	reason string
	// token is the value of remote.log.storage.takeover that overrides owners. Below format 2 there is none.
	token  string
	owners []remote.Owner
	// owner is the cluster's owner id at the time of the denial.
	owner remote.Owner
	// repeatable has, for each partition, the offset up to which this broker may begin uploads all the same. See
	// [findings].
	repeatable map[metadata.PartitionID]record.Offset
}

// notOwner returns the error with its takeover token. The token depends on this cluster's lineage and owner id, and on
// the owners in the store. So it stays the same while the other owner goes on writing, and is void once it has been
// used, and in any later copy.
func notOwner(reason string, image *metadata.Image, c claims) *notOwnerError {
	e := &notOwnerError{reason: reason, owner: image.TierOwner.ID}
	if image.TierOwner.ID == remote.NoOwner {
		return e
	}
	e.owners = []remote.Owner{image.TierOwner.ID}
	for _, claim := range c.foreign {
		e.owners = append(e.owners, claim.Owner)
	}
	slices.Sort(e.owners)
	e.owners = slices.Compact(e.owners)
	sum := sha256.Sum256(fmt.Appendf(nil, "%x %d %d", image.Lineage(), image.TierOwner.ID, e.owners))
	e.token = fmt.Sprintf("%x", sum[:8])
	return e
}

func (e *notOwnerError) mayRepeat(id metadata.PartitionID, from record.Offset) bool {
	base, interrupted := e.repeatable[id]
	return interrupted && from <= base
}

func (e *notOwnerError) Error() string {
	const effect = ". It reads the tier, but uploads and deletes nothing, and keeps its segments on disk. "
	if e.token == "" {
		return e.reason + effect + "It can take the tier over once every node has been upgraded"
	}
	return e.reason + effect + "If no other cluster needs this store's objects, " +
		"restart a broker with --set remote.log.storage.takeover=" + e.token + " to take the tier over"
}
