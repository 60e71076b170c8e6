package quorum

import (
	"fmt"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/kserve-broker/kserve/base/vfs"
)

const (
	// A write that the disk refuses is tried again after a pause that doubles between these bounds.
	minDiskRetry = 10 * time.Millisecond
	maxDiskRetry = time.Second
	// compactionRetry is long because each attempt encodes the whole state, and nothing waits for it.
	compactionRetry = 10 * time.Second
)

// disk tracks how far the file lags behind the store.
type disk struct {
	file         *logFile
	checkpoint   checkpointFile
	dirty        bool   // the store has a change that must be durable before anyone learns of it
	unsaved      uint64 // the first entry that the file lacks
	compactAfter time.Time
	// reserveShort is true if the disk had no room for the whole reserve. The loop tries again when retry fires.
	reserveShort bool
	retry        *time.Timer
}

// processReady persists, sends and applies everything that Raft has ready, and reports whether the node still runs.
//
// Nothing is sent or applied before the store is durable. A Ready with neither messages nor committed entries has no
// effect outside the loop, so it is written together with the next one. A sole voter thus needs only one sync for its
// whole election.
func (l *loop) processReady() bool {
	for l.err == nil && l.raft.HasReady() {
		rd := l.raft.Ready()
		if !l.storeReady(rd) || len(rd.Messages)+len(rd.CommittedEntries) > 0 && !l.flush() {
			return false
		}
		for _, m := range rd.Messages {
			l.send(m)
		}
		for _, e := range rd.CommittedEntries {
			if l.fail(l.apply(e)) {
				return false
			}
		}
		l.noteReadStates(rd.ReadStates)
		l.raft.Advance(rd)
		if len(rd.CommittedEntries) > 0 || !raft.IsEmptySnap(rd.Snapshot) {
			l.dropUnauthorized()
		}
	}
	if l.err != nil || !l.flush() {
		return false
	}
	l.maintainReserve()
	l.compact()
	return !l.fail(l.store.trim())
}

// storeReady puts a Ready's state into the store.
func (l *loop) storeReady(rd raft.Ready) bool {
	if h := rd.HardState; !raft.IsEmptyHardState(h) {
		l.store.hard = hardState{h.GetTerm(), h.GetVote(), h.GetCommit()}
	}
	if !raft.IsEmptySnap(rd.Snapshot) {
		snap := snapshotOf(rd.Snapshot)
		return !l.fail(l.store.restore(snap)) && !l.fail(l.store.Append(rd.Entries)) && l.rewrite(l.contents(snap))
	}
	if len(rd.Entries) > 0 {
		l.disk.unsaved = min(l.disk.unsaved, rd.Entries[0].GetIndex())
	}
	// A new commit index can wait for the next frame, unless it changes the membership: a restart
	// must not take the node back to a configuration that it has left.
	l.disk.dirty = l.disk.dirty || rd.MustSync ||
		rd.HardState != nil && slices.ContainsFunc(rd.CommittedEntries, changesMembers)
	return !l.fail(l.store.Append(rd.Entries))
}

func changesMembers(e *raftpb.Entry) bool { return e.GetType() == raftpb.EntryConfChangeV2 }

func decodeChange(e *raftpb.Entry) (*raftpb.ConfChangeV2, error) {
	change := new(raftpb.ConfChangeV2)
	if err := proto.Unmarshal(e.GetData(), change); err != nil {
		return nil, fmt.Errorf("decoding the membership change in metadata entry %d: %w", e.GetIndex(), err)
	}
	return change, nil
}

func (l *loop) apply(e *raftpb.Entry) error {
	before, after := l.store.members, l.store.members
	if changesMembers(e) {
		change, err := decodeChange(e)
		if err != nil {
			return err
		}
		after = membersOf(l.raft.ApplyConfChange(change))
	}
	if err := l.store.apply(e, after); err != nil {
		return err
	}
	l.proposals.applied(e)
	if changesMembers(e) {
		l.changeTerm = 0
		l.peers.prune(after)
		if !slices.Equal(before.voters, after.voters) || before.joint() {
			l.node.publishVoters(l.listed) // The list is the same if a voter's new disk has taken over its vote.
		}
		if lead := l.leader(); before.votes(lead) && !after.votes(lead) {
			l.forgetLeader()
		}
	}
	return nil
}

// flush makes the store's changes durable, and reports whether the node still runs.
func (l *loop) flush() bool {
	if !l.disk.dirty {
		return true
	}
	if !l.retryWrite(l.save) {
		return false
	}
	l.markSaved()
	return true
}

// save makes the store durable. If the disk has no room for another frame, it writes the file afresh.
func (l *loop) save() error {
	file := l.disk.file
	if !file.swapFailed {
		err := file.append(&update{l.store.hard, l.store.since(l.disk.unsaved)})
		if !vfs.IsFull(err) {
			return err
		}
	}
	if err := file.replaceOrSwap(l.contents(l.store.capture())); err != nil {
		return err
	}
	return file.syncDir()
}

func (l *loop) contents(snap snapshot) *contents {
	return &contents{formatVersion, l.cluster, l.self, snap, update{l.store.hard, l.store.since(snap.index + 1)}}
}

// rewrite replaces the file durably.
func (l *loop) rewrite(c *contents) bool {
	if !l.retryWrite(func() error { return l.disk.file.replaceOrSwap(c) }) || !l.retryWrite(l.disk.file.syncDir) {
		return false
	}
	l.markSaved()
	return true
}

// compact replaces the file by a snapshot once it has grown by Options.SnapshotBytes. It does not sync the directory;
// the next append does. A power loss before that may bring back the old file, which holds the same state.
func (l *loop) compact() {
	file := l.disk.file
	if file.appended() == 0 || file.appended() < l.opts.SnapshotBytes || time.Now().Before(l.disk.compactAfter) {
		return
	}
	if err := file.replace(l.contents(l.store.capture())); err != nil {
		l.disk.compactAfter = time.Now().Add(compactionRetry)
		l.warn("cannot compact the metadata log, and will try again later", "file", file.path, "error", err)
	}
}

// retryWrite repeats a write until it succeeds, and reports false if the node is closed first. A
// leader sends no heartbeats meanwhile, so the other voters elect a new one.
func (l *loop) retryWrite(write func() error) bool {
	err := write()
	if err == nil {
		return true
	}
	l.log.Error("cannot write the metadata log: this node is paused until the disk is freed or repaired",
		"file", l.disk.file.path, "error", err)
	for pause := minDiskRetry; l.node.sleep(pause, nil); pause = min(2*pause, maxDiskRetry) {
		if write() == nil {
			l.log.Info("the metadata log can be written again", "file", l.disk.file.path)
			return true
		}
	}
	l.fail(errStopped)
	return false
}
