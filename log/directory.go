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

// identity is the content of the file in which a directory names its partition.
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

func (s *Store) path(id ID) string      { return filepath.Join(s.dir, id.String()) }
func (s *Store) asidePath(k key) string { return filepath.Join(s.dir, k.asideName()) }

// list finds the partitions' directories, and what an interrupted creation or deletion left aside.
func (s *Store) list() error {
	entries, err := s.fs.List(s.dir)
	if err != nil {
		return err
	}
	var names []string
	for _, e := range entries {
		if k, ok := parseAsideName(e.Name); ok {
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

// makeDirectory builds a log's directory aside and then renames it, so that a directory always has
// its identity, its start and its first segment.
func (s *Store) makeDirectory(id ID, start record.Offset) error {
	if err := s.sweep(id.key()); err != nil {
		return err
	}
	if err := s.clearWay(id); err != nil {
		return err
	}
	err := s.fillDirectory(s.asidePath(id.key()), id, start)
	// The lock keeps clearWay from finding the directory before the store knows whose it is.
	s.dirMu.Lock()
	defer s.dirMu.Unlock()
	if err == nil {
		err = s.fs.Rename(s.asidePath(id.key()), s.path(id))
	}
	if err != nil {
		s.leftovers[id.key()] = struct{}{}
		s.chores.checkpointLater(nil)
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

// Delete removes a log, whether it is open, damaged or only stored; ranges stay readable until
// released. It needs no free space. A directory of the same name and another topic id is left alone.
func (s *Store) Delete(id ID) error {
	return s.dispose(id, "deleting", func() error { return nil })
}

// dispose closes a log, lets rescue take its directory away, and deletes whatever is left of it.
func (s *Store) dispose(id ID, doing string, rescue func() error) error {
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
		unlock := l.excludeCleaning()
		l.syncMu.Lock()
		l.shut()
		l.syncMu.Unlock()
		unlock()
	}
	err := rescue()
	if err == nil {
		err = s.unlink(id)
	}
	if err == nil {
		if err = s.sweep(id.key()); err != nil {
			s.chores.checkpointLater(nil)
		}
		if vfs.IsFull(err) {
			return nil // the files are gone, and the background finishes the checkpoint
		}
	}
	if err != nil {
		return &diskError{id, doing, err}
	}
	return nil
}

// unlink deletes a log in one step: a directory that lies aside cancels the checkpoint's entry.
func (s *Store) unlink(id ID) error {
	s.dirMu.Lock()
	defer s.dirMu.Unlock()
	s.mu.Lock()
	owner, exists := s.directories[id.String()]
	delete(s.assignments, id)
	delete(s.stopped, id)
	s.mu.Unlock()
	switch {
	case exists && (owner == id || owner == ID{}):
		if err := s.fs.RemoveAll(s.asidePath(id.key())); err != nil {
			return err
		}
		if err := s.fs.Rename(s.path(id), s.asidePath(id.key())); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		s.forgetDirectory(id)
	case s.checkpoint.get(id.key()) == progress{}:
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

// sweep removes what is left of a log, if anything is. The files go first, which frees space for
// the checkpoint; the directory goes last, as it stands in for the checkpoint until then.
func (s *Store) sweep(k key) error {
	s.dirMu.Lock()
	defer s.dirMu.Unlock()
	if _, left := s.leftovers[k]; !left {
		return nil
	}
	// Unless the rename is durable, a power loss could bring back the log with some files missing.
	if err := s.fs.SyncDir(s.dir); err != nil {
		return err
	}
	aside := s.asidePath(k)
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

func (s *Store) sweepAll() (err error) {
	s.dirMu.Lock()
	keys := slices.Collect(maps.Keys(s.leftovers))
	s.dirMu.Unlock()
	for _, k := range keys {
		err = errors.Join(err, s.sweep(k))
	}
	return err
}
