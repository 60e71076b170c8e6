package quorum

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/base/wire"
)

// checkpointName is the file that records the log's progress, in one frame. It is kept outside the log's folder, so
// that it survives when that folder is replaced by an older copy.
const checkpointName = "metadata.checkpoint"

// progress is how far a log has come. A log never goes back on these values, so a lower one shows lost data.
type progress struct {
	hardState
	// last is the index of the last entry, if that is of the current term. Otherwise it is 0, because the
	// leader may still replace an entry of an earlier term.
	last uint64
}

func progressOf(hard hardState, last position) progress {
	if last.term != hard.term {
		return progress{hardState: hard}
	}
	return progress{hard, last.index}
}

// lacks describes what the log had at the earlier progress and no longer has. It returns "" if nothing is lost.
func (p progress) lacks(earlier progress) string {
	switch {
	case p.commit < earlier.commit || p.term == earlier.term && p.last < earlier.last:
		return fmt.Sprintf("entries up to %d", max(earlier.commit, earlier.last))
	case p.term < earlier.term:
		return fmt.Sprintf("term %d", earlier.term)
	case p.term == earlier.term && earlier.vote != 0 && p.vote != earlier.vote:
		return fmt.Sprintf("its vote in term %d", earlier.term)
	}
	return ""
}

// position names an entry.
type position struct{ term, index uint64 }

func (p *position) Fields(w *wire.Codec) {
	wire.Int(w, &p.term)
	wire.Int(w, &p.index)
}

// A Role is a node's place in its cluster, as far as that decides how its log can be repaired.
type Role int8

// The values are stored.
const (
	// UnknownRole is that of a node whose files do not tell.
	UnknownRole Role = 0
	// Alone is the only node of its cluster.
	Alone Role = 1
	// SoleVoter is the only voter, and other nodes copy its log.
	SoleVoter Role = 2
	// Dependent is a learner or one of several voters, so another node can give it the log.
	Dependent Role = 3
)

func (m members) role(self uint64) Role {
	switch {
	case len(m.voters) != 1 || m.voters[0] != self || m.joint():
		return Dependent
	case len(m.learners) > 0:
		return SoleVoter
	}
	return Alone
}

// repairStage is the state in which a repair has left the log. The values are stored; 0 means no repair.
type repairStage int8

const (
	// repairing keeps a node from starting on the files of a repair that was cut short.
	repairing repairStage = 1
	// rejoining allows the log to be missing: the node has a new Raft id, and copies the log from the others.
	rejoining repairStage = 2
)

// checkpoint is the content of the file. Its zero value stands for a file that is missing or torn.
type checkpoint struct {
	self uint64
	progress
	role  Role
	stage repairStage
}

func (c *checkpoint) Fields(w *wire.Codec) {
	wire.Int(w, &c.self)
	wire.Int(w, &c.term)
	wire.Int(w, &c.vote)
	wire.Int(w, &c.commit)
	wire.Int(w, &c.last)
	wire.Int(w, &c.role)
	wire.Int(w, &c.stage)
}

func checkpointPath(dir string) string { return filepath.Join(filepath.Dir(dir), checkpointName) }

func readCheckpoint(disk vfs.FS, dir string) (checkpoint, error) {
	data, err := vfs.ReadFile(disk, checkpointPath(dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return checkpoint{}, fmt.Errorf("reading %s: %w", checkpointPath(dir), err)
	}
	var c checkpoint
	if wire.Decode(frameAt(data, 0), &c) != nil {
		return checkpoint{}, nil
	}
	return c, nil
}

// writeCheckpoint replaces the file durably.
func writeCheckpoint(disk vfs.FS, dir string, c checkpoint) error {
	frame, err := encodeFrame(0, &c)
	if err != nil {
		return err
	}
	return vfs.WriteAtomic(disk, checkpointPath(dir), frame)
}

// checkpointFile writes the checkpoint of a running node. The file is overwritten after each sync of the log, but is
// itself synced only when the node stops. It is therefore exact after a stop or a kill. After a power loss or a
// failed write it may be behind the log but never ahead. That is safe, so write errors are ignored.
type checkpointFile struct {
	fs      vfs.FS
	dir     string   // the log's folder
	file    vfs.File // opened on demand
	created bool
}

func (f *checkpointFile) write(c checkpoint) {
	frame, err := encodeFrame(0, &c)
	if err == nil && f.open() == nil {
		_, _ = f.file.WriteAt(frame, 0)
	}
}

func (f *checkpointFile) open() error {
	if f.file != nil {
		return nil
	}
	file, err := f.fs.Open(checkpointPath(f.dir))
	if errors.Is(err, fs.ErrNotExist) {
		f.created = true
		file, err = f.fs.Create(checkpointPath(f.dir))
	}
	if err == nil {
		f.file = file
	}
	return err
}

func (f *checkpointFile) close() {
	if f.file == nil {
		return
	}
	if f.file.Sync() == nil && f.created {
		_ = f.fs.SyncDir(filepath.Dir(f.dir))
	}
	f.file.Close()
}

// markSaved records that everything in the store is durable, and updates the checkpoint.
func (l *loop) markSaved() {
	s := l.store
	l.disk.dirty = false
	l.disk.unsaved = s.last() + 1
	l.disk.checkpoint.write(checkpoint{self: l.self, progress: progressOf(s.hard, s.end()), role: s.members.role(l.self)})
}
