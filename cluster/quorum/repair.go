package quorum

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/kserve-broker/kserve/base/vfs"
)

// Files returns the paths of the log and of its checkpoint, which a repair replaces.
func (s *Stored) Files() []string { return []string{s.file.path, checkpointPath(s.file.dir)} }

// BeginRepair keeps the node from starting until [Stored.Rejoin] or [Stored.Rebuild] has finished.
func (s *Stored) BeginRepair() error {
	c := s.checkpoint
	c.role = s.Role()
	c.stage = repairing
	return writeCheckpoint(s.file.fs, s.file.dir, c)
}

// Rejoin removes the log, and lets the node start without one to copy it from the others. The owner must
// have a new directory id, so that Raft does not take the node for one that remembers its votes.
func (s *Stored) Rejoin(o Owner) error {
	disk, dir := s.file.fs, s.file.dir
	if err := vfs.MkdirDurable(disk, dir); err != nil {
		return err
	}
	if err := vfs.SettleSwap(disk, s.file.path); err != nil {
		return err
	}
	if err := disk.Remove(s.file.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := disk.SyncDir(dir); err != nil {
		return err
	}
	return writeCheckpoint(disk, dir, checkpoint{self: o.raftID(), role: Dependent, stage: rejoining})
}

// HighestIndex returns the highest index that the log is known to have had.
func (s *Stored) HighestIndex() uint64 {
	return max(s.LastIndex(), s.checkpoint.commit, s.checkpoint.last)
}

// Rebuild replaces the log by one that continues base in a later term, with the given state at the given index. The
// owner becomes the only voter, and the other members of base become learners. If base is not readable, the log gets
// new initial voters. The index must be above 1, because a node that joins later assumes that index 1 is the empty
// state.
func (s *Stored) Rebuild(o Owner, base *Stored, index uint64, state []byte) error {
	self := o.raftID()
	c := firstContents(newClusterIdentity(o.ClusterID, []uint64{self}), self)
	if base.Readable() {
		old := base.contents.members()
		c.cluster = base.contents.cluster
		c.update.term = base.contents.update.term
		c.snapshot.members.learners = slices.DeleteFunc(slices.Concat(old.voters, old.learners), func(id uint64) bool {
			return nodeOf(id) == o.NodeID
		})
	}
	c.update.term = max(c.update.term, base.checkpoint.term, s.checkpoint.term) + 1
	c.update.commit = index
	c.snapshot.index, c.snapshot.term, c.snapshot.state = index, c.update.term, state
	if err := writeLog(s.file, c); err != nil {
		return err
	}
	done := checkpoint{self: self, progress: progressOf(c.update.hardState, c.end()), role: c.snapshot.members.role(self)}
	return writeCheckpoint(s.file.fs, s.file.dir, done)
}
