package quorum

// The reserve lets a node keep writing its log on a full disk. The file and a spare file are each allocated with room
// for a snapshot and for the entries that are not applied yet. When the file has no room for a frame, the node writes
// its whole state into the spare as a first frame, and swaps the two. This can go on for ever, unless the state
// itself grows.

import (
	"context"
	"errors"
	"time"

	"github.com/kserve-broker/kserve/base/vfs"
)

const (
	// reserveBytes stay allocated beyond the last frame. They hold the entries of one message.
	reserveBytes = maxAppendBytes
	// reserveStep is allocated on top, so that most appends need no allocation and the state can grow a little on a
	// full disk.
	reserveStep = reserveBytes / 4
	// reserveStates is the reserve as a multiple of the state's size. It has room for a snapshot and for two entries
	// that each rewrite the whole state.
	reserveStates = 4
	// reserveRetry is how soon a reserve that the disk has refused is asked for again.
	reserveRetry = time.Second
	// leastUnmeasured is the least number of entry bytes that are applied before the state's size is measured again.
	leastUnmeasured = 32 << 10
)

// capacityFor returns the size that the file and its spare each need for a state of the given size.
func capacityFor(stateBytes int64) int64 { return reserveBytes + reserveStates*stateBytes }

// Reserve reports whether this node could keep writing on a full disk if the state grew by the given number of bytes.
// It allocates the space for that if the disk has it.
func (n *Node) Reserve(ctx context.Context, growth int64) (bool, error) {
	return runOnLoop(ctx, n, func(l *loop, p promise[bool]) {
		s, file := l.store, l.disk.file
		fits := file.ensureCapacity(capacityFor(s.stateBytes + s.unmeasured + growth))
		if !fits && s.unmeasured > 0 {
			s.measure()
			fits = file.ensureCapacity(capacityFor(s.stateBytes + growth))
		}
		p.resolve(fits, nil)
	})
}

// maintainReserve grows the reserve with the state, and completes it once a full disk has room again.
func (l *loop) maintainReserve() {
	s, file := l.store, l.disk.file
	if s.unmeasured > max(s.stateBytes/4, leastUnmeasured) {
		s.measure()
	}
	file.capacity = capacityFor(s.stateBytes)
	if l.disk.reserveShort {
		return // The retry timer clears the flag.
	}
	if file.preallocate(file.capacity+reserveStep/2) != nil {
		l.disk.reserveShort = true
		l.disk.retry.Reset(reserveRetry)
	}
}

// ensureCapacity tries to allocate the capacity for the file and for its spare, and reports whether both have it.
func (f *logFile) ensureCapacity(capacity int64) bool {
	if min(f.allocated, f.spare) < capacity {
		_ = f.preallocate(capacity) // The check below detects a failure.
	}
	return min(f.allocated, f.spare) >= capacity
}

// preallocate grows the file and its spare to at least the capacity, and keeps reserveBytes free after the last
// frame.
func (f *logFile) preallocate(capacity int64) error {
	var spareErr error
	if f.spare < capacity {
		f.spare, spareErr = vfs.GrowSpare(f.fs, f.path, capacity+reserveStep/2)
	}
	if f.allocated >= max(capacity, f.end+reserveBytes) {
		return spareErr
	}
	size := max(capacity+reserveStep/2, f.end+reserveBytes+reserveStep)
	err := f.open()
	if err == nil {
		err = f.file.Allocate(size)
	}
	if err == nil {
		f.allocated = size
	}
	return errors.Join(spareErr, err)
}

// replaceOrSwap is like replace, but on a full disk it writes c into the spare and swaps the two files.
func (f *logFile) replaceOrSwap(c *contents) error {
	err := f.replace(c)
	if !vfs.IsFull(err) || f.end == 0 {
		return err
	}
	frame, err := encodeFrame(0, c)
	if err != nil {
		return err
	}
	f.close()
	size, err := vfs.FillSpare(f.fs, f.path, frame)
	if err != nil {
		return err
	}
	f.swapFailed = true
	if err := vfs.Swap(f.fs, f.path); err != nil {
		return err
	}
	f.first, f.end = int64(len(frame)), int64(len(frame))
	f.allocated, f.spare = size, f.allocated
	f.swapFailed = false
	return nil
}
