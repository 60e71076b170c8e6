package vfs

import (
	"math"
	"strconv"
	"sync"
	"sync/atomic"
)

// Mem is one machine's disk, held in memory. It knows what has been synced and what has not, so
// it can lose power; it can also fill up, or fail any operation. Its root exists from the start,
// and relative names start there. It never waits, and is safe for concurrent use.
type Mem struct {
	intercept atomic.Pointer[func(Op, string) error]
	windows   bool // see [NewWindowsMem]

	mu       sync.Mutex // guards the rest, and every inode and handle
	root     *inode
	boot     int // counts power losses; a handle from an earlier boot is dead
	capacity int64
	used     int64 // the sizes of the files that have a name or a handle
	handles  int
}

// NewMem returns an empty disk of unlimited size.
func NewMem() *Mem { return &Mem{root: newDir(), capacity: math.MaxInt64} }

// SetCapacity limits the sum of the files' sizes; a negative value lifts the limit. A write that
// would pass it writes what fits and fails with ENOSPC. Names take no room.
func (m *Mem) SetCapacity(bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if bytes < 0 {
		bytes = math.MaxInt64
	}
	m.capacity = bytes
}

// Used returns the sum of the files' sizes. A removed file counts until its last handle closes.
func (m *Mem) Used() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.used
}

// Space implements [FS]. The whole disk is one volume, of the size given to [Mem.SetCapacity].
func (m *Mem) Space(string) (Space, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return Space{Total: m.capacity, Usable: max(m.capacity-m.used, 0)}, nil
}

// OpenFiles returns the number of open files and held locks.
func (m *Mem) OpenFiles() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.handles
}

// Intercept sets a function that is called before each operation. It receives the name that the file was opened under
// or, for a rename, the old name. A nil f removes the function. No lock is held during the call, so f may wait or use
// the disk, and calls may run concurrently.
//
// An error from f fails the operation, which then has no effect, with two exceptions. A failed write writes its first
// half. A failed Sync forgets which data it had to write, as Linux does: the data stays readable, but no later Sync
// makes it durable unless it is written again.
func (m *Mem) Intercept(f func(op Op, name string) error) { m.intercept.Store(&f) }

func (m *Mem) callIntercept(op Op, name string) error {
	if f := m.intercept.Load(); f != nil && *f != nil {
		return (*f)(op, name)
	}
	return nil
}

// do runs an operation under the lock, unless the intercept function fails it.
func (m *Mem) do(op Op, name string, action func() error) error {
	err := m.callIntercept(op, name)
	if err == nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		err = action()
	}
	return pathError(op.String(), name, err)
}

// Op is a kind of operation that [Mem.Intercept] sees.
type Op int

// The operations. RemoveAll is one OpRemove, and MkdirAll one OpMkdir.
const (
	OpCreate Op = iota
	OpOpen
	OpRead
	OpWrite
	OpSync
	OpSyncDir
	OpTruncate
	OpAllocate
	OpRename
	OpRemove
	OpMkdir
	OpList
	OpLock
)

var opNames = [...]string{
	"create", "open", "read", "write", "sync", "syncdir", "truncate", "allocate",
	"rename", "remove", "mkdir", "list", "lock",
}

func (op Op) String() string {
	if op < 0 || int(op) >= len(opNames) {
		return "op " + strconv.Itoa(int(op))
	}
	return opNames[op]
}
