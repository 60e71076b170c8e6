package log

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/protocol/record"
)

const identityName = "partition.id"

// identity is the content of partition.id, the file that says which partition a directory belongs to.
type identity struct {
	ID
	assigned Assignment
}

func (i *identity) Fields(c *wire.Codec) {
	i.fields(c)
	if c.Reading() || i.assigned != (Assignment{}) { // A file of format 1 ends here.
		i.assigned.fields(c)
	}
}

func (s *Store) path(id ID) string              { return filepath.Join(s.dir, id.String()) }
func (s *Store) tempPath(k partitionKey) string { return filepath.Join(s.dir, k.tempName()) }

// list finds the partitions' directories, and the temporary directories that an interrupted creation or deletion has
// left.
func (s *Store) list() error {
	entries, err := s.fs.List(s.dir)
	if err != nil {
		return err
	}
	var names []string
	for _, e := range entries {
		if k, ok := parseTempName(e.Name); ok {
			s.leftovers[k] = struct{}{}
			s.checkpoint.drop(k)
		} else if _, ok := parsePartitionName(e.Name); ok && e.IsDir {
			names = append(names, e.Name)
		}
	}
	owners := make([]identity, len(names))
	if err := inParallel(len(names), func(i int) error {
		data, err := vfs.ReadFile(s.fs, filepath.Join(s.dir, names[i], identityName))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		var named identity
		if _, err := decodeFrame(data, &named); err == nil && named.String() == names[i] {
			owners[i] = named
		}
		return nil
	}); err != nil {
		return err
	}
	for i, name := range names {
		s.directories[name] = owners[i].ID
		if a := owners[i].assigned; a != (Assignment{}) {
			s.assignments[owners[i].ID] = storedAssignment{Assignment: a}
		}
	}
	if slices.Contains(owners, identity{}) {
		for _, p := range s.checkpoint.all() {
			if owner, exists := s.directories[p.id.String()]; exists && owner == (ID{}) {
				s.directories[p.id.String()] = p.id
			}
		}
	}
	return nil
}

// makeDirectory builds a log's directory under a temporary name and then renames it, so that a log's directory always
// has its identity, its start file and its first segment.
func (s *Store) makeDirectory(id ID, start record.Offset) error {
	if err := s.removeLeftovers(id.key()); err != nil {
		return err
	}
	if err := s.setAsideConflicting(id); err != nil {
		return err
	}
	err := s.fillDirectory(s.tempPath(id.key()), id, start)
	// The lock keeps setAsideConflicting from finding the directory before the manager has recorded its owner.
	s.dirMu.Lock()
	defer s.dirMu.Unlock()
	if err == nil {
		err = s.fs.Rename(s.tempPath(id.key()), s.path(id))
	}
	if err != nil {
		s.leftovers[id.key()] = struct{}{}
		s.scheduler.checkpointLater(nil)
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.directories[id.String()] = id
	return nil
}

func (s *Store) fillDirectory(dir string, id ID, start record.Offset) error {
	if err := s.fs.MkdirAll(dir); err != nil {
		return err
	}
	for _, suffix := range []string{segmentSuffix, startSuffix} {
		if err := createEmpty(s.fs, filepath.Join(dir, offsetName(start, suffix))); err != nil {
			return err
		}
	}
	return vfs.WriteAtomic(s.fs, filepath.Join(dir, identityName), encodeFrame(&identity{id, s.Assignment(id)}))
}

func createEmpty(disk vfs.FS, path string) error {
	f, err := disk.Create(path)
	if err == nil {
		f.Close()
	}
	return err
}

// remove removes those of the files that exist, and leaves syncing their directory to the caller.
func (s *Store) remove(paths ...string) error {
	for _, path := range paths {
		if err := s.fs.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Delete removes a log, whether it is open, damaged or only on disk. Its ranges stay readable until they are released.
// Delete needs no free space. It leaves alone a directory that has the same name but another topic id.
func (s *Store) Delete(id ID) error {
	return s.closeAndRemove(id, "deleting", func() error { return nil })
}

// closeAndRemove closes a log, calls rescue, which may move the directory elsewhere, and deletes whatever is left of
// the log.
func (s *Store) closeAndRemove(id ID, doing string, rescue func() error) error {
	if err := id.check(); err != nil {
		return err
	}
	if err := s.enter(); err != nil {
		return err
	}
	defer s.busy.Done()
	s.mu.Lock()
	l := s.logs[id.key()]
	s.mu.Unlock()
	if l != nil {
		unlock := l.pauseCleaning()
		l.syncMu.Lock()
		l.closeWithoutSync()
		l.syncMu.Unlock()
		unlock()
	}
	err := rescue()
	if err == nil {
		err = s.markDeleted(id)
	}
	if err == nil {
		if err = s.removeLeftovers(id.key()); err != nil {
			s.scheduler.checkpointLater(nil)
		}
		if vfs.IsFull(err) {
			return nil // the files are gone, and the scheduler will save the checkpoint later
		}
	}
	if err != nil {
		return &diskError{id, doing, err}
	}
	return nil
}

// markDeleted deletes a log atomically, by renaming its directory to the temporary name. At the next start, a directory
// with that name cancels the log's checkpoint entry.
func (s *Store) markDeleted(id ID) error {
	s.dirMu.Lock()
	defer s.dirMu.Unlock()
	s.mu.Lock()
	owner, exists := s.directories[id.String()]
	delete(s.assignments, id)
	delete(s.stopped, id)
	s.mu.Unlock()
	switch {
	case exists && (owner == id || owner == ID{}):
		if err := s.fs.RemoveAll(s.tempPath(id.key())); err != nil {
			return err
		}
		if err := s.fs.Rename(s.path(id), s.tempPath(id.key())); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		s.forgetDirectory(id)
	case s.checkpoint.get(id.key()) == checkpointEntry{}:
		return nil
	}
	s.checkpoint.drop(id.key())
	s.leftovers[id.key()] = struct{}{}
	return nil
}

func (s *Store) forgetDirectory(id ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.directories, id.String())
	delete(s.chains, id.key())
}

// removeLeftovers removes what is left of a deleted log, if anything. It removes the files first, which frees space for
// the checkpoint. It removes the temporary directory last, because that is the only record of the deletion until the
// checkpoint is saved.
func (s *Store) removeLeftovers(k partitionKey) error {
	s.dirMu.Lock()
	defer s.dirMu.Unlock()
	if _, left := s.leftovers[k]; !left {
		return nil
	}
	// Unless the rename is durable, a power loss could bring back the log with some files missing.
	if err := s.fs.SyncDir(s.dir); err != nil {
		return err
	}
	aside := s.tempPath(k)
	entries, err := s.fs.List(aside)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, e := range entries {
		if err := s.fs.RemoveAll(filepath.Join(aside, e.Name)); err != nil {
			return err
		}
	}
	if err := s.checkpoint.save(); err != nil {
		return err
	}
	if err := s.fs.RemoveAll(aside); err != nil {
		return err
	}
	delete(s.leftovers, k)
	return nil
}

func (s *Store) removeAllLeftovers() (err error) {
	s.dirMu.Lock()
	keys := slices.Collect(maps.Keys(s.leftovers))
	s.dirMu.Unlock()
	for _, k := range keys {
		err = errors.Join(err, s.removeLeftovers(k))
	}
	return err
}
