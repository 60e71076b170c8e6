package quorum

import (
	"bytes"
	"slices"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/kserve-broker/kserve/base/wire"
)

// contents is all that the log file holds, and also the body of its first frame.
type contents struct {
	version  int
	cluster  clusterIdentity
	self     uint64
	snapshot snapshot
	update   update // its entries follow the snapshot without a gap
}

func (c *contents) Fields(w *wire.Codec) {
	wire.Int(w, &c.version)
	w.Nested(&c.cluster)
	wire.Int(w, &c.self)
	w.Nested(&c.snapshot)
	w.Nested(&c.update)
}

// firstContents returns the initial log of a node that has just learned the cluster identity.
func firstContents(cluster clusterIdentity, self uint64) *contents {
	return &contents{
		version: formatVersion, cluster: cluster, self: self,
		snapshot: snapshot{index: 1, term: 1, members: members{voters: cluster.initialVoters}},
		update:   update{hardState: hardState{term: 1, commit: 1}},
	}
}

// consistent checks the contents of a first frame.
func (c *contents) consistent() bool {
	u := c.update
	c.update.entries = nil
	return c.snapshot.index > 0 && c.merge(u)
}

// merge applies an update to the contents. It changes nothing and reports false if the update would leave a gap, or
// if its commit index lies outside the log.
func (c *contents) merge(u update) bool {
	last := c.end().index
	for _, e := range u.entries {
		if e.GetIndex() <= c.snapshot.index || e.GetIndex() > last+1 {
			return false
		}
		last = e.GetIndex()
	}
	if u.commit < c.snapshot.index || u.commit > last {
		return false
	}
	c.update.hardState = u.hardState
	for _, e := range u.entries {
		c.update.entries = append(c.update.entries[:e.GetIndex()-c.snapshot.index-1], e)
	}
	return true
}

// end returns the position of the last entry.
func (c *contents) end() position {
	if len(c.update.entries) == 0 {
		return position{c.snapshot.term, c.snapshot.index}
	}
	last := c.update.entries[len(c.update.entries)-1]
	return position{last.GetTerm(), last.GetIndex()}
}

// members returns the voters and learners as of the last entry. A joint change counts as finished.
func (c *contents) members() members {
	m := members{
		voters:   slices.Clone(c.snapshot.members.voters),
		learners: slices.Concat(c.snapshot.members.learners, c.snapshot.members.nextLearners),
	}
	for _, e := range c.update.entries {
		var change raftpb.ConfChangeV2
		if !changesMembers(e) || proto.Unmarshal(e.GetData(), &change) != nil {
			continue
		}
		for _, single := range change.GetChanges() {
			named := func(id uint64) bool { return id == single.GetNodeId() }
			m.voters = slices.DeleteFunc(m.voters, named)
			m.learners = slices.DeleteFunc(m.learners, named)
			if single.GetType() == raftpb.ConfChangeAddNode {
				m.voters = append(m.voters, single.GetNodeId())
			} else if single.GetType() == raftpb.ConfChangeAddLearnerNode {
				m.learners = append(m.learners, single.GetNodeId())
			}
		}
	}
	return m
}

type hardState struct{ term, vote, commit uint64 }

// update is a new hard state and new entries. It is the body of every frame after the first.
type update struct {
	hardState
	entries []*raftpb.Entry
}

func (u *update) Fields(w *wire.Codec) {
	wire.Int(w, &u.term)
	wire.Int(w, &u.vote)
	wire.Int(w, &u.commit)
	wire.List(w, &u.entries, func(w *wire.Codec, e **raftpb.Entry) {
		s := storedEntry{(*e).GetIndex(), (*e).GetTerm(), (*e).GetType(), (*e).GetData()}
		w.Nested(&s)
		if w.Reading() {
			// The clone keeps one entry from holding the whole file in memory.
			*e = &raftpb.Entry{Index: new(s.index), Term: new(s.term), Type: new(s.kind), Data: bytes.Clone(s.data)}
		}
	})
}

type storedEntry struct {
	index, term uint64
	kind        raftpb.EntryType
	data        []byte
}

func (e *storedEntry) Fields(w *wire.Codec) {
	wire.Int(w, &e.index)
	wire.Int(w, &e.term)
	wire.Int(w, &e.kind)
	w.Bytes(&e.data)
}

// snapshot is the Machine's state and the membership as of one entry.
type snapshot struct {
	index, term uint64
	members     members
	state       []byte
}

func (s *snapshot) Fields(w *wire.Codec) {
	wire.Int(w, &s.index)
	wire.Int(w, &s.term)
	wire.Ints(w, &s.members.voters)
	wire.Ints(w, &s.members.learners)
	wire.Ints(w, &s.members.outgoing)
	wire.Ints(w, &s.members.nextLearners)
	w.Bytes(&s.state)
}

func snapshotOf(s *raftpb.Snapshot) snapshot {
	meta := s.GetMetadata()
	return snapshot{meta.GetIndex(), meta.GetTerm(), membersOf(meta.GetConfState()), s.GetData()}
}

func (s *snapshot) metadata() *raftpb.SnapshotMetadata {
	return &raftpb.SnapshotMetadata{Index: new(s.index), Term: new(s.term), ConfState: s.members.confState()}
}
