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
	// watchTick is how often a disk is checked while it is in use or in trouble. An idle disk has no timer.
	watchTick = 250 * time.Millisecond
	// probeName is the file that a probe writes to test the disk. It exists only during the probe.
	probeName = "probe.tmp"
	// After a failed write, a disk counts as full until it has room for a write of that size, clamped to these bounds.
	minFreeBytes = 1 << 20
	maxFreeBytes = 16 << 20
)

// Watch is a view of a disk that detects when the disk stops accepting writes, and when it accepts them again. It never
// changes the result of an operation. It adds two atomic additions and one atomic load to each write.
type Watch struct {
	FS
	dir          string
	stallTimeout time.Duration
	trouble      atomic.Pointer[Trouble]
	wake         chan struct{}

	mu      sync.Mutex // guards what follows, and is never held during an operation
	pending map[*pendingOp]struct{}
	// synced says that a sync has returned since the last tick, and writeErr is the last failure since that tick.
	synced   bool
	writeErr error
	// failedBytes is the size of the largest write that has failed since the disk was last found writable.
	failedBytes int64
}

// Trouble says why a disk accepts no writes.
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

// NewWatch returns a view of the disk that holds dir. stallTimeout is how long an operation may take on a disk that has
// little to write. Detection begins with [Watch.Run].
func NewWatch(disk FS, dir string, stallTimeout time.Duration) *Watch {
	return &Watch{FS: disk, dir: dir, stallTimeout: stallTimeout, wake: make(chan struct{}, 1), pending: map[*pendingOp]struct{}{}}
}

// Trouble returns what is wrong with the disk, or nil.
func (w *Watch) Trouble() *Trouble { return w.trouble.Load() }

// Condition returns the disk's last known condition.
func (w *Watch) Condition() Condition {
	if t := w.trouble.Load(); t != nil {
		return t.Condition
	}
	return Writable
}

// Check finds out whether the disk is full before any write has failed. It must come before [Watch.Run].
func (w *Watch) Check() {
	_ = w.FS.Remove(filepath.Join(w.dir, probeName)) // It is there only if a process died while it probed.
	if space, err := w.Space(w.dir); err != nil || space.Usable >= minFreeBytes {
		return
	}
	if err := w.probe(minFreeBytes); IsFull(err) {
		w.trouble.Store(&Trouble{Full, w.dir, err})
	}
}

// Run watches the disk until ctx ends. It calls report at each tick while the disk is in trouble, and once with nil
// when the trouble has ended. report must not block.
func (w *Watch) Run(ctx context.Context, report func(*Trouble)) {
	var prober sync.WaitGroup
	defer prober.Wait()
	probed := make(chan error, 1)
	health := diskHealth{condition: w.Condition()}
	for busy := true; w.awaitTick(ctx, busy || !health.settled()); {
		var seen observation
		seen, busy = w.sample()
		if len(probed) > 0 {
			seen.probed, seen.probeErr = true, <-probed
		}
		before := health.condition
		probe, cause := health.update(seen)
		if probe {
			room := w.roomNeeded()
			prober.Go(func() { probed <- w.probe(room) })
		}
		if health.condition != before || seen.stall != nil { // A stall's cause says how long it has lasted.
			w.setCondition(health.condition, cause)
		}
		if health.condition != before || health.condition != Writable {
			report(w.Trouble())
		}
	}
}

func (w *Watch) setCondition(c Condition, cause error) {
	if c != Writable {
		w.trouble.Store(&Trouble{c, w.dir, cause})
		return
	}
	w.trouble.Store(nil)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failedBytes = 0
}

// awaitTick sleeps for one tick. Unless a tick is needed, it first waits for the next operation. It reports false once
// ctx ends.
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

// sample returns what has happened since the last tick, and whether any operation is in progress. Waiting time is
// counted in ticks and not by the clock, so that a pause of the process is not mistaken for a stalled disk.
func (w *Watch) sample() (seen observation, busy bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	moved := w.synced
	var syncing int64
	for t := range w.pending {
		if t.step() {
			moved = true
		}
		if t.finished() {
			delete(w.pending, t)
		}
		syncing += t.syncBytes
	}
	var longest time.Duration
	for t := range w.pending {
		if t.overdue(w.stallTimeout, syncing, moved) && t.waited > longest {
			longest = t.waited
			seen.stall = fmt.Errorf("%s %s has not returned for %v", t.op, t.name, t.waited)
		}
	}
	seen.writeErr = w.writeErr
	w.synced, w.writeErr = false, nil
	return seen, len(w.pending) > 0
}

func (w *Watch) roomNeeded() int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return min(max(w.failedBytes, minFreeBytes), maxFreeBytes)
}

// probe returns nil if the disk has the given number of bytes free, and can write and sync.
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

func (w *Watch) track(t *pendingOp) {
	w.mu.Lock()
	defer w.mu.Unlock()
	t.tracked.Store(true)
	w.pending[t] = struct{}{}
	w.wakeUp()
}

func (w *Watch) recordFailure(err error, bytes int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.writeErr, w.failedBytes = err, max(w.failedBytes, bytes)
	w.wakeUp()
}

func (w *Watch) wakeUp() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}
