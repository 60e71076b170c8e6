package quorum

import (
	"fmt"
	"math"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
)

// Applied entries stay in memory so that a follower that is a little behind needs no snapshot. When they exceed twice
// either bound, they are trimmed back to the bounds.
const (
	keptEntries = 1000
	keptBytes   = 1 << 20
)

// store is the log as Raft sees it: recent entries in memory, and the Machine in place of the rest.
type store struct {
	*raft.MemoryStorage
	machine Machine

	hard         hardState
	members      members // as of applied
	applied      uint64
	appliedTerm  uint64
	appliedBytes int // of the applied entries in memory
	// stateBytes is the last measured size of a snapshot. unmeasured is the size of the entries applied since then.
	stateBytes, unmeasured int64
}

// InitialState implements [raft.Storage].
func (s *store) InitialState() (*raftpb.HardState, *raftpb.ConfState, error) {
	h := s.hard
	return &raftpb.HardState{Term: &h.term, Vote: &h.vote, Commit: &h.commit}, s.members.confState(), nil
}

// Snapshot implements [raft.Storage]. It is made afresh, because a follower refuses a snapshot
// from before it became a member.
func (s *store) Snapshot() (*raftpb.Snapshot, error) {
	snap := s.capture()
	return &raftpb.Snapshot{Metadata: snap.metadata(), Data: snap.state}, nil
}

func (s *store) capture() snapshot {
	return snapshot{s.applied, s.appliedTerm, s.members, s.machine.Snapshot()}
}

func (s *store) measure() { s.stateBytes, s.unmeasured = int64(len(s.machine.Snapshot())), 0 }

// restore replaces the Machine's state and all entries.
func (s *store) restore(snap snapshot) error {
	if err := s.machine.Restore(snap.index, snap.state); err != nil {
		return fmt.Errorf("loading the metadata snapshot at index %d: %w", snap.index, err)
	}
	s.members, s.applied, s.appliedTerm, s.appliedBytes = snap.members, snap.index, snap.term, 0
	s.stateBytes, s.unmeasured = int64(len(snap.state)), 0
	return s.ApplySnapshot(&raftpb.Snapshot{Metadata: snap.metadata()})
}

// apply gives the Machine the next entry, after which the membership is as given.
func (s *store) apply(e *raftpb.Entry, after members) error {
	data := e.GetData()
	if e.GetType() != raftpb.EntryNormal {
		change, err := decodeChange(e)
		if err != nil {
			return err
		}
		data = change.GetContext() // see Node.ProposeWithVoterChange
	}
	if err := s.machine.Apply(e.GetIndex(), data); err != nil {
		return fmt.Errorf("applying metadata entry %d: %w", e.GetIndex(), err)
	}
	s.members, s.applied, s.appliedTerm = after, e.GetIndex(), e.GetTerm()
	s.appliedBytes += len(e.GetData())
	s.unmeasured += int64(len(data))
	return nil
}

func (s *store) last() uint64 {
	last, _ := s.LastIndex() // memory never fails
	return last
}

// end returns the position of the last entry.
func (s *store) end() position {
	term, _ := s.Term(s.last()) // the last entry's is always known
	return position{term, s.last()}
}

// since returns the entries from an index on, which must not have been trimmed.
func (s *store) since(index uint64) []*raftpb.Entry {
	if index > s.last() {
		return nil
	}
	entries, err := s.Entries(index, s.last()+1, math.MaxUint64)
	if err != nil {
		panic(fmt.Sprintf("quorum: entries from %d: %v", index, err))
	}
	return entries
}

func (s *store) trim() error {
	first, _ := s.FirstIndex() // memory never fails
	count := s.applied + 1 - first
	if count <= 2*keptEntries && s.appliedBytes <= 2*keptBytes {
		return nil
	}
	for _, e := range s.since(first) {
		if count <= keptEntries && s.appliedBytes <= keptBytes {
			break
		}
		count--
		s.appliedBytes -= len(e.GetData())
	}
	return s.Compact(s.applied - count)
}
