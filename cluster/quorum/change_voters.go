package quorum

import (
	"context"
	"errors"
	"slices"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/kserve-broker/kserve/base/ids"
)

var errChangeOutdated = errors.New("the members have changed since the change of voters was decided")

// VoterChange gives a learner a vote, or makes a voter a learner.
type VoterChange struct {
	NodeID ids.Node
	Add    bool
	// DirectoryID is that of the learner to add.
	DirectoryID [16]byte
}

// ProposeWithVoterChange is like [Node.Propose], for an entry that also changes the voters. The data must make the same
// change to the list that Options.RecordedVoters returns. Raft and the Machine thus never disagree about the voters.
func (n *Node) ProposeWithVoterChange(ctx context.Context, term uint64, data []byte, c VoterChange) (index uint64, err error) {
	return n.enqueueProposal(ctx, proposal{term: term, data: data, voters: &c})
}

// confChange returns Raft's form of a change, or nil if it does not apply to the members. A leader does not remove
// itself: the others might never learn that its removal was committed, and would then go on needing its vote.
func (c *VoterChange) confChange(m members, leader uint64) *raftpb.ConfChangeV2 {
	voter := slices.IndexFunc(m.voters, func(id uint64) bool { return nodeOf(id) == c.NodeID })
	learner := raftID(c.NodeID, c.DirectoryID)
	switch {
	case c.Add && voter < 0 && slices.Contains(m.learners, learner):
		return change(raftpb.ConfChangeAddNode, learner)
	case !c.Add && voter >= 0 && m.voters[voter] != leader:
		return change(raftpb.ConfChangeAddLearnerNode, m.voters[voter])
	}
	return nil
}

// changingMembers reports whether a membership change is under way. Raft would replace a second one by an empty entry.
func (l *loop) changingMembers() bool {
	return l.changeTerm == l.store.hard.term || l.store.members.joint()
}

// appendProposal hands one proposal to Raft.
func (l *loop) appendProposal(p proposal) error {
	if p.voters == nil {
		return l.raft.Propose(p.data)
	}
	c := p.voters.confChange(l.store.members, l.self)
	if c == nil {
		return errChangeOutdated
	}
	c.Context = p.data
	if err := l.raft.ProposeConfChange(c); err != nil {
		return err
	}
	l.changeTerm = l.store.hard.term
	return nil
}
