// Package datadir owns the top of a node's data directory: its lock, the identity that ties it to
// one node of one cluster, and the marker of a clean stop. A directory that it refuses is left
// exactly as it was.
//
// It is part of the broker's insides and may change in any release.
package datadir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
)

// None of these names ends in -<digits>, as those of partition directories do.
const (
	lockFile      = "lock"
	identityFile  = "identity"
	cleanStopFile = "clean-stop"
	quorumDir     = "quorum"
	kafkaMetaFile = "meta.properties"
)

// Dir is an open, locked data directory. It is safe for concurrent use.
type Dir struct {
	fs   vfs.FS
	path string
	// inOneGo is what Open has found of a directory of format 1. See [Dir.WrittenInOneGo].
	inOneGo bool

	mu       sync.Mutex // guards what follows, and orders the writes of the two files
	identity identity
	lock     io.Closer // nil once closed
}

// Open locks the node's directory, first making it and its identity if they are missing.
func Open(disk vfs.FS, path string, node ids.Node) (*Dir, error) {
	// The identity is checked before locking, because locking makes a file, and a refused directory must stay unchanged.
	if _, _, err := loadIdentity(disk, path, node); err != nil {
		return nil, err
	}
	lock, err := takeLock(disk, path)
	if err != nil {
		return nil, err
	}
	d := &Dir{fs: disk, path: path, lock: lock}
	if err := d.claim(node); err != nil {
		lock.Close()
		return nil, err
	}
	return d, nil
}

// claim reads the identity under the lock, or writes a new one.
func (d *Dir) claim(node ids.Node) error {
	id, found, err := loadIdentity(d.fs, d.path, node)
	if err != nil {
		return err
	}
	if found {
		d.identity = id
		if id.format == 1 {
			d.noteCopy()
		}
		return d.checkWritable()
	}
	d.identity = identity{format: formatVersion, node: node}
	rand.Read(d.identity.directory[:]) // documented never to fail
	return d.write(identityFile, d.identity.encode())
}

// checkWritable finds a read-only directory now rather than at its first new topic. A full disk
// passes, since only a running node can delete topics to make room.
func (d *Dir) checkWritable() error {
	name := filepath.Join(d.path, identityFile+".tmp")
	f, err := d.fs.Create(name)
	if err == nil {
		f.Close()
		err = d.fs.Remove(name)
	}
	if err != nil && !vfs.IsFull(err) {
		return unusable(d.path, err)
	}
	return nil
}

// LockParent locks a directory that is no node's own, but holds the directories of several.
func LockParent(disk vfs.FS, path string) (io.Closer, error) {
	if _, err := HoldsNode(disk, path); err != nil {
		return nil, err
	}
	return takeLock(disk, path)
}

// HoldsNode reports whether some node has made path its data directory. It fails if the directory
// holds data that no node could take over.
func HoldsNode(disk vfs.FS, path string) (bool, error) {
	entries, err := disk.List(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, unusable(path, err)
	}
	var identified, hasKafkaMeta, hasQuorum bool
	var data string
	for _, e := range entries {
		switch {
		case e.Name == kafkaMetaFile:
			hasKafkaMeta = true
		case e.Name == stagingDir:
			return false, unfinished(path)
		case e.Name == identityFile:
			identified = true
		case e.IsDir && (e.Name == quorumDir || isPartition(e.Name)):
			data, hasQuorum = e.Name, hasQuorum || e.Name == quorumDir
		}
	}
	if hasKafkaMeta && !hasQuorum && !identified { // kserve writes such a file too, but never alone.
		return false, fmt.Errorf("data directory %s belongs to Apache Kafka (it has a %s), and kserve cannot take it over: "+
			"point --data-dir at an empty directory", path, kafkaMetaFile)
	}
	if data != "" && !identified {
		cause := fmt.Sprintf("data directory %s holds what looks like a node's data (%s) but no %s file", path, data, identityFile)
		return false, &IdentityError{path, cause}
	}
	return identified, nil
}

func isPartition(name string) bool {
	dash := strings.LastIndexByte(name, '-')
	_, err := strconv.ParseUint(name[dash+1:], 10, 31)
	return dash > 0 && err == nil
}

func takeLock(disk vfs.FS, path string) (io.Closer, error) {
	if err := vfs.MkdirDurable(disk, path); err != nil {
		return nil, unusable(path, err)
	}
	lock, err := disk.Lock(filepath.Join(path, lockFile))
	switch {
	case errors.Is(err, vfs.ErrLocked):
		return nil, fmt.Errorf("data directory %s is %w: stop that process, or point --data-dir at another directory", path, vfs.ErrLocked)
	case err != nil:
		return nil, unusable(path, err)
	}
	return lock, nil
}

func unusable(path string, cause error) error {
	return fmt.Errorf("data directory %s cannot be used: %w: "+
		"make it a writable directory with free space, or point --data-dir at one", path, cause)
}

// Path returns the directory's path, as given to [Open].
func (d *Dir) Path() string { return d.path }

// ID returns the random id that the directory got when it was made. A wiped disk gets a new one.
func (d *Dir) ID() [16]byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.identity.directory
}

// ClusterID returns the id of the cluster that the node belongs to, or "" until that is known.
func (d *Dir) ClusterID() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.identity.cluster
}

// SetClusterID records the cluster durably. Once set, it cannot change.
func (d *Dir) SetClusterID(cluster string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch known := d.identity.cluster; {
	case known == cluster:
		return nil
	case known != "":
		return fmt.Errorf("data directory %s belongs to cluster %s, not to %s: "+
			"check --voters, or point --data-dir at an empty directory", d.path, known, cluster)
	}
	next := d.identity
	next.cluster = cluster
	if err := d.write(identityFile, next.encode()); err != nil {
		return err
	}
	d.identity = next
	return nil
}

// RaiseFormat records durably that the directory needs a release which reads the given format.
func (d *Dir) RaiseFormat(format int) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if format <= d.identity.format {
		return nil
	}
	next := d.identity
	next.format = format
	if err := d.write(identityFile, next.encode()); err != nil {
		return err
	}
	d.identity = next
	return nil
}

// CleanStopEpoch returns the broker epoch of the marker of a clean stop, or -1 if none can be read.
// Only [Dir.CleanStop] says whether the marker matches the logs.
func (d *Dir) CleanStopEpoch() int64 { return cleanStopEpoch(d.fs, d.path) }

func cleanStopEpoch(disk vfs.FS, path string) int64 {
	data, err := vfs.ReadFile(disk, filepath.Join(path, cleanStopFile))
	if err != nil {
		return -1
	}
	return decodeCleanStop(data)
}

func (d *Dir) write(name string, data []byte) error {
	if d.lock == nil {
		return fmt.Errorf("write %s in data directory %s: %w", name, d.path, fs.ErrClosed)
	}
	if err := vfs.WriteAtomic(d.fs, filepath.Join(d.path, name), data); err != nil {
		return unusable(d.path, err)
	}
	return nil
}

// Close releases the lock. Closing again does nothing.
func (d *Dir) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.lock == nil {
		return nil
	}
	err := d.lock.Close()
	d.lock = nil
	return err
}
