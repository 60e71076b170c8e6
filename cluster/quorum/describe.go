package quorum

import (
	"context"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"github.com/kserve-broker/kserve/base/ids"
)

// Description is the quorum as its leader sees it.
type Description struct {
	Leader  ids.Node
	Term    uint64
	Commit  uint64
	Members []Member // by node id; a node appears twice while its new disk replaces its old one
	Linked  []Peer   // the leader itself, and every node that it has a link with
}

// Member is one voter or learner. A field is zero if the leader has not observed it yet.
type Member struct {
	Peer
	Voter        bool
	InSync       bool   // it is linked, has caught up, and was heard from within an election timeout
	Match        uint64 // its log is known to equal the leader's up to this index
	LastHeard    time.Time
	LastCaughtUp time.Time // when it was last heard from while it had every committed entry
}

// Votes reports whether a node is a voter, on its present disk or an earlier one.
func (d *Description) Votes(id ids.Node) bool {
	return slices.ContainsFunc(d.Members, func(m Member) bool { return m.NodeID == id && m.Voter })
}

// LinkedPeer returns a node that is linked.
func (d *Description) LinkedPeer(id ids.Node) (Peer, bool) {
	i := slices.IndexFunc(d.Linked, func(p Peer) bool { return p.NodeID == id })
	if i < 0 {
		return Peer{}, false
	}
	return d.Linked[i], true
}

// Describe describes the quorum, or returns [ErrNotLeader].
func (n *Node) Describe(ctx context.Context) (Description, error) {
	return runOnLoop(ctx, n, func(l *loop, p promise[Description]) {
		if !l.isLeader() {
			p.reject(ErrNotLeader)
			return
		}
		p.resolve(l.describe(), nil)
	})
}

func (l *loop) describe() Description {
	status := l.raft.BasicStatus()
	d := Description{Leader: l.opts.NodeID, Term: status.GetTerm(), Commit: status.GetCommit()}
	self := l.asPeer()
	d.Linked = append(d.Linked, self)
	for node := range l.peers.byNode {
		d.Linked = append(d.Linked, l.peers.newest(node).peer.asPeer())
	}
	l.raft.WithProgress(func(id uint64, kind raft.ProgressType, p tracker.Progress) {
		seen := l.peers.seen[id]
		if id == l.self {
			now := time.Now()
			seen = lastContact{self, now, now}
		}
		seen.NodeID = nodeOf(id)
		d.Members = append(d.Members, Member{
			Peer: seen.Peer, Voter: kind == raft.ProgressTypePeer,
			InSync: id == l.self || l.peers.linkTo(id) != nil && l.hasCaughtUp(p) && time.Since(seen.heard) < l.opts.ElectionTimeout,
			Match:  p.Match, LastHeard: seen.heard, LastCaughtUp: seen.caughtUp,
		})
	})
	return d
}

// noteProgress records which members are caught up.
func (l *loop) noteProgress() {
	if !l.isLeader() {
		return
	}
	l.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		if seen, ok := l.peers.seen[id]; ok && p.Match >= l.store.hard.commit {
			seen.caughtUp = seen.heard
			l.peers.seen[id] = seen
		}
	})
}
