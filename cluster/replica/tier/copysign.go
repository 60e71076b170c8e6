package tier

import (
	"slices"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log/remote"
)

// CopySign is how the files of a data directory show that it was copied. It matters for format 1, which has no lineage.
type CopySign int8

const (
	// NoSign is for an original, and for a copy that has a store of its own.
	NoSign CopySign = iota
	// Backdated says that the files were created after their modification times, which happens only in a copy.
	Backdated
	// WrittenInOneGo says that all files were written at about the same time. They are a copy, or the node has hardly
	// run. A cluster that has uploaded a segment has run for longer than that.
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
