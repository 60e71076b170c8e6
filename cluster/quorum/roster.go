package quorum

// This file decides which nodes are the listed voters, and where to dial them.

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/config"
)

// maxToldVoters keeps a hello within maxHelloBytes, however long a static list of voters is.
const maxToldVoters = 16

// VoterList names the voters and their addresses. An address is empty if it is not known.
type VoterList struct {
	// Epoch rises with every change that the Machine records. It is 0 for a list that does not come from the Machine.
	Epoch uint64
	// Changes rises only when a voter is added or removed.
	Changes uint64
	Voters  []config.Voter
}

// Fields implements [wire.Struct].
func (v *VoterList) Fields(w *wire.Codec) {
	wire.Int(w, &v.Epoch)
	wire.Int(w, &v.Changes)
	wire.List(w, &v.Voters, func(w *wire.Codec, voter *config.Voter) {
		wire.Int(w, &voter.ID)
		w.String(&voter.Addr)
	})
}

func (v *VoterList) equal(other VoterList) bool {
	return v.Epoch == other.Epoch && slices.Equal(v.Voters, other.Voters)
}

// addrOf returns a voter's address, and whether the list has that voter.
func (v *VoterList) addrOf(id ids.Node) (string, bool) {
	i := slices.IndexFunc(v.Voters, func(voter config.Voter) bool { return voter.ID == id })
	if i < 0 {
		return "", false
	}
	return v.Voters[i].Addr, true
}

// nodes returns the voters' ids in ascending order.
func (v *VoterList) nodes() (nodes []ids.Node) {
	for _, voter := range v.Voters {
		nodes = append(nodes, voter.ID)
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// roster is what a node knows about the voters. Only its own list decides who may vote. What it has heard from others
// decides only whom it dials, so that it finds a leader which its own log does not know yet.
type roster struct {
	own VoterList
	// readAt is the entry as of which own was read.
	readAt uint64
	// settled says that the settings or the Machine give the own list. Otherwise it has only the ids of Raft's voters.
	settled bool
	// moved says that this node is not where the Machine has it. It may belong to a copy of the cluster, in which case
	// the addresses in its own list are the original's.
	moved bool

	heard        VoterList
	heardCluster clusterIdentity
	// located has the addresses that the bootstrap servers have given for themselves.
	located map[ids.Node]string
}

// newest returns the list to dial by.
func (r *roster) newest() VoterList {
	switch ahead := cmp.Compare(r.heard.Epoch, r.own.Epoch); {
	case len(r.heard.Voters) > 0 && (ahead > 0 || ahead == 0 && (r.moved || !r.settled)):
		return r.heard
	case !r.moved:
		return r.own
	}
	blank := VoterList{Epoch: r.own.Epoch}
	for _, v := range r.own.Voters {
		blank.Voters = append(blank.Voters, config.Voter{ID: v.ID})
	}
	return blank
}

// toDial returns the voters that have a known address.
func (r *roster) toDial() (voters []config.Voter) {
	for _, v := range r.newest().Voters {
		v.Addr = cmp.Or(r.located[v.ID], v.Addr)
		if v.Addr != "" {
			voters = append(voters, v)
		}
	}
	return voters
}

// toTell returns the list for this node's hellos.
func (r *roster) toTell() VoterList {
	if r.moved {
		return VoterList{}
	}
	return VoterList{r.own.Epoch, r.own.Changes, r.own.Voters[:min(len(r.own.Voters), maxToldVoters)]}
}

// change edits the roster. A located address gives way if the voter's listed address has changed.
func (r *roster) change(edit func()) {
	before := r.newest()
	edit()
	for _, v := range r.newest().Voters {
		if old, _ := before.addrOf(v.ID); old != "" && old != v.Addr {
			delete(r.located, v.ID)
		}
	}
}

// ownVoters returns the voters by the Machine, or else by the settings, or else by Raft.
func (l *loop) ownVoters() (list VoterList, settled, moved bool) {
	if l.opts.RecordedVoters != nil {
		list, moved = l.opts.RecordedVoters()
	}
	switch {
	case list.Epoch > 0:
		return list, true, moved
	case len(l.opts.Voters) > 0:
		return VoterList{Voters: l.opts.Voters}, true, false
	case l.opts.alone():
		return VoterList{Voters: []config.Voter{{ID: l.opts.NodeID}}}, true, false
	}
	for _, id := range nodesOf(l.store.members.voters) {
		voter := config.Voter{ID: id}
		if id == l.opts.NodeID {
			voter.Addr = l.opts.Addr
		}
		list.Voters = append(list.Voters, voter)
	}
	return list, false, false
}

// readVoters brings the listed voters up to date with the applied entries.
func (l *loop) readVoters() {
	r := &l.roster
	if r.readAt == l.store.applied && len(r.own.Voters) > 0 {
		return
	}
	r.readAt = l.store.applied
	own, settled, moved := l.ownVoters()
	if own.equal(r.own) && moved == r.moved {
		return
	}
	told := r.toTell()
	r.change(func() { r.own, r.settled, r.moved = own, settled, moved })
	l.listed = own.nodes()
	l.node.publishVoters(l.listed)
	l.redial = true
	if !told.equal(r.toTell()) {
		l.announce()
	}
}

// hearVoters takes in the list of a node that has been admitted, or that has answered at a bootstrap server's address.
func (l *loop) hearVoters(h *hello) {
	r := &l.roster
	outdated := h.voters.Epoch < r.heard.Epoch && h.cluster.sameAs(r.heardCluster)
	if !h.cluster.known() || len(h.voters.Voters) == 0 || outdated || h.voters.Epoch == 0 && r.settled {
		return
	}
	r.change(func() { r.heard, r.heardCluster = h.voters, h.cluster })
	l.redial = true
}

// standsForVote reports whether this node could act as a voter: other nodes can dial it, or there are none.
func (l *loop) standsForVote() bool { return l.opts.Listener != nil || l.opts.alone() }

// checkOwnListener complains if the Machine has this node as a voter, but its settings make it only a broker. If there
// are other voters, they may have removed it since.
func (l *loop) checkOwnListener() {
	if l.standsForVote() || l.roster.own.Epoch == 0 || !l.isListed(l.opts.NodeID) {
		return
	}
	if l.soleVoter() {
		l.fail(fmt.Errorf("%s has this node as the only voter, but it has no controller listener: "+
			"start it with the settings that the cluster had", l.opts.Dir))
		return
	}
	l.warn("this node was last known to be a voter, but has no controller listener: " +
		"give it one, or take its vote away with kafka-metadata-quorum remove-controller")
}

// Voters returns the listed voters in ascending order. There are none while the node knows only bootstrap servers.
func (n *Node) Voters() []ids.Node {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.voters
}

// publishVoters also closes the channel of [Node.Status].
func (n *Node) publishVoters(voters []ids.Node) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.voters = voters
	n.signalChange()
}
