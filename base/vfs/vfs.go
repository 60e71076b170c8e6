// Package vfs is the interface between kserve and the disk. Every file that a node touches goes through an [FS], so
// that a test can fail any operation or lose what was not synced. Contents survive a power loss only after Sync, and
// names only after SyncDir.
//
// [OS] is the real disk and [Mem] a simulated one. A view is an FS that wraps another: [Watch] detects a full, failing
// or stalled disk, [Cuttable] simulates the death of a process, and [UnixSharing] lets open files be renamed and
// removed on Windows.
//
// A directory's birth is a number that tells it from a copy of it (see [FS.Birth]). A file's spare is space that is
// allocated in advance, so that the file can be replaced on a full disk (see [Swap]).
//
// The package is internal to the broker and may change in any release.
package vfs

import (
	"errors"
	"io"
	"time"
)

// ErrLocked is returned by [FS.Lock] when somebody else holds the lock.
var ErrLocked = errors.New("locked by another process")

// FS is a filesystem. Missing files are reported with [io/fs.ErrNotExist].
//
// A new, renamed or removed name survives a power loss only after SyncDir of its parent.
type FS interface {
	// Create makes an empty file for reading and writing, replacing any file of that name.
	Create(name string) (File, error)
	// Open opens an existing file for reading and writing.
	Open(name string) (File, error)
	// OpenToRead opens an existing file that need not be writable.
	OpenToRead(name string) (Reader, error)
	// Rename moves a file or directory, atomically replacing a file at the new name. Open handles stay usable.
	// Replacing a file that is open costs a copy of it on Windows, so remove a large one first.
	Rename(oldName, newName string) error
	// Remove removes a file or an empty directory. Open handles stay usable.
	Remove(name string) error
	// RemoveAll removes a name and all below it. A missing name is no error.
	RemoveAll(name string) error
	// MkdirAll makes a directory and its missing parents.
	MkdirAll(dir string) error
	// List returns a directory's entries, sorted by name.
	List(dir string) ([]Entry, error)
	// SyncDir makes a directory's entries durable.
	SyncDir(dir string) error
	// Lock takes an exclusive lock on a file, creating it if need be. The lock lasts until it is
	// closed or its process ends.
	Lock(name string) (io.Closer, error)
	// Space measures the volume that holds a directory. Where the system has no call for that, the
	// error is [errors.ErrUnsupported].
	Space(dir string) (Space, error)
	// Birth returns a number that a directory got when it was made. It stays the same across renames
	// and restarts, and a copy of the directory has another, unless the whole volume was cloned.
	Birth(dir string) (uint64, error)
	// Times returns the times of a file or directory. They are zero if it is missing, or if on this system a copy can
	// keep the creation time of its original.
	Times(name string) Times
}

// Times say when a file or directory was made, which no tool can set, and when it was last modified.
type Times struct {
	Made, Modified time.Time
}

// stampSkew is how far apart the two times of a new file may be, because a file server sets them one after the other.
const stampSkew = 100 * time.Millisecond

// Backdated reports whether the file was created after it was last modified, which shows a copy that has kept its
// original's modification time.
func (t Times) Backdated() bool { return t.Made.Sub(t.Modified) > stampSkew }

// Space is the size of a volume, and how much of it this process could still fill, in bytes.
type Space struct {
	Total, Usable int64
}

// Entry is one name in a directory.
type Entry struct {
	Name  string
	IsDir bool
}

// Reader is a file that is open for reading.
type Reader interface {
	io.ReaderAt
	io.Closer
}

// File is an open file, safe for concurrent use. Except on Windows, files of the real disk also implement
// [syscall.Conn], which is how they reach sendfile.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	// Allocate grows the file with zeros to at least size and reserves the space, so that later
	// writes below size cannot fail for a full disk.
	Allocate(size int64) error
	// Sync makes the file's contents and size durable.
	Sync() error
}
