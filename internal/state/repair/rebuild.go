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

// referenceCopies returns the copies of the metadata to which a voter is compared, the newest first: those that the request
// names or else the other nodes'.
func (s *dataDir) referenceCopies(voter ids.Node) []metadataCopy {
	copies := slices.Clone(s.copies)
	if len(copies) == 0 {
		others := slices.DeleteFunc(s.stoppedNodes(), func(h quorum.StoppedNode) bool { return h.NodeID == voter })
		newest := quorum.Newest(others)
		for _, n := range s.nodes {
			if newest != nil && n != s.node(voter) && n.image != nil && n.log.SameCluster(newest) {
				copies = append(copies, n.metadataCopy)
			}
		}
	}
	slices.SortStableFunc(copies, func(a, b metadataCopy) int { return b.log.Compare(a.log) })
	return copies
}

// voters returns the voters by the newest metadata in view, or nil if only the node's own is.
func (s *dataDir) voters() []ids.Node {
	if len(s.copies) > 0 {
		return s.referenceCopies(0)[0].log.Voters()
	}
	if newest := quorum.Newest(s.stoppedNodes()); s.nested && newest != nil {
		return newest.Voters()
	}
	return nil
}

// lostVoter returns why a voter must be rebuilt although its own files may be sound, or nil.
func (s *dataDir) lostVoter() *quorum.LostVoter {
	voters := s.voters()
	if len(voters) != 1 || s.node(voters[0]) == nil || s.node(voters[0]).image == nil {
		if s.nested {
			return quorum.FindLostVoter(s.stoppedNodes())
		}
		return nil
	}
	voter, witnesses := s.node(voters[0]), s.referenceCopies(voters[0])
	switch {
	case len(witnesses) == 0:
	case !voter.log.SameCluster(witnesses[0].log):
		return &quorum.LostVoter{Voter: voters[0], Cause: "the only voter has founded another cluster than that of " + witnesses[0].log.Path()}
	case voter.lacks(witnesses[0]):
		return &quorum.LostVoter{Voter: voters[0], Cause: fmt.Sprintf("the only voter's metadata lacks entry %d of %s",
			witnesses[0].log.LastIndex(), witnesses[0].log.Path())}
	}
	return nil
}

// voterToRebuild returns the voter that a rebuild is about. It refuses one whose fellows could elect a second leader.
func (s *dataDir) voterToRebuild() (ids.Node, error) {
	voters := s.voters()
	if len(voters) == 0 {
		return 0, errors.New("no other copy of the metadata is here: " +
			"stop a broker, copy its data directory to this host, and name that with --from; " +
			"or, if this is what is left of several voters, name each of the others with --lost")
	}
	id := voters[0]
	if s.chosen != nil {
		id = *s.chosen
	} else if !s.nested && s.nodes[0].id != nil {
		id = *s.nodes[0].id
	}
	switch {
	case !slices.Contains(voters, id):
		return 0, fmt.Errorf("node %d is no voter; the voters are %v: correct --node or --data-dir", id, voters)
	case len(voters) > 1 && s.lostVoter() == nil:
		return 0, fmt.Errorf("the cluster has the voters %v, and the others could go on without this one: "+
			"use --%s, or start it with an empty directory; if most voters are lost, run this on one that is left, "+
			"and name each of them with --lost", voters, RefetchMetadata)
	case len(voters) > 1 && s.chosen == nil:
		return s.lostVoter().Voter, nil
	}
	return id, nil
}

func (s *dataDir) planRebuild(step Step) (change, error) {
	if len(s.lost) > 0 {
		return s.planSurvivor(step)
	}
	id, err := s.voterToRebuild()
	if err != nil {
		return nil, err
	}
	witnesses := s.referenceCopies(id)
	if len(witnesses) == 0 {
		return nil, errors.New("no other node has a readable copy of the metadata: name one with --from")
	}
	base := witnesses[0]
	n, err := s.voterNode(id)
	if err != nil {
		return nil, err
	}
	cause, err := n.metadataFault()
	if err != nil {
		return nil, err
	}
	related := n.image != nil && n.log.SameCluster(base.log)
	switch {
	case related && !n.lacks(base) && cause == "" && len(s.voters()) == 1:
		return noChange(step, "the voter has all the metadata that the brokers have"), nil
	case related && !n.lacks(base):
		base = n.metadataCopy
	case !related && n.ownImage() != nil && n.image.PartitionCount() > 0:
		return nil, fmt.Errorf("%s belongs to another cluster, which has topics: "+
			"check --from, or rebuild the voter in an empty directory", n.dir.Path)
	}
	owner := n.nextIdentity()
	_, owner.ClusterID = base.log.Writer()
	sequel := newRecovery(base.image, n, n)
	if cause != "" && n.log.HighestIndex() > base.log.LastIndex() {
		sequel.suspendDeletion()
	}
	return n.planSoleVoter(step, owner, base, sequel)
}

// voterNode returns the voter's node, with a new directory if it has none.
func (s *dataDir) voterNode(id ids.Node) (*node, error) {
	if !s.nested {
		s.nodes[0].id = &id
	}
	if n := s.node(id); n != nil {
		return n, nil
	}
	n, err := s.add(filepath.Join(s.root, datadir.ControllerDir(id)), &id)
	if err != nil {
		return nil, err
	}
	return n, n.examineLogs(context.Background()) // It has none.
}
