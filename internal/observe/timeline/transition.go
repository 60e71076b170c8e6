package timeline

import (
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

// transition is something that can happen to a partition: an election, the loss of its leader, or a change of its ISR.
type transition struct {
	kind   Kind
	broker ids.Node

	// The remaining fields describe an election.
	election metadata.ElectionKind
	// wasOffline means that the partition was offline.
	wasOffline bool
	// unexplained means that the leader was not trusted, and that the record does not say how it was chosen.
	unexplained bool
}

// change is a transition of one partition.
type change struct {
	transition
	topic *metadata.Topic
	after *metadata.Partition
	// previousLeader is the leader that the transition has replaced, or NoNode if there was none or it is not known.
	previousLeader ids.Node
}

// transitionsOf compares two states of a partition, of which the later is in the step's image.
func transitionsOf(before, after *metadata.Partition, step metadata.Step) (transitions []transition) {
	for _, id := range before.ISR {
		if !after.InISR(id) {
			transitions = append(transitions, transition{kind: ISRShrink, broker: id})
		}
	}
	wasOffline := before.Leader == ids.NoNode
	for _, id := range after.ISR {
		// A replica that is elected while the ISR is empty has not caught up with a leader, so that is no growth.
		if !before.InISR(id) && (!wasOffline || id != after.Leader) {
			transitions = append(transitions, transition{kind: ISRGrow, broker: id})
		}
	}
	unclean := uncleanSince(before, after)
	transitions = append(transitions, unclean...)
	switch {
	case after.Leader == before.Leader:
	case after.Leader == ids.NoNode:
		transitions = append(transitions, transition{kind: Offline, broker: before.Leader})
	case after.Elections.Last.Unclean() && len(unclean) > 0: // uncleanSince has listed this election already.
	default:
		won := transition{kind: Election, broker: after.Leader, election: after.Elections.Last, wasOffline: wasOffline && len(unclean) == 0}
		if won.election == metadata.UnrecordedElection && !before.Trusted(after.Leader) && (wasOffline || step.Snapshot) {
			if !step.Snapshot {
				won.election = deduceElection(before, after, step.Image)
			}
			won.unexplained = won.election == metadata.UnrecordedElection
		}
		transitions = append(transitions, won)
	}
	return transitions
}

// uncleanSince returns the unclean elections between two states, also those that other elections have followed.
func uncleanSince(before, after *metadata.Partition) (transitions []transition) {
	for _, e := range after.Unclean {
		if e.Epoch > before.LeaderEpoch {
			transitions = append(transitions, transition{kind: Election, broker: e.Leader, election: e.Kind, wasOffline: true})
		}
	}
	return transitions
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
