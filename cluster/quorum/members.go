package quorum

import (
	"maps"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"github.com/kserve-broker/kserve/base/ids"
)

// promotionLag is how many committed entries a learner may lack and still count as caught up.
// With none allowed, a busy leader might never see the moment.
const promotionLag = 8

// members is Raft's configuration, as Raft ids. The slices are never changed.
type members struct {
	voters, learners       []uint64
	outgoing, nextLearners []uint64 // only during a joint change
}

func membersOf(c *raftpb.ConfState) members {
	return members{c.GetVoters(), c.GetLearners(), c.GetVotersOutgoing(), c.GetLearnersNext()}
}

func (m members) confState() *raftpb.ConfState {
	return &raftpb.ConfState{
		Voters: m.voters, Learners: m.learners, VotersOutgoing: m.outgoing, LearnersNext: m.nextLearners,
		AutoLeave: new(false),
	}
}

func (m members) joint() bool { return len(m.outgoing) > 0 }

func (m members) votes(id uint64) bool {
	return slices.Contains(m.voters, id) || slices.Contains(m.outgoing, id)
}

func (m members) has(id uint64) bool { return m.votes(id) || slices.Contains(m.learners, id) }

func nodesOf(list []uint64) (nodes []ids.Node) {
	for _, id := range list {
		nodes = append(nodes, nodeOf(id))
	}
	return nodes
}

// linkedMember is what the leader knows about itself or about a linked node.
type linkedMember struct {
	id       uint64 // Raft id
	listed   bool   // its own settings let it vote
	caughtUp bool
}

// nextChange returns the next configuration change towards the desired membership, or nil if there is none. A node is
// promoted or demoted only if the leader's list of voters and the node's own settings agree, so one node with a wrong
// list changes nothing.
func nextChange(m members, listed []ids.Node, present map[ids.Node]linkedMember, forget map[ids.Node]bool) *raftpb.ConfChangeV2 {
	if m.joint() {
		return &raftpb.ConfChangeV2{} // leaves the joint configuration
	}
	for _, id := range m.learners {
		if p, ok := present[nodeOf(id)]; ok && p.id != id || !ok && forget[nodeOf(id)] {
			return change(raftpb.ConfChangeRemoveNode, id)
		}
	}
	for _, node := range slices.Sorted(maps.Keys(present)) {
		if id := present[node].id; !m.has(id) {
			return change(raftpb.ConfChangeAddLearnerNode, id)
		}
	}
	for _, id := range m.learners {
		if p := present[nodeOf(id)]; p.listed && p.caughtUp && slices.Contains(listed, nodeOf(id)) {
			return promotion(m, id)
		}
	}
	for _, node := range listed {
		if !m.votes(present[node].id) {
			return nil
		}
	}
	for _, id := range m.voters {
		if p, ok := present[nodeOf(id)]; ok && !p.listed && !slices.Contains(listed, nodeOf(id)) {
			return change(raftpb.ConfChangeAddLearnerNode, id)
		}
	}
	return nil
}

func change(kind raftpb.ConfChangeType, id uint64) *raftpb.ConfChangeV2 {
	return &raftpb.ConfChangeV2{Changes: []*raftpb.ConfChangeSingle{{Type: &kind, NodeId: &id}}}
}

// promotion makes a learner a voter, in place of the same node's earlier disk if there is one.
func promotion(m members, id uint64) *raftpb.ConfChangeV2 {
	c := change(raftpb.ConfChangeAddNode, id)
	for _, old := range m.voters {
		if nodeOf(old) == nodeOf(id) {
			c.Changes = append(c.Changes, change(raftpb.ConfChangeRemoveNode, old).Changes...)
			c.Transition = raftpb.ConfChangeTransitionJointExplicit.Enum()
		}
	}
	return c
}

// reconcileMembers proposes the next membership change, if this node leads and none is under way.
func (l *loop) reconcileMembers() {
	forget := l.stillToForget()
	if !l.leading() || l.changeTerm == l.store.hard.term || l.transferring() {
		return
	}
	present := map[ids.Node]linkedMember{l.opts.NodeID: {id: l.self, listed: l.standsForVote()}}
	for node := range l.peers.byNode {
		if peer := l.peers.newest(node).peer; peer.cluster.known() {
			present[node] = linkedMember{id: peer.raftID(), listed: peer.listed}
		}
	}
	l.raft.WithProgress(func(id uint64, _ raft.ProgressType, progress tracker.Progress) {
		if p := present[nodeOf(id)]; p.id == id {
			p.caughtUp = l.hasCaughtUp(progress)
			present[nodeOf(id)] = p
		}
	})
	c := nextChange(l.store.members, l.listed, present, forget)
	if c == nil || l.raft.ProposeConfChange(c) != nil {
		return
	}
	l.changeTerm = l.store.hard.term
	for _, single := range c.Changes {
		l.log.Debug("changing the metadata quorum", "change", single.GetType(), "member", nodeOf(single.GetNodeId()))
	}
}

func (l *loop) hasCaughtUp(p tracker.Progress) bool {
	return p.State == tracker.StateReplicate && p.Match+promotionLag >= l.store.hard.commit
}

func (l *loop) isListed(id ids.Node) bool { return slices.Contains(l.listed, id) }

// Forget asks the leader to remove a learner that is not linked. It does not wait, and does nothing
// on another node or for another kind of member. A forgotten node that returns is added again.
func (n *Node) Forget(id ids.Node) {
	n.mu.Lock()
	n.forget[id] = true
	n.mu.Unlock()
	select {
	case n.events <- func(*loop) {}:
	default: // the loop has work, and will look afterwards
	}
}

// stillToForget drops the requests of [Node.Forget] that are done or no longer apply, and returns the others.
func (l *loop) stillToForget() map[ids.Node]bool {
	n := l.node
	n.mu.Lock()
	defer n.mu.Unlock()
	maps.DeleteFunc(n.forget, func(id ids.Node, _ bool) bool {
		return !l.isLeader() || l.peers.newest(id) != nil || !slices.Contains(nodesOf(l.store.members.learners), id)
	})
	return maps.Clone(n.forget)
}
