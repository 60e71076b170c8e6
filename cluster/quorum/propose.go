package quorum

import (
	"bytes"
	"context"
	"fmt"
	"maps"

	"go.etcd.io/raft/v3/raftpb"
)

// maxPayloadBytes bounds a proposal, a call and its response. It is far beyond any batch of
// decisions, and small enough that one always fits a link's frame.
const maxPayloadBytes = 128 << 20

type proposal struct {
	promise[uint64]
	term   uint64
	data   []byte
	voters *VoterChange // or nil
}

// proposals holds one element for each waiting caller, and for each entry of this leader that is
// not yet committed.
type proposals struct {
	queued   []proposal
	appended map[uint64]proposal // by index
}

// Propose appends data to the log, provided that this node is Leading in the given term, and
// returns the entry's index once the Machine here has applied it. After [ErrNotLeader] or the end
// of ctx the entry may yet be applied.
func (n *Node) Propose(ctx context.Context, term uint64, data []byte) (index uint64, err error) {
	return n.enqueueProposal(ctx, proposal{term: term, data: data})
}

func (n *Node) enqueueProposal(ctx context.Context, p proposal) (index uint64, err error) {
	if len(p.data) > maxPayloadBytes {
		return 0, fmt.Errorf("a metadata change of %d bytes exceeds the limit of %d", len(p.data), maxPayloadBytes)
	}
	p.data = bytes.Clone(p.data)
	return runOnLoop(ctx, n, func(l *loop, answer promise[uint64]) {
		p.promise = answer
		l.proposals.queued = append(l.proposals.queued, p)
	})
}

// propose hands the queued proposals to Raft. It must follow processReady, so that the store's last index equals
// Raft's. During a leadership transfer the proposals wait, because the transfer may fail and leave this node the
// leader. A change of voters waits for the membership change before it.
func (l *loop) propose() {
	next := l.store.last() + 1
	queued := l.proposals.queued
	l.proposals.queued = nil
	for _, p := range queued {
		switch {
		case p.abandoned():
		case !l.leading() || p.term != l.store.hard.term:
			p.reject(ErrNotLeader)
		case l.transferring() || p.voters != nil && l.changingMembers():
			l.proposals.queued = append(l.proposals.queued, p)
		case l.appendProposal(p) != nil:
			p.reject(ErrNotLeader)
		default:
			l.proposals.appended[next] = proposal{promise: p.promise, term: p.term}
			next++
		}
	}
}

// applied answers the proposal whose entry is e. An entry with the same index but another term is not that proposal.
func (ps *proposals) applied(e *raftpb.Entry) {
	if p, ok := ps.appended[e.GetIndex()]; ok && p.term == e.GetTerm() {
		p.resolve(e.GetIndex(), nil)
		delete(ps.appended, e.GetIndex())
	}
}

// abandonProposals fails the proposals of a term in which this node no longer leads.
func (l *loop) abandonProposals(status Status) {
	if !status.Leading {
		for _, p := range l.proposals.queued {
			p.reject(ErrNotLeader)
		}
		l.proposals.queued = nil
	}
	maps.DeleteFunc(l.proposals.appended, func(_ uint64, p proposal) bool {
		over := !status.Leading || p.term != status.Term
		if over {
			p.reject(ErrNotLeader)
		}
		return over
	})
}
