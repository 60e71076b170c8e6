package repair

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/internal/node/datadir"
)

// referenceCopies returns the copies of the metadata that a voter's is compared with, the newest first. They are those
// that --from names or, without it, those of the other nodes.
func (d *dataDir) referenceCopies(voter ids.Node) []metadataCopy {
	copies := slices.Clone(d.copies)
	if len(copies) == 0 {
		others := slices.DeleteFunc(d.stoppedNodes(), func(h quorum.StoppedNode) bool { return h.NodeID == voter })
		newest := quorum.Newest(others)
		for _, n := range d.nodes {
			if newest != nil && n != d.node(voter) && n.image != nil && n.log.SameCluster(newest) {
				copies = append(copies, n.metadataCopy)
			}
		}
	}
	slices.SortStableFunc(copies, func(a, b metadataCopy) int { return b.log.Compare(a.log) })
	return copies
}

// voters returns the voters according to the newest metadata. It returns nil if there is no copy besides the node's
// own.
func (d *dataDir) voters() []ids.Node {
	if len(d.copies) > 0 {
		return d.referenceCopies(0)[0].log.Voters()
	}
	if newest := quorum.Newest(d.stoppedNodes()); d.nested && newest != nil {
		return newest.Voters()
	}
	return nil
}

// lostVoter returns a voter that must be rebuilt although its own files may be sound, with the reason, or nil.
func (d *dataDir) lostVoter() *quorum.LostVoter {
	voters := d.voters()
	if len(voters) != 1 || d.node(voters[0]) == nil || d.node(voters[0]).image == nil {
		if d.nested {
			return quorum.FindLostVoter(d.stoppedNodes())
		}
		return nil
	}
	voter, references := d.node(voters[0]), d.referenceCopies(voters[0])
	switch {
	case len(references) == 0:
	case !voter.log.SameCluster(references[0].log):
		return &quorum.LostVoter{
			Voter: voters[0], Cause: "the only voter has founded another cluster than that of " + references[0].log.Path(),
		}
	case voter.lacks(references[0]):
		return &quorum.LostVoter{Voter: voters[0], Cause: fmt.Sprintf("the only voter's metadata lacks entry %d of %s",
			references[0].log.LastIndex(), references[0].log.Path())}
	}
	return nil
}

// voterToRebuild returns the voter that a rebuild acts on. It refuses if the other voters could still elect a leader,
// because the cluster would then have two.
func (d *dataDir) voterToRebuild() (ids.Node, error) {
	voters := d.voters()
	if len(voters) == 0 {
		return 0, errors.New("no other copy of the metadata is here: " +
			"stop a broker, copy its data directory to this host, and name that with --from; " +
			"or, if this is what is left of several voters, name each of the others with --lost")
	}
	id := voters[0]
	if d.chosen != nil {
		id = *d.chosen
	} else if !d.nested && d.nodes[0].id != nil {
		id = *d.nodes[0].id
	}
	switch {
	case !slices.Contains(voters, id):
		return 0, fmt.Errorf("node %d is no voter; the voters are %v: correct --node or --data-dir", id, voters)
	case len(voters) > 1 && d.lostVoter() == nil:
		return 0, fmt.Errorf("the cluster has the voters %v, and the others could go on without this one: "+
			"use --%s, or start it with an empty directory; if most voters are lost, run this on one that is left, "+
			"and name each of them with --lost", voters, RefetchMetadata)
	case len(voters) > 1 && d.chosen == nil:
		return d.lostVoter().Voter, nil
	}
	return id, nil
}

func (d *dataDir) planRebuild(step Step) (change, error) {
	if len(d.lost) > 0 {
		return d.planSurvivor(step)
	}
	id, err := d.voterToRebuild()
	if err != nil {
		return nil, err
	}
	references := d.referenceCopies(id)
	if len(references) == 0 {
		return nil, errors.New("no other node has a readable copy of the metadata: name one with --from")
	}
	base := references[0]
	n, err := d.voterNode(id)
	if err != nil {
		return nil, err
	}
	cause, err := n.metadataFault()
	if err != nil {
		return nil, err
	}
	related := n.image != nil && n.log.SameCluster(base.log)
	switch {
	case related && !n.lacks(base) && cause == "" && len(d.voters()) == 1:
		return noChange(step, "the voter has all the metadata that the brokers have"), nil
	case related && !n.lacks(base):
		base = n.metadataCopy
	case !related && n.ownImage() != nil && n.image.PartitionCount() > 0:
		return nil, fmt.Errorf("%s belongs to another cluster, which has topics: "+
			"check --from, or rebuild the voter in an empty directory", n.dir.Path)
	}
	owner := n.nextIdentity()
	_, owner.ClusterID = base.log.Writer()
	recovered := newRecovery(base.image, n, n)
	if cause != "" && n.log.HighestIndex() > base.log.LastIndex() {
		recovered.suspendDeletion()
	}
	return n.planSoleVoter(step, owner, base, recovered)
}

// voterNode returns the voter's node, and makes a directory for it if it has none.
func (d *dataDir) voterNode(id ids.Node) (*node, error) {
	if !d.nested {
		d.nodes[0].id = &id
	}
	if n := d.node(id); n != nil {
		return n, nil
	}
	n, err := d.add(filepath.Join(d.root, datadir.ControllerDir(id)), &id)
	if err != nil {
		return nil, err
	}
	return n, n.examineLogs(context.Background(), d.keys) // The directory has no logs, so this takes no time.
}
