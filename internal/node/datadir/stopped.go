package datadir

import (
	"errors"
	"io"
	"path/filepath"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
)

// IdentityError reports a directory that holds a node's data, and whose identity is missing or damaged.
type IdentityError struct {
	Path, Cause string
}

func (e *IdentityError) Error() string {
	return e.Cause + ": if it is not kserve's, point --data-dir at an empty directory; otherwise, " + config.RepairAdvice(e.Path)
}

// Identity names the node and the cluster that a directory belongs to.
type Identity struct {
	NodeID      ids.Node
	DirectoryID [16]byte
	ClusterID   string
}

// Stopped is the locked directory of a node that is not running. Unlike a [Dir], it may be damaged.
type Stopped struct {
	Path string
	// Identity is zero if there is a Fault, or if no node has used the directory.
	Identity
	Fault *IdentityError

	fs     vfs.FS
	format int
	lock   io.Closer
}

// OpenStopped locks a directory, making it if it is missing, and reads its identity.
func OpenStopped(disk vfs.FS, path string) (*Stopped, error) {
	lock, err := takeLock(disk, path)
	if err != nil {
		return nil, err
	}
	id, _, err := readIdentity(disk, path)
	fault, isFault := errors.AsType[*IdentityError](err)
	if err != nil && !isFault {
		lock.Close()
		return nil, err
	}
	whose := Identity{id.node, id.directory, id.cluster}
	return &Stopped{Path: path, Identity: whose, Fault: fault, fs: disk, format: id.format, lock: lock}, nil
}

// IsParent reports whether a process with several nodes may have used path, given that one of them has a
// subdirectory there.
func IsParent(disk vfs.FS, path string) bool {
	f, err := disk.OpenToRead(filepath.Join(path, lockFile))
	if err != nil {
		return false
	}
	f.Close()
	return true
}

// QuorumPath returns where a node with the given data directory keeps its metadata log.
func QuorumPath(path string) string { return filepath.Join(path, quorumDir) }

// IdentityPath returns the path of the identity file.
func (d *Stopped) IdentityPath() string { return filepath.Join(d.Path, identityFile) }

// CleanStopPath returns the path of the marker of a clean stop.
func (d *Stopped) CleanStopPath() string { return filepath.Join(d.Path, cleanStopFile) }

// CleanStopEpoch is the same as [Dir.CleanStopEpoch].
func (d *Stopped) CleanStopEpoch() int64 { return cleanStopEpoch(d.fs, d.Path) }

// MarkChanged leaves a marker that matches no run. The controller then treats the logs as changed by hand, and
// not as left by a crash. For a partition that had only this replica in sync, it waits for all replicas before an election.
func (d *Stopped) MarkChanged() error {
	return vfs.WriteAtomic(d.fs, d.CleanStopPath(), encodeCleanStop(0, 0))
}

// SetIdentity replaces the identity durably. The format never falls.
func (d *Stopped) SetIdentity(id Identity, format int) error {
	format = max(format, d.format)
	next := identity{format: format, node: id.NodeID, directory: id.DirectoryID, cluster: id.ClusterID}
	if err := vfs.WriteAtomic(d.fs, d.IdentityPath(), next.encode()); err != nil {
		return err
	}
	d.Identity, d.Fault, d.format = id, nil, format
	return nil
}

// Close releases the lock.
func (d *Stopped) Close() error { return d.lock.Close() }
