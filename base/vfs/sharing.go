package vfs

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	// removedPrefix begins the name of a file that has been removed or replaced, and is still open.
	removedPrefix = ".removed-"
	// The pause between the attempts of a refused change doubles from firstPause to lastPause. The pauses add up to a
	// second.
	firstPause = time.Millisecond
	lastPause  = 512 * time.Millisecond
)

// UnixSharing returns a view that keeps what [FS] promises about open files, on a disk that has Windows' rules
// (see [NewWindowsMem]). It does so for the files that were opened through it:
//
//   - A file that is removed while it is open gets a name that List leaves out, and goes with its last handle. If
//     the process dies first, the next List of its directory removes it.
//   - The files below a directory are closed while that is renamed, and are then opened again.
//   - The handles of a file that a rename replaces go on with a copy, so that the rename is still one step.
//
// Another program, such as a virus scanner, is given a second to close a file that is in the way.
func UnixSharing(disk FS) FS {
	s := &sharingFS{FS: disk, files: map[*sharedFile]struct{}{}}
	s.released.L = &s.mu
	return s
}

// sharingFS locks a path exclusively to rename or remove it, and shared to open, close or list it. The path's lock
// comes before sharedFile.mu, and that before pathLocks.mu.
type sharingFS struct {
	FS
	pathLocks
	files map[*sharedFile]struct{} // guarded by mu
}

func (s *sharingFS) Create(name string) (File, error) { return s.open(s.FS.Create, s.FS.Open, name) }
func (s *sharingFS) Open(name string) (File, error)   { return s.open(s.FS.Open, s.FS.Open, name) }

func (s *sharingFS) OpenToRead(name string) (Reader, error) {
	return s.open(s.openUnwritable, s.openUnwritable, name)
}

func (s *sharingFS) openUnwritable(name string) (File, error) {
	r, err := s.FS.OpenToRead(name)
	if err != nil {
		return nil, err
	}
	return unwritable{failedFile{pathError("write", name, os.ErrPermission)}, r}, nil
}

func (s *sharingFS) open(first, again opener, name string) (File, error) {
	name = filepath.Clean(name)
	defer s.lockShared(&name)()
	handle, err := first(name)
	if err != nil {
		return nil, err
	}
	f := &sharedFile{fs: s, open: again, path: name, handle: handle}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[f] = struct{}{}
	return f, nil
}

// openAt returns the open files that have a name or lie below it. The caller has locked the path.
func (s *sharingFS) openAt(name string) (files []*sharedFile) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for f := range s.files {
		if within(f.path, name) {
			files = append(files, f)
		}
	}
	return files
}

// forget removes a closed file from the set of open files. The caller has locked the path.
func (s *sharingFS) forget(f *sharedFile) {
	s.mu.Lock()
	delete(s.files, f)
	path := f.path
	s.mu.Unlock()
	if isRemoved(path) {
		s.deleteIfClosed(path)
	}
}

// deleteIfClosed deletes a removed file unless it is still open. The caller has locked the path.
func (s *sharingFS) deleteIfClosed(path string) {
	if len(s.openAt(path)) == 0 {
		_ = s.FS.Remove(path) // The next List tries again.
	}
}

func isRemoved(path string) bool { return strings.HasPrefix(filepath.Base(path), removedPrefix) }

// removedBeside returns a new name for a removed file, in the directory that holds the given name.
func removedBeside(name string) string {
	return filepath.Join(filepath.Dir(name), removedPrefix+rand.Text())
}

func (s *sharingFS) List(dir string) ([]Entry, error) {
	dir = filepath.Clean(dir)
	defer s.lockShared(&dir)()
	entries, err := s.FS.List(dir)
	removed := func(e Entry) bool { return !e.IsDir && isRemoved(e.Name) }
	for _, e := range entries {
		if removed(e) {
			s.deleteIfClosed(filepath.Join(dir, e.Name))
		}
	}
	return slices.DeleteFunc(entries, removed), err
}

// change locks the given names and calls try. It retries for up to a second if the error suggests that another program
// has one of the files open.
func (s *sharingFS) change(names []string, try func() error) error {
	for pause := firstPause; ; pause *= 2 {
		unlock := s.lockExclusive(names...)
		err := try()
		unlock()
		refused := errors.Is(err, os.ErrPermission) || errors.Is(err, errSharingViolation)
		if !refused || pause > lastPause {
			return err
		}
		time.Sleep(pause)
	}
}

func (s *sharingFS) Remove(name string) error {
	name = filepath.Clean(name)
	return s.change([]string{name}, func() error {
		files := s.openAt(name)
		if len(files) > 0 && files[0].path == name {
			return s.hide(files, name)
		}
		// A directory that holds only removed files counts as empty.
		removed := slices.DeleteFunc(files, func(f *sharedFile) bool { return !isRemoved(f.path) })
		if err := s.hide(removed, name); err != nil {
			return err
		}
		return s.FS.Remove(name)
	})
}

func (s *sharingFS) RemoveAll(name string) error {
	name = filepath.Clean(name)
	return s.change([]string{name}, func() error {
		if err := s.hide(s.openAt(name), name); err != nil {
			return err
		}
		return s.FS.RemoveAll(name)
	})
}

// hide renames open files to names that List omits, in the directory that holds beside.
func (s *sharingFS) hide(files []*sharedFile, beside string) error {
	byPath := map[string][]*sharedFile{}
	for _, f := range files {
		byPath[f.path] = append(byPath[f.path], f)
	}
	for path, handles := range byPath {
		hidden := removedBeside(beside)
		if err := s.FS.Rename(path, hidden); err != nil {
			return err
		}
		s.updatePaths(handles, path, hidden)
	}
	return nil
}

func (s *sharingFS) Rename(oldName, newName string) error {
	oldName, newName = filepath.Clean(oldName), filepath.Clean(newName)
	return s.change([]string{oldName, newName}, func() error {
		moved, replaced := s.openAt(oldName), s.openAt(newName)
		rename := func() error {
			err := s.FS.Rename(oldName, newName)
			if err == nil {
				s.updatePaths(moved, oldName, newName)
			}
			return err
		}
		switch {
		case len(moved) > 0 && moved[0].path != oldName: // a directory with open files
			defer suspend(moved)()
			return rename()
		case len(replaced) > 0 && replaced[0].path == newName && oldName != newName:
			return s.replace(replaced, newName, rename)
		}
		return rename()
	})
}

// replace runs a rename that replaces an open file, and leaves that file's handles with a copy of it.
func (s *sharingFS) replace(handles []*sharedFile, name string, rename func() error) error {
	defer suspend(handles)()
	hidden := removedBeside(name)
	err := CopyDurable(s.FS, name, 0, hidden)
	if err == nil {
		err = rename()
	}
	if err != nil {
		s.deleteIfClosed(hidden)
		return err
	}
	s.updatePaths(handles, name, hidden)
	return nil
}

// updatePaths updates the paths of open files after they, or a directory above them, have been renamed.
func (s *sharingFS) updatePaths(files []*sharedFile, oldName, newName string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range files {
		f.path = newName + strings.TrimPrefix(f.path, oldName)
	}
}
