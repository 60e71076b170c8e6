package repair

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
)

// planSurvivor makes a voter the only one, in a quorum that has lost too many voters to elect a leader. Only the
// operator can know that they are lost. The lost voters join again with empty directories, and then vote again.
func (d *dataDir) planSurvivor(step Step) (change, error) {
	if d.nested {
		return nil, errors.New("this directory shows which voters are lost: drop --lost")
	}
	n, err := d.target()
	if err != nil {
		return nil, err
	}
	if n.ownImage() == nil {
		return nil, fmt.Errorf("%s has no metadata: give --data-dir the directory of a voter that is left", n.dir.Path)
	}
	base := n.metadataCopy
	for _, other := range d.copies {
		if !other.log.SameCluster(n.log) {
			return nil, fmt.Errorf("%s belongs to another cluster: check --from", other.log.Path())
		}
		if other.log.Compare(base.log) > 0 {
			base = other
		}
	}
	cause, err := n.metadataFault()
	if err != nil {
		return nil, err
	}
	voters := base.log.Voters()
	isOnly := slices.Equal(voters, []ids.Node{*n.id})
	if isOnly && cause == "" {
		return noChange(step, "the node is the only voter already"), nil
	}
	if err := checkLost(voters, d.lost, *n.id); err != nil && !isOnly {
		return nil, err
	}
	recovered := newRecovery(base.image, n, n)
	recovered.suspendDeletion()
	if base.image.Controllers.Dynamic() {
		recovered.notef("start this node, and then the lost voters with empty directories, formatted with --no-initial-controllers; " +
			"add each with kafka-metadata-quorum add-controller")
	} else {
		recovered.notef("start this node, and then the lost voters with empty directories, all with the --voters that they had")
	}
	return n.planSoleVoter(step, n.nextIdentity(), base, recovered)
}

// checkLost returns nil if the survivor is a voter, and the voters that are not lost are no majority.
func checkLost(voters, lost []ids.Node, survivor ids.Node) error {
	lost = slices.Compact(slices.Sorted(slices.Values(lost)))
	for _, id := range append([]ids.Node{survivor}, lost...) {
		if !slices.Contains(voters, id) {
			return fmt.Errorf("node %d is no voter; the voters are %v: correct --lost or --data-dir", id, voters)
		}
	}
	switch {
	case slices.Contains(lost, survivor):
		return fmt.Errorf("node %d is named as lost: give --data-dir the directory of a voter that is left", survivor)
	case 2*len(lost) < len(voters):
		return fmt.Errorf("most of the voters %v are left, and need no repair: start the lost ones with empty directories", voters)
	}
	return nil
}

// keepOnlyVoter makes the list of a dynamic quorum agree with a log that has one voter. The list's epoch skips those of
// lost entries, so that no node takes its own list for the newer one.
func (r *recovery) keepOnlyVoter(owner quorum.Owner) {
	if !r.Controllers.Dynamic() {
		return
	}
	voter, _ := r.Controllers.Find(owner.NodeID)
	voter.ID, voter.Directory, voter.Votes = owner.NodeID, owner.DirectoryID, true
	r.apply(&metadata.Controllers{
		Epoch:        r.Controllers.Epoch + votersEpochGap,
		VoterChanges: r.Controllers.VoterChanges + votersEpochGap,
		Nodes:        []metadata.Controller{voter},
	})
}
