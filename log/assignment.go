package log

import (
	"path/filepath"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/base/wire"
)

// Assignment is a log's evidence that it was once assigned to a data directory. Only with it can a
// broker tell a log that has since been deleted or moved from one that its metadata has never heard of.
// The zero value is no evidence.
type Assignment struct {
	// Term and Index are the mark of an image that had the assignment.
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

// storedAssignment is an Assignment, and whether the log's directory has yet to be told of it.
type storedAssignment struct {
	Assignment
	unsaved bool
}

// Assignment returns the evidence that a log carries.
func (s *Store) Assignment(id ID) Assignment {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.assignments[id].Assignment
}

// Assign replaces the log's evidence. It is written together with the log's directory or, if that
// exists already, in the background.
func (l *Log) Assign(a Assignment) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return
	}
	hasDirectory := len(l.segments) > 0
	if hasDirectory {
		defer l.store.chores.syncAfter(l, 0)
	}
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	l.store.assignments[l.id] = storedAssignment{a, hasDirectory}
}

// saveAssignment writes the evidence if that is due. The caller holds syncMu.
func (l *Log) saveAssignment() {
	s := l.store
	s.mu.Lock()
	a := s.assignments[l.id]
	s.mu.Unlock()
	if !a.unsaved {
		return
	}
	err := vfs.WriteAtomic(s.fs, filepath.Join(s.path(l.id), identityName), encodeFrame(&identity{l.id, a.Assignment}))
	if err != nil {
		s.logger.Warn("cannot record that a log is assigned here", "partition", l.id, "error", err)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.assignments[l.id] == a {
		s.assignments[l.id] = storedAssignment{Assignment: a.Assignment}
	}
}

// NoteApplied has the checkpoint record, with the next change of a log, which metadata the broker has acted on.
func (s *Store) NoteApplied(a Assignment) {
	s.checkpoint.mu.Lock()
	defer s.checkpoint.mu.Unlock()
	s.checkpoint.applied = a
}

// LastEntry returns the latest metadata entry that the files of the data directory were written with, and the name
// of a log or file that shows it. Both are zero if none does.
func (s *Store) LastEntry(directory [16]byte) (name string, index uint64) {
	if applied := s.checkpoint.lastApplied(); applied.Directory == directory {
		name, index = checkpointName, applied.Index
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, a := range s.assignments {
		if a.Directory == directory && a.Index >= index && (a.Index > index || id.String() > name) {
			name, index = id.String(), a.Index
		}
	}
	return name, index
}
