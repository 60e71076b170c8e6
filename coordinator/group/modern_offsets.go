package group

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

// These are the first versions of OffsetCommit and TxnOffsetCommit that know of member epochs.
const firstCommitWithEpoch, firstTransactionalCommitWithEpoch = 9, 6

// committer returns the member that commits. It returns neither a member nor an error for a commit that needs no member.
func (g *modernGroup[M, T]) committer(by Committer) (none M, _ error) {
	anonymous := by.Transactional && by.Identity == Identity{Group: g.id, Generation: -1}
	if anonymous || by.Generation < 0 && g.empty() {
		return none, nil
	}
	m, found := g.members[by.MemberID]
	if !found {
		return none, kerr.UnknownMemberID
	}
	return m, nil
}

// validateCommitEpoch takes an older epoch for the partitions that the member has held ever since (KIP-1251),
// so that a commit does not fail merely for crossing a heartbeat. stale is the error for any other epoch.
func (m memberEpochs) validateCommitEpoch(
	by Committer, stale error, heldSince func(metadata.PartitionID) (int32, bool),
) (partitionCheck, error) {
	if by.Generation == m.epoch {
		return nil, nil
	}
	if by.Transactional && by.Version < firstTransactionalCommitWithEpoch {
		stale = kerr.IllegalGeneration
	}
	if by.Generation > m.epoch {
		return nil, stale
	}
	return func(id metadata.PartitionID) error {
		if since, held := heldSince(id); !held || by.Generation < since {
			return stale
		}
		return nil
	}, nil
}

// validateFetchEpoch lets a member read offsets only in its present epoch. stale gives the error for any other.
func (g *modernGroup[M, T]) validateFetchEpoch(memberID *string, epoch int32, stale func(M) error) error {
	switch m, found := g.members[orEmpty(memberID)]; {
	case memberID == nil && epoch < 0:
		return nil
	case !found:
		return kerr.UnknownMemberID
	case epoch != m.epochs().epoch:
		return stale(m)
	}
	return nil
}
