package quorum

import (
	"context"
	"crypto/rand"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
)

// catchUp is a pending call of [Node.CatchUp].
type catchUp struct {
	promise[struct{}]
	leader uint64
	// index is the read index, which is the leader's commit index. It is 0 until the leader has answered.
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

// repeatCatchUps resends the unanswered ReadIndex requests. Messages are lost when a link breaks, and these are the
// only ones that Raft does not resend itself.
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

// servesReads reports whether this node may answer ReadIndex requests. A new leader's commit index can be stale until
// it has committed an entry of its own term. Raft waits for that by itself, except on a sole voter.
func (l *loop) servesReads() bool { return l.isLeader() && (!l.soleVoter() || l.leading()) }

// stepReadIndex handles a peer's ReadIndex request, and reports false if it is malformed. A follower does not forward
// the request, because a node accepts only messages whose sender is the link's peer.
func (l *loop) stepReadIndex(m *raftpb.Message) bool {
	if len(m.GetEntries()) != 1 {
		return false
	}
	if l.servesReads() {
		_ = l.raft.Step(m) // Step never rejects a ReadIndex request.
	}
	return true
}

// noteReadStates records the leader's first answer to each ReadIndex request.
func (l *loop) noteReadStates(states []raft.ReadState) {
	for _, state := range states {
		if c := l.catchUps[string(state.RequestCtx)]; c != nil && c.index == 0 {
			c.index = state.Index
		}
	}
}

// completeCatchUps answers the callers whose read index is applied, and fails those whose leader has changed.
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
