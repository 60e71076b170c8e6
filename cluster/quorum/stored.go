package quorum

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"

	"go.etcd.io/raft/v3"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
)

// LogError reports a metadata log on which a node must not start, because it is damaged, missing, outdated or another
// node's.
type LogError struct {
	// Cause names the file and what is wrong with it.
	Cause   string
	DataDir string
}

func (e *LogError) Error() string { return e.Cause + ": " + config.RepairAdvice(e.DataDir) }

func logError(dir, format string, args ...any) *LogError {
	return &LogError{Cause: fmt.Sprintf(format, args...), DataDir: filepath.Dir(dir)}
}

// Owner is the node that a data directory belongs to.
type Owner struct {
	NodeID      ids.Node
	DirectoryID [16]byte
	ClusterID   string // or "" until it is known
}

func (o Owner) raftID() uint64 { return raftID(o.NodeID, o.DirectoryID) }

// Stored is the log of a node that is not running, as far as it can be read.
type Stored struct {
	file       *logFile
	contents   *contents // nil if there is no file, or its first frame is damaged
	damage     *LogError
	checkpoint checkpoint
}

// Read reads the log in a folder, as in [Options], and changes nothing. Damage is left to [Stored.Check].
func Read(disk vfs.FS, dir string) (*Stored, error) {
	file, c, err := openLogFile(disk, dir)
	damage, damaged := errors.AsType[*LogError](err)
	if err != nil && !damaged {
		return nil, err
	}
	s := &Stored{file: file, contents: c, damage: damage}
	s.checkpoint, err = readCheckpoint(disk, dir)
	return s, err
}

// Check returns why the owner must not start on the log, or nil.
func (s *Stored) Check(o Owner) *LogError {
	c, dir, path := s.contents, s.file.dir, s.file.path
	switch {
	case s.checkpoint.stage == repairing:
		return logError(dir, "a repair of %s has not finished", path)
	case s.damage != nil:
		return s.damage
	case c == nil && s.rejoins(o):
		return nil
	case c == nil && o.ClusterID != "":
		return logError(dir, "%s is missing, but the data directory belongs to cluster %s", path, o.ClusterID)
	case c == nil:
		return nil
	case o.ClusterID != "" && o.ClusterID != c.cluster.clusterID:
		return logError(dir, "%s belongs to cluster %s, but the data directory to cluster %s", path, c.cluster.clusterID, o.ClusterID)
	case c.self != o.raftID():
		return logError(dir, "%s was written in another data directory (node %d, Raft id %x; this is node %d, Raft id %x)",
			path, nodeOf(c.self), c.self, o.NodeID, o.raftID())
	case !s.HasCheckpoint():
		return nil
	}
	if lost := progressOf(c.update.hardState, c.end()).lacks(s.checkpoint.progress); lost != "" {
		return s.TruncatedError(fmt.Sprintf("%s shows that it had %s", checkpointName, lost))
	}
	return nil
}

// TruncatedError returns the error for a log that has lost entries at its end. The evidence says how that is known.
func (s *Stored) TruncatedError(evidence string) *LogError {
	return logError(s.file.dir, "%s was cut short or put back to an older state: it ends at entry %d, but %s",
		s.file.path, s.LastIndex(), evidence)
}

func (s *Stored) rejoins(o Owner) bool {
	return s.checkpoint.stage == rejoining && s.checkpoint.self == o.raftID()
}

// Readable reports whether any of the log could be read.
func (s *Stored) Readable() bool { return s.contents != nil }

// HasCheckpoint reports whether the log is readable and the checkpoint was written for it.
func (s *Stored) HasCheckpoint() bool { return s.Readable() && s.checkpoint.self == s.contents.self }

// LastIndex returns the index of the last entry, or 0 if the log is not readable.
func (s *Stored) LastIndex() uint64 { return s.end().index }

func (s *Stored) end() position {
	if !s.Readable() {
		return position{}
	}
	return s.contents.end()
}

// Compare orders two logs of one cluster as Raft does: by the term of the last entry, and then by its index.
func (s *Stored) Compare(other *Stored) int {
	return cmp.Or(cmp.Compare(s.end().term, other.end().term), cmp.Compare(s.end().index, other.end().index))
}

// Replay gives a machine every entry of a readable log, also those that are not known to be committed.
func (s *Stored) Replay(m Machine) error {
	replayed := store{MemoryStorage: raft.NewMemoryStorage(), machine: m}
	if err := replayed.restore(s.contents.snapshot); err != nil {
		return err
	}
	for _, e := range s.contents.update.entries {
		if err := replayed.apply(e, members{}); err != nil {
			return err
		}
	}
	return nil
}

// Writer returns the node that wrote a readable log, and its cluster.
func (s *Stored) Writer() (node ids.Node, clusterID string) {
	return nodeOf(s.contents.self), s.contents.cluster.clusterID
}

// WrittenBy reports whether a readable log was written in the owner's directory.
func (s *Stored) WrittenBy(o Owner) bool { return s.contents.self == o.raftID() }

// Path returns the path of the log's file.
func (s *Stored) Path() string { return s.file.path }

// SameCluster reports whether two readable logs have the same cluster identity.
func (s *Stored) SameCluster(other *Stored) bool {
	return s.contents.cluster.sameAs(other.contents.cluster)
}

// Voters returns the voters as of a readable log's last entry.
func (s *Stored) Voters() []ids.Node { return nodesOf(s.contents.members().voters) }

// Role returns the node's last known role. It prefers the checkpoint, because a truncated log may end before the
// other members were added.
func (s *Stored) Role() Role {
	if s.checkpoint.role != UnknownRole || !s.Readable() {
		return s.checkpoint.role
	}
	return s.contents.members().role(s.contents.self)
}

// openOwnLog opens the log and checks that the node may start on it.
func openOwnLog(o Options) (*Stored, error) {
	s, err := Read(o.FS, o.Dir)
	if err != nil {
		return nil, err
	}
	if fault := s.Check(Owner{o.NodeID, o.DirectoryID, o.ClusterID}); fault != nil {
		return nil, fault
	}
	if !s.Readable() && (o.Joining || o.ClusterID != "") && o.alone() {
		return nil, errors.New("this node is to join a cluster, but knows none of its voters: name them with --voters")
	}
	return s, nil
}
