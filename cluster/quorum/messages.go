package quorum

import (
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
	"google.golang.org/protobuf/proto"
)

// send passes a message to its link. Raft copes with any that are lost.
func (l *loop) send(m *raftpb.Message) {
	sent := false
	if k := l.peers.linkTo(m.GetTo()); k != nil {
		frame, err := proto.MarshalOptions{}.MarshalAppend(newFrame(kindRaft), m)
		sent = err == nil && k.send(frame)
	}
	if !sent {
		l.raft.ReportUnreachable(m.GetTo())
	}
	switch m.GetType() {
	case raftpb.MsgSnap:
		// A queued snapshot can be reported as sent. The next probe follows it on the same link. If the link breaks,
		// the follower rejects that probe, and Raft sends a new snapshot.
		status := raft.SnapshotFinish
		if !sent {
			status = raft.SnapshotFailure
		}
		l.raft.ReportSnapshot(m.GetTo(), status)
	case raftpb.MsgVote, raftpb.MsgVoteResp, raftpb.MsgPreVoteResp:
		if !m.GetReject() {
			l.yieldToElection()
		}
	}
}

// step passes a peer's message to Raft. It reports false for a message that no correct peer would send.
func (l *loop) step(from uint64, m *raftpb.Message) bool {
	if m.GetFrom() != from || m.GetTo() != l.self {
		return false
	}
	if m.GetType() == raftpb.MsgReadIndex { // the only message without a term
		return l.stepReadIndex(m)
	}
	if m.GetTerm() == 0 {
		return false
	}
	switch m.GetType() {
	case raftpb.MsgPreVote:
		// The term is Raft's. The store's lags until the whole batch of events has been handled.
		if from == l.leader() && m.GetTerm() > l.raft.BasicStatus().GetTerm() {
			l.forgetLeader() // The leader itself asks for votes, so it has restarted or stepped down.
		}
	case raftpb.MsgApp:
		for i, e := range m.GetEntries() {
			if e.GetIndex() != m.GetIndex()+1+uint64(i) {
				return false
			}
		}
	case raftpb.MsgAppResp:
		// A follower that rejects an index which it has acknowledged has lost part of its log, or the response is
		// stale. Ignore it, because Raft would answer by repeating the same probe in a tight loop.
		if m.GetReject() && m.GetTerm() == l.store.hard.term && m.GetIndex() <= l.matched(from) {
			return true
		}
	case raftpb.MsgTimeoutNow:
		// Raft does not campaign while a committed membership change is unapplied, and the leader sends this message
		// only once. So apply the committed entries first.
		if !l.processReady() {
			return true
		}
	case raftpb.MsgHeartbeat, raftpb.MsgHeartbeatResp, raftpb.MsgSnap, raftpb.MsgReadIndexResp,
		raftpb.MsgPreVoteResp, raftpb.MsgVote, raftpb.MsgVoteResp:
	default:
		return false
	}
	_ = l.raft.Step(m) // it refuses only answers from nodes that are no longer members
	if from == l.leader() {
		l.noteInTouch()
	}
	return true
}

// matched returns the last index that a follower has acknowledged to this leader.
func (l *loop) matched(follower uint64) (index uint64) {
	l.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		if id == follower {
			index = p.Match
		}
	})
	return index
}
