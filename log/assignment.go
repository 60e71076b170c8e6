package log

import (
	"path/filepath"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/base/wire"
)

// Assignment records that a log was once assigned to a data directory. A broker needs it to tell a log that has since
// been deleted or moved from a log that its metadata has never contained. The zero value means that nothing is known.
type Assignment struct {
	// Term and Index identify a metadata image that contained the assignment.
	Term  [16]byte
	Index uint64
	// Directory is the id of the data directory.
	Directory [16]byte
}

func (a *Assignment) fields(c *wire.Codec) {
	wire.UUID(c, &a.Term)
	wire.Int(c, &a.Index)
	wire.UUID(c, &a.Directory)
}

// storedAssignment is an Assignment, and whether it has yet to be written to the log's directory.
type storedAssignment struct {
	Assignment
	unsaved bool
}

// Assignment returns a log's recorded assignment, or the zero value.
func (m *Manager) Assignment(id ID) Assignment {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.assignments[id].Assignment
}

// Assign replaces the log's recorded assignment. It is written when the log's directory is created or, if the directory
// exists already, in the background.
func (l *Log) Assign(a Assignment) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return
	}
	hasDirectory := len(l.segments) > 0
	if hasDirectory {
		defer l.manager.scheduler.syncAfter(l, 0)
	}
	l.manager.mu.Lock()
	defer l.manager.mu.Unlock()
	l.manager.assignments[l.id] = storedAssignment{a, hasDirectory}
}

// saveAssignment writes the assignment if it is unsaved. The caller holds syncMu.
func (l *Log) saveAssignment() {
	m := l.manager
	m.mu.Lock()
	a := m.assignments[l.id]
	m.mu.Unlock()
	if !a.unsaved {
		return
	}
	err := vfs.WriteAtomic(m.fs, filepath.Join(m.path(l.id), identityName), encodeFrame(&identity{l.id, a.Assignment}))
	if err != nil {
		m.logger.Warn("cannot record that a log is assigned here", "partition", l.id, "error", err)
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.assignments[l.id] == a {
		m.assignments[l.id] = storedAssignment{Assignment: a.Assignment}
	}
}

// NoteApplied says which metadata the broker has acted on. The checkpoint stores this when it next saves a change to a
// log.
func (m *Manager) NoteApplied(a Assignment) {
	m.checkpoint.mu.Lock()
	defer m.checkpoint.mu.Unlock()
	m.checkpoint.applied = a
}

// LastEntry returns the index of the latest metadata entry that any file of the data directory was written under, and
// the name of a log or file that records this index. Both are zero if no file records one.
func (m *Manager) LastEntry(directory [16]byte) (name string, index uint64) {
	if applied := m.checkpoint.lastApplied(); applied.Directory == directory {
		name, index = checkpointName, applied.Index
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, a := range m.assignments {
		if a.Directory == directory && a.Index >= index && (a.Index > index || id.String() > name) {
			name, index = id.String(), a.Index
		}
	}
	return name, index
}
