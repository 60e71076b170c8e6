package vfs

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// watchTick is how often a disk that is in use, or in trouble, is looked at. An idle one has no timer.
	watchTick = 250 * time.Millisecond
	// probeName is a file that exists only while the disk is tried out.
	probeName = "probe.tmp"
	// A disk that has refused a write counts as full until it has room for that write, within these bounds.
	leastRoom = 1 << 20
	mostRoom  = 16 << 20
)

// Watch is a view of a disk that finds out when the disk takes no writes, and when it takes them again. It changes
// the outcome of no operation. A write costs it two atomic additions and a load.
type Watch struct {
	FS
	dir      string
	patience time.Duration
	trouble  atomic.Pointer[Trouble]
	wake     chan struct{}

	mu    sync.Mutex // guards what follows, and is never held during an operation
	tasks map[*task]struct{}
	// Since the last tick: whether a sync has returned, and the last refusal.
	synced  bool
	refusal error
	// refusedBytes is the largest write that was refused since the disk was last found to be well.
	refusedBytes int64
}

// Trouble is why a disk takes no writes.
type Trouble struct {
	Condition Condition
	Dir       string
	Cause     error
}

func (t *Trouble) Error() string {
	remedy := "check the device"
	if t.Condition == Full {
		remedy = "delete topics or records, or grow the file system"
	}
	return fmt.Sprintf("the disk of %s is %v (%v): %s", t.Dir, t.Condition, t.Cause, remedy)
}

// NewWatch returns a view of the disk that holds dir. Patience is how long an operation may take on a disk that has
// little to write. Nothing is found out before [Watch.Run].
func NewWatch(disk FS, dir string, patience time.Duration) *Watch {
	return &Watch{FS: disk, dir: dir, patience: patience, wake: make(chan struct{}, 1), tasks: map[*task]struct{}{}}
}

// Trouble returns what is wrong with the disk, or nil.
func (w *Watch) Trouble() *Trouble { return w.trouble.Load() }

// Condition returns what the disk is known to be in.
func (w *Watch) Condition() Condition {
	if t := w.trouble.Load(); t != nil {
		return t.Condition
	}
	return Writable
}

// Check finds out whether the disk is full before any write has failed. It must come before [Watch.Run].
func (w *Watch) Check() {
	_ = w.FS.Remove(filepath.Join(w.dir, probeName)) // It is there only if a process died while it probed.
	if space, err := w.Space(w.dir); err != nil || space.Usable >= leastRoom {
		return
	}
	if err := w.probe(leastRoom); IsFull(err) {
		w.trouble.Store(&Trouble{Full, w.dir, err})
	}
}

// Run watches until ctx ends. It calls tell, which must not block, at each tick while the disk is in trouble, and once
// with nil when that has ended.
func (w *Watch) Run(ctx context.Context, tell func(*Trouble)) {
	var prober sync.WaitGroup
	defer prober.Wait()
	probed := make(chan error, 1)
	v := verdict{condition: w.Condition()}
	for busy := true; w.awaitTick(ctx, busy || !v.settled()); {
		var seen evidence
		seen, busy = w.sample()
		if len(probed) > 0 {
			seen.probed, seen.probeErr = true, <-probed
		}
		before := v.condition
		probe, cause := v.weigh(seen)
		if probe {
			room := w.roomNeeded()
			prober.Go(func() { probed <- w.probe(room) })
		}
		if v.condition != before || seen.stall != nil { // A stall's cause says how long it has lasted.
			w.declare(v.condition, cause)
		}
		if v.condition != before || v.condition != Writable {
			tell(w.Trouble())
		}
	}
}

func (w *Watch) declare(c Condition, cause error) {
	if c != Writable {
		w.trouble.Store(&Trouble{c, w.dir, cause})
		return
	}
	w.trouble.Store(nil)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.refusedBytes = 0
}

// awaitTick sleeps for a tick, which on an idle disk begins with the next operation. It reports false once ctx ends.
func (w *Watch) awaitTick(ctx context.Context, needed bool) bool {
	if !needed {
		select {
		case <-w.wake:
		case <-ctx.Done():
			return false
		}
	}
	select {
	case <-time.After(watchTick):
		return true
	case <-ctx.Done():
		return false
	}
}

// sample returns what has happened since the last tick, and whether any operation is under way. Waits are counted in
// ticks and not by the clock, so that a pause of the process is not taken for one of the disk.
func (w *Watch) sample() (seen evidence, busy bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	moved := w.synced
	var syncing int64
	for t := range w.tasks {
		if t.step() {
			moved = true
		}
		if t.finished() {
			delete(w.tasks, t)
		}
		syncing += t.syncBytes
	}
	var longest time.Duration
	for t := range w.tasks {
		if t.overdue(w.patience, syncing, moved) && t.waited > longest {
			longest = t.waited
			seen.stall = fmt.Errorf("%s %s has not returned for %v", t.op, t.name, t.waited)
		}
	}
	seen.refusal = w.refusal
	w.synced, w.refusal = false, nil
	return seen, len(w.tasks) > 0
}

func (w *Watch) roomNeeded() int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return min(max(w.refusedBytes, leastRoom), mostRoom)
}

// probe returns nil if the disk has so much room, and can write and sync.
func (w *Watch) probe(room int64) error {
	name := filepath.Join(w.dir, probeName)
	f, err := w.Create(name)
	if err != nil {
		return err
	}
	defer func() {
		f.Close()
		_ = w.Remove(name) // If it stays, the next probe replaces it.
	}()
	if err := f.Allocate(room); err != nil {
		return err
	}
	if _, err := f.WriteAt([]byte{1}, 0); err != nil {
		return err
	}
	return f.Sync()
}

func (w *Watch) list(t *task) {
	w.mu.Lock()
	defer w.mu.Unlock()
	t.listed.Store(true)
	w.tasks[t] = struct{}{}
	w.alert()
}

func (w *Watch) refused(err error, bytes int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.refusal, w.refusedBytes = err, max(w.refusedBytes, bytes)
	w.alert()
}

func (w *Watch) alert() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}
