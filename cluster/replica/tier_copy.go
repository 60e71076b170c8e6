package replica

import (
	"slices"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log/remote"
)

// CopySign is how the files of a data directory show that it was copied. It matters for format 1, which has no lineage.
type CopySign int8

const (
	// NoSign is that of an original, and of a copy that has its own store.
	NoSign CopySign = iota
	// Backdated files are younger than their dates, which only a copy's are.
	Backdated
	// WrittenInOneGo files are a copy's, or those of a node that has hardly run. A cluster that has uploaded has run for longer.
	WrittenInOneGo
)

// showsCopy reports whether the broker runs on a copy of a cluster that had a tier in format 1.
func (s CopySign) showsCopy(image *metadata.Image) bool {
	if s == NoSign {
		return false
	}
	tiers := image.TierOwner.Inherited
	if image.TierOwner.ID == remote.NoOwner {
		tiers = image.Format1Ends()
	}
	if s == WrittenInOneGo {
		return slices.ContainsFunc(tiers, func(tier metadata.Inheritance) bool { return tier.End > 0 })
	}
	return len(tiers) > 0 || image.TierOwner.ID == remote.NoOwner
}
