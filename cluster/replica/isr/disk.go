package isr

import (
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

// MayTakeOver reports whether the controller can give another broker the leaderships of a broker whose disk is stalled.
func MayTakeOver(image *metadata.Image, stalled, other ids.Node) bool {
	return image.Format() >= metadata.Format2 && other != stalled && image.Broker(other).IsActive() && image.Disk(other) != vfs.Stalled
}

// HasSuccessor reports whether another replica may have taken a partition over from a broker whose disk is stalled. That
// broker cannot apply metadata, so it has to assume that the controller has moved every leadership that can be moved.
func HasSuccessor(image *metadata.Image, state *metadata.Partition, stalled ids.Node) bool {
	return slices.ContainsFunc(state.Replicas, func(other ids.Node) bool {
		return state.Trusted(other) && MayTakeOver(image, stalled, other)
	})
}

// DamageVerdict is what a replica does with a damaged log, once the controller knows that the replica is offline.
type DamageVerdict int

const (
	// KeepDamaged leaves the files as they are, because they may be the only copy.
	KeepDamaged DamageVerdict = iota
	// AnnounceDiscard tells the controller first. A recovery would otherwise take the empty log for one that it can judge by.
	AnnounceDiscard
	// CopyAgain sets the files aside and copies the partition from its leader.
	CopyAgain
)

// JudgeDamagedLog decides what the replica on a broker does with its damaged log.
func JudgeDamagedLog(state *metadata.Partition, self ids.Node) DamageVerdict {
	switch {
	case state.Leader == ids.NoNode || state.Trusted(self):
		return KeepDamaged
	case CountedOn(state, self):
		return AnnounceDiscard
	}
	return CopyAgain
}
