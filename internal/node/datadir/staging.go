package datadir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/kserve-broker/kserve/base/vfs"
)

const (
	// stagingDir holds a restore until it is complete. No node starts in a directory that has it.
	stagingDir = "restore.incomplete"
	// lostAndFound is all that a new file system holds.
	lostAndFound = "lost+found"
)

func unfinished(path string) error {
	return fmt.Errorf("data directory %s holds a restore that has not finished (%s): "+
		"wait for it, or empty the directory and restore again", path, stagingDir)
}

// CheckEmpty fails unless path is missing or holds no data.
func CheckEmpty(disk vfs.FS, path string) error {
	entries, err := disk.List(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return unusable(path, err)
	}
	err = nil
	for _, e := range entries {
		if e.Name == stagingDir {
			return unfinished(path)
		} else if e.Name != lostAndFound && e.Name != lockFile && err == nil {
			err = fmt.Errorf("data directory %s is not empty (it has %s), and a restore overwrites nothing: "+
				"point --data-dir at a new or empty directory", path, e.Name)
		}
	}
	return err
}

// Fill calls write to make the contents of an empty data directory in a staging directory, and then moves
// them into place. Until they are all there and durable, [HoldsNode] refuses the directory. After an error
// it is empty again, if the disk allows.
func Fill(disk vfs.FS, path string, write func(dir string) error) error {
	lock, err := lockEmpty(disk, path)
	if err != nil {
		return err
	}
	defer lock.Close()
	staging := filepath.Join(path, stagingDir)
	if err = vfs.MkdirDurable(disk, staging); err == nil {
		err = write(staging)
	}
	if err == nil {
		err = moveUp(disk, staging)
	}
	if err == nil {
		err = disk.RemoveAll(staging)
	}
	if err != nil {
		return errors.Join(err, discard(disk, path))
	}
	return disk.SyncDir(path)
}

func lockEmpty(disk vfs.FS, path string) (io.Closer, error) {
	// Check before locking, because locking makes a file. Check again afterwards, because a node may have run in between.
	if err := CheckEmpty(disk, path); err != nil {
		return nil, err
	}
	lock, err := takeLock(disk, path)
	if err != nil {
		return nil, err
	}
	if err := CheckEmpty(disk, path); err != nil {
		lock.Close()
		return nil, err
	}
	return lock, nil
}

func moveUp(disk vfs.FS, staging string) error {
	entries, err := disk.List(staging)
	for i := 0; err == nil && i < len(entries); i++ {
		if name := entries[i].Name; name != lockFile {
			err = disk.Rename(filepath.Join(staging, name), filepath.Join(filepath.Dir(staging), name))
		}
	}
	if err != nil {
		return err
	}
	return disk.SyncDir(filepath.Dir(staging))
}

// discard removes the staging directory last, so that whatever else remains is still refused.
func discard(disk vfs.FS, path string) error {
	entries, err := disk.List(path)
	for i := 0; err == nil && i < len(entries); i++ {
		if name := entries[i].Name; name != lockFile && name != lostAndFound && name != stagingDir {
			err = disk.RemoveAll(filepath.Join(path, name))
		}
	}
	if err == nil {
		err = disk.SyncDir(path)
	}
	if err == nil {
		err = disk.RemoveAll(filepath.Join(path, stagingDir))
	}
	if err != nil {
		return fmt.Errorf("data directory %s could not be emptied again: %w: empty it before the next restore", path, err)
	}
	return nil
}

// QuorumPath returns where the node keeps its metadata log.
func (d *Dir) QuorumPath() string { return QuorumPath(d.path) }
