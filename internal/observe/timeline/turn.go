package timeline

import (
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

// turn is something that can happen to a partition.
type turn struct {
	kind   Kind
	broker ids.Node

	// The rest describe an election.
	election metadata.ElectionKind
	// revived means that the partition was offline.
	revived bool
	// unexplained means that the leader was not trusted, and that the record does not say how it was chosen.
	unexplained bool
}

// change is a turn of one partition.
type change struct {
	turn
	topic *metadata.Topic
	after *metadata.Partition
	// deposed is the leader that the turn has replaced, or NoNode if there was none or it is not known.
	deposed ids.Node
}

// turnsOf compares two states of a partition, of which the later is in the step's image.
func turnsOf(before, after *metadata.Partition, step metadata.Step) (turns []turn) {
	for _, id := range before.ISR {
		if !after.InISR(id) {
			turns = append(turns, turn{kind: ISRShrink, broker: id})
		}
	}
	revived := before.Leader == ids.NoNode
	for _, id := range after.ISR {
		// Whoever is elected out of an empty ISR has not caught up with anybody.
		if !before.InISR(id) && (!revived || id != after.Leader) {
			turns = append(turns, turn{kind: ISRGrow, broker: id})
		}
	}
	unclean := uncleanSince(before, after)
	turns = append(turns, unclean...)
	switch {
	case after.Leader == before.Leader:
	case after.Leader == ids.NoNode:
		turns = append(turns, turn{kind: Offline, broker: before.Leader})
	case after.Elections.Last.Unclean() && len(unclean) > 0: // it is among those above
	default:
		won := turn{kind: Election, broker: after.Leader, election: after.Elections.Last, revived: revived && len(unclean) == 0}
		if won.election == metadata.UnrecordedElection && !before.Trusted(after.Leader) && (revived || step.Snapshot) {
			if !step.Snapshot {
				won.election = deduceElection(before, after, step.Image)
			}
			won.unexplained = won.election == metadata.UnrecordedElection
		}
		turns = append(turns, won)
	}
	return turns
}

// uncleanSince returns the unclean elections between two states, also those that other elections have followed.
func uncleanSince(before, after *metadata.Partition) (turns []turn) {
	for _, e := range after.Unclean {
		if e.Epoch > before.LeaderEpoch {
			turns = append(turns, turn{kind: Election, broker: e.Leader, election: e.Kind, revived: true})
		}
	}
	return turns
}

// deduceElection serves a cluster of format 1, whose records do not say how a replica that was not trusted has come
// to lead. It returns UnrecordedElection if the two states do not show that either.
func deduceElection(before, after *metadata.Partition, image *metadata.Image) metadata.ElectionKind {
	down := func(id ids.Node) bool { return !image.Broker(id).Live() }
	switch {
	case len(after.LastKnown) > 0 && len(before.Eligible) == 0: // an unclean election would have cleared them
		return metadata.RecoveryElection
	case len(before.Eligible) > 0, len(before.LastKnown) == 0, slices.ContainsFunc(before.LastKnown, down):
		return metadata.UncleanElection
	case slices.Contains(before.LastKnown, after.Leader):
		return metadata.RecoveryElection
	}
	return metadata.UnrecordedElection
}
