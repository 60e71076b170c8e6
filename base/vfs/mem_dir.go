package vfs

import (
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// inode is a file or a directory of a [Mem]: exactly one of the two parts is set.
type inode struct {
	*directory
	*contents
}

// directory keeps its entries twice: as operations see them, and as they would survive a power loss. Applying the
// changes in pending to durable gives entries.
type directory struct {
	entries map[string]*inode
	durable map[string]*inode
	pending []*nameChange // not yet synced, oldest first
	birth   uint64
}

func newDir() *inode {
	return &inode{directory: &directory{entries: map[string]*inode{}, durable: map[string]*inode{}, birth: rand.Uint64()}}
}

// dirEntry is a name in a directory. The zero value stands for no name.
type dirEntry struct {
	dir  *directory
	name string
}

func (p dirEntry) node() *inode { return p.dir.entries[p.name] }

// nameChange is one atomic change of names: a creation (from is zero), a removal (to is zero) or a rename. It is listed
// in each directory that it touches.
type nameChange struct {
	node     *inode
	from, to dirEntry
}

func (mv *nameChange) dirs() []*directory {
	switch {
	case mv.from.dir == nil:
		return []*directory{mv.to.dir}
	case mv.to.dir == nil || mv.to.dir == mv.from.dir:
		return []*directory{mv.from.dir}
	}
	return []*directory{mv.from.dir, mv.to.dir}
}

// perform makes the change visible.
func (mv *nameChange) perform() {
	if mv.from.dir != nil {
		delete(mv.from.dir.entries, mv.from.name)
	}
	if mv.to.dir != nil {
		mv.to.dir.entries[mv.to.name] = mv.node
	}
	for _, d := range mv.dirs() {
		d.pending = append(d.pending, mv)
	}
}

// persist makes the change durable, after the earlier changes of the same directories.
func (mv *nameChange) persist() {
	for _, d := range mv.dirs() {
		for d.pending[0] != mv {
			d.pending[0].persist()
		}
		d.pending[0] = nil
		d.pending = d.pending[1:]
	}
	if mv.from.dir != nil {
		delete(mv.from.dir.durable, mv.from.name)
	}
	if mv.to.dir != nil {
		mv.to.dir.durable[mv.to.name] = mv.node
	}
}

// relative returns name as a clean path from the root, with slashes; "" for the root itself.
func relative(name string) string {
	name = filepath.ToSlash(name)
	if !strings.HasPrefix(name, "/") {
		name = "/" + name
	}
	return path.Clean(name)[1:]
}

// walk finds the directory at a relative path, making what is missing if asked to.
func (m *Mem) walk(rel string, create bool) (*directory, error) {
	d := m.root.directory
	for rel != "" {
		var name string
		name, rel, _ = strings.Cut(rel, "/")
		n := d.entries[m.storedName(d, name)]
		switch {
		case n == nil && create:
			n = newDir()
			(&nameChange{node: n, to: dirEntry{d, name}}).perform()
		case n == nil:
			return nil, syscall.ENOENT
		case n.directory == nil:
			return nil, syscall.ENOTDIR
		}
		d = n.directory
	}
	return d, nil
}

// locate returns the directory entry for a name, whether or not the name exists.
func (m *Mem) locate(name string) (dirEntry, error) {
	parent, base := path.Split(relative(name))
	if base == "" {
		return dirEntry{}, syscall.EISDIR
	}
	d, err := m.walk(parent, false)
	if err != nil {
		return dirEntry{}, err
	}
	return dirEntry{d, m.storedName(d, base)}, nil
}

// find returns the directory entry for a name that must exist.
func (m *Mem) find(name string) (dirEntry, error) {
	p, err := m.locate(name)
	if err == nil && p.node() == nil {
		err = syscall.ENOENT
	}
	return p, err
}

// Create implements [FS].
func (m *Mem) Create(name string) (File, error) { return m.open(OpCreate, name) }

// Open implements [FS].
func (m *Mem) Open(name string) (File, error) { return m.open(OpOpen, name) }

// OpenToRead implements [FS].
func (m *Mem) OpenToRead(name string) (Reader, error) { return m.Open(name) }

// Lock implements [FS].
func (m *Mem) Lock(name string) (io.Closer, error) { return m.open(OpLock, name) }

func (m *Mem) open(op Op, name string) (f File, err error) {
	err = m.do(op, name, func() error {
		p, err := m.locate(name)
		if err != nil {
			return err
		}
		n := p.node()
		switch {
		case n == nil && op == OpOpen:
			return syscall.ENOENT
		case n == nil:
			n = &inode{contents: &contents{refs: 1}}
			(&nameChange{node: n, to: p}).perform()
		case n.directory != nil:
			return syscall.EISDIR
		case n.deletePending():
			return errAccessDenied
		case op == OpLock && n.locked:
			return ErrLocked
		case op == OpCreate:
			m.resize(n.contents, 0)
		}
		n.locked = n.locked || op == OpLock
		n.refs++
		m.handles++
		f = &memFile{mem: m, contents: n.contents, name: name, boot: m.boot, holdsLock: op == OpLock}
		return nil
	})
	return f, err
}

// Rename implements [FS].
func (m *Mem) Rename(oldName, newName string) error {
	return m.do(OpRename, oldName, func() error {
		from, err := m.find(oldName)
		if err != nil {
			return err
		}
		to, err := m.locate(newName)
		if err != nil {
			return err
		}
		n, replaced := from.node(), to.node()
		switch {
		case strings.HasPrefix(relative(newName), relative(oldName)+"/"):
			return syscall.EINVAL
		case m.refusesRename(n, replaced):
			return errAccessDenied
		case replaced == nil:
		case replaced.directory != nil:
			return syscall.EEXIST
		case n.directory != nil:
			return syscall.ENOTDIR
		case replaced == n:
			return nil
		default:
			m.release(replaced.contents)
		}
		(&nameChange{n, from, to}).perform()
		return nil
	})
}

// Remove implements [FS].
func (m *Mem) Remove(name string) error {
	return m.do(OpRemove, name, func() error {
		p, err := m.find(name)
		if err != nil {
			return err
		}
		if d := p.node().directory; d != nil && len(d.entries) > 0 {
			return syscall.ENOTEMPTY
		}
		return m.remove(p)
	})
}

// RemoveAll implements [FS]. As on a real disk it is many removals, and a power loss may keep
// only some.
func (m *Mem) RemoveAll(name string) error {
	return m.do(OpRemove, name, func() error {
		p, err := m.find(name)
		if errors.Is(err, os.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		return m.remove(p)
	})
}

// remove removes as much as it can of a name and all below it. Only Windows' rules make it fail.
func (m *Mem) remove(p dirEntry) error {
	n := p.node()
	switch {
	case n.directory != nil:
		for _, name := range sortedNames(n.entries) {
			_ = m.remove(dirEntry{n.directory, name}) // What stays is reported below.
		}
		if len(n.entries) > 0 {
			return syscall.ENOTEMPTY
		}
	case n.deletePending():
		return errAccessDenied
	case m.windows && n.inUse():
		n.removeOnClose = &p
		return nil
	}
	m.unlink(p)
	return nil
}

// unlink takes away the name of a file or of an empty directory.
func (m *Mem) unlink(p dirEntry) {
	n := p.node()
	if n.directory == nil {
		m.release(n.contents)
	}
	(&nameChange{node: n, from: p}).perform()
}

// MkdirAll implements [FS].
func (m *Mem) MkdirAll(dir string) error {
	return m.do(OpMkdir, dir, func() error {
		_, err := m.walk(relative(dir), true)
		return err
	})
}

// List implements [FS].
func (m *Mem) List(dir string) (entries []Entry, err error) {
	err = m.do(OpList, dir, func() error {
		d, err := m.walk(relative(dir), false)
		if err != nil {
			return err
		}
		for _, name := range sortedNames(d.entries) {
			entries = append(entries, Entry{name, d.entries[name].directory != nil})
		}
		return nil
	})
	return entries, err
}

// Birth implements [FS].
func (m *Mem) Birth(dir string) (uint64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	d, err := m.walk(relative(dir), false)
	if err != nil {
		return 0, pathError("stat", dir, err)
	}
	return d.birth, nil
}

// Times implements [FS]. Files in memory have no times.
func (*Mem) Times(string) Times { return Times{} }

// SyncDir implements [FS].
func (m *Mem) SyncDir(dir string) error {
	return m.do(OpSyncDir, dir, func() error {
		d, err := m.walk(relative(dir), false)
		if err == nil && len(d.pending) > 0 {
			d.pending[len(d.pending)-1].persist()
		}
		return err
	})
}

func sortedNames(entries map[string]*inode) []string { return slices.Sorted(maps.Keys(entries)) }
