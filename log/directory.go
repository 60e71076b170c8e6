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

func (m *Manager) path(id ID) string              { return filepath.Join(m.dir, id.String()) }
func (m *Manager) tempPath(k partitionKey) string { return filepath.Join(m.dir, k.tempName()) }

// list finds the partitions' directories, and the temporary directories that an interrupted creation or deletion has
// left.
func (m *Manager) list() error {
	entries, err := m.fs.List(m.dir)
	if err != nil {
		return err
	}
	var names []string
	for _, e := range entries {
		if k, ok := parseTempName(e.Name); ok {
			m.leftovers[k] = struct{}{}
			m.checkpoint.drop(k)
		} else if _, ok := parsePartitionName(e.Name); ok && e.IsDir {
			names = append(names, e.Name)
		}
	}
	owners := make([]identity, len(names))
	if err := inParallel(len(names), func(i int) error {
		data, err := vfs.ReadFile(m.fs, filepath.Join(m.dir, names[i], identityName))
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
		m.directories[name] = owners[i].ID
		if a := owners[i].assigned; a != (Assignment{}) {
			m.assignments[owners[i].ID] = storedAssignment{Assignment: a}
		}
	}
	if slices.Contains(owners, identity{}) {
		for _, p := range m.checkpoint.all() {
			if owner, exists := m.directories[p.id.String()]; exists && owner == (ID{}) {
				m.directories[p.id.String()] = p.id
			}
		}
	}
	return nil
}

// makeDirectory builds a log's directory under a temporary name and then renames it, so that a log's directory always
// has its identity, its start file and its first segment.
func (m *Manager) makeDirectory(id ID, start record.Offset) error {
	if err := m.removeLeftovers(id.key()); err != nil {
		return err
	}
	if err := m.setAsideConflicting(id); err != nil {
		return err
	}
	err := m.fillDirectory(m.tempPath(id.key()), id, start)
	// The lock keeps setAsideConflicting from finding the directory before the manager has recorded its owner.
	m.dirMu.Lock()
	defer m.dirMu.Unlock()
	if err == nil {
		err = m.fs.Rename(m.tempPath(id.key()), m.path(id))
	}
	if err != nil {
		m.leftovers[id.key()] = struct{}{}
		m.scheduler.checkpointLater(nil)
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.directories[id.String()] = id
	return nil
}

func (m *Manager) fillDirectory(dir string, id ID, start record.Offset) error {
	if err := m.fs.MkdirAll(dir); err != nil {
		return err
	}
	for _, suffix := range []string{segmentSuffix, startSuffix} {
		if err := createEmpty(m.fs, filepath.Join(dir, offsetName(start, suffix))); err != nil {
			return err
		}
	}
	return vfs.WriteAtomic(m.fs, filepath.Join(dir, identityName), encodeFrame(&identity{id, m.Assignment(id)}))
}

func createEmpty(disk vfs.FS, path string) error {
	f, err := disk.Create(path)
	if err == nil {
		f.Close()
	}
	return err
}

// remove removes those of the files that exist, and leaves syncing their directory to the caller.
func (m *Manager) remove(paths ...string) error {
	for _, path := range paths {
		if err := m.fs.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Delete removes a log, whether it is open, damaged or only on disk. Its ranges stay readable until they are released.
// Delete needs no free space. It leaves alone a directory that has the same name but another topic id.
func (m *Manager) Delete(id ID) error {
	return m.closeAndRemove(id, "deleting", func() error { return nil })
}

// closeAndRemove closes a log, calls rescue, which may move the directory elsewhere, and deletes whatever is left of
// the log.
func (m *Manager) closeAndRemove(id ID, doing string, rescue func() error) error {
	if err := id.check(); err != nil {
		return err
	}
	if err := m.enter(); err != nil {
		return err
	}
	defer m.busy.Done()
	m.mu.Lock()
	l := m.logs[id.key()]
	m.mu.Unlock()
	if l != nil {
		unlock := l.pauseCleaning()
		l.syncMu.Lock()
		l.closeWithoutSync()
		l.syncMu.Unlock()
		unlock()
	}
	err := rescue()
	if err == nil {
		err = m.markDeleted(id)
	}
	if err == nil {
		if err = m.removeLeftovers(id.key()); err != nil {
			m.scheduler.checkpointLater(nil)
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
func (m *Manager) markDeleted(id ID) error {
	m.dirMu.Lock()
	defer m.dirMu.Unlock()
	m.mu.Lock()
	owner, exists := m.directories[id.String()]
	delete(m.assignments, id)
	delete(m.stopped, id)
	m.mu.Unlock()
	switch {
	case exists && (owner == id || owner == ID{}):
		if err := m.fs.RemoveAll(m.tempPath(id.key())); err != nil {
			return err
		}
		if err := m.fs.Rename(m.path(id), m.tempPath(id.key())); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		m.forgetDirectory(id)
	case m.checkpoint.get(id.key()) == checkpointEntry{}:
		return nil
	}
	m.checkpoint.drop(id.key())
	m.leftovers[id.key()] = struct{}{}
	return nil
}

func (m *Manager) forgetDirectory(id ID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.directories, id.String())
	delete(m.chains, id.key())
}

// removeLeftovers removes what is left of a deleted log, if anything. It removes the files first, which frees space for
// the checkpoint. It removes the temporary directory last, because that is the only record of the deletion until the
// checkpoint is saved.
func (m *Manager) removeLeftovers(k partitionKey) error {
	m.dirMu.Lock()
	defer m.dirMu.Unlock()
	if _, left := m.leftovers[k]; !left {
		return nil
	}
	// Unless the rename is durable, a power loss could bring back the log with some files missing.
	if err := m.fs.SyncDir(m.dir); err != nil {
		return err
	}
	aside := m.tempPath(k)
	entries, err := m.fs.List(aside)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, e := range entries {
		if err := m.fs.RemoveAll(filepath.Join(aside, e.Name)); err != nil {
			return err
		}
	}
	if err := m.checkpoint.save(); err != nil {
		return err
	}
	if err := m.fs.RemoveAll(aside); err != nil {
		return err
	}
	delete(m.leftovers, k)
	return nil
}

func (m *Manager) removeAllLeftovers() (err error) {
	m.dirMu.Lock()
	keys := slices.Collect(maps.Keys(m.leftovers))
	m.dirMu.Unlock()
	for _, k := range keys {
		err = errors.Join(err, m.removeLeftovers(k))
	}
	return err
}
