package quorum

import (
	"context"
	"crypto/rand"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
)

// catchUp is a caller that waits to have applied all that was committed when it came.
type catchUp struct {
	promise[struct{}]
	leader uint64
	// index is what the leader had committed, or 0 until it has said.
	index uint64
}

// CatchUp returns once the Machine has applied every entry that was committed before the call. The leader
// proves to a majority that it still leads, and writes nothing (Raft's ReadIndex). CatchUp returns
// [ErrNotLeader] if no leader is linked or the leader changes.
//
// A node that knows only format 1 drops the link on which it is asked.
func (n *Node) CatchUp(ctx context.Context) error {
	_, err := runOnLoop(ctx, n, func(l *loop, p promise[struct{}]) {
		if !l.servesReads() && l.peers.linkTo(l.leader()) == nil {
			p.reject(ErrNotLeader)
			return
		}
		id := rand.Text()
		l.catchUps[id] = &catchUp{promise: p, leader: l.leader()}
		l.raft.ReadIndex([]byte(id))
	})
	return err
}

// repeatCatchUps asks again for each answer that is still out. A link that breaks takes its messages
// with it, and Raft resends everything but these.
func (l *loop) repeatCatchUps() {
	if l.isLeader() {
		return
	}
	for id, c := range l.catchUps {
		if c.index == 0 {
			l.raft.ReadIndex([]byte(id))
		}
	}
}

// servesReads reports whether Raft may be given a request for the commit index as the leader. Raft holds
// one back until the leader has committed an entry of its term, but not if that is the only voter.
func (l *loop) servesReads() bool { return l.isLeader() && (!l.soleVoter() || l.leading()) }

// stepReadIndex takes a peer's request for the commit index. A follower does not pass it on, since a
// message must come from the node that it names.
func (l *loop) stepReadIndex(m *raftpb.Message) bool {
	if len(m.GetEntries()) != 1 {
		return false
	}
	if l.servesReads() {
		_ = l.raft.Step(m) // it refuses no such message
	}
	return true
}

// noteReadStates takes the leader's first answer to each request.
func (l *loop) noteReadStates(states []raft.ReadState) {
	for _, state := range states {
		if c := l.catchUps[string(state.RequestCtx)]; c != nil && c.index == 0 {
			c.index = state.Index
		}
	}
}

// completeCatchUps answers the callers that need wait no longer.
func (l *loop) completeCatchUps() {
	for id, c := range l.catchUps {
		switch {
		case c.index > 0 && c.index <= l.store.applied:
			c.resolve(struct{}{}, nil)
		case c.abandoned() || c.leader != l.leader():
			c.reject(ErrNotLeader)
		default:
			continue
		}
		delete(l.catchUps, id)
	}
}
