package quorum

// The reserve lets a node follow the log for ever on a full disk. The file and its spare each have room for a snapshot
// and for the entries that are not applied yet. When the file has no room for a frame, all that the node holds is
// written into the spare as a first frame, and the two trade places. Only growth of the state uses the reserve up.

import (
	"context"
	"errors"
	"time"

	"github.com/kserve-broker/kserve/base/vfs"
)

const (
	// reserveBytes stay allocated beyond the last frame. They hold the entries of one message.
	reserveBytes = maxAppendBytes
	// reserveStep spares most appends an allocation, and lets the state grow a little on a full disk.
	reserveStep = reserveBytes / 4
	// reserveStates is the room, in sizes of the state, for a snapshot and two entries that each restate all of it.
	reserveStates = 4
	// reserveRetry is how soon a reserve that the disk has refused is asked for again.
	reserveRetry = time.Second
	// leastUnmeasured is how many bytes of entries a small state takes in before its size is measured again.
	leastUnmeasured = 32 << 10
)

// capacityFor returns the size that the file and its spare each need for a state of the given size.
func capacityFor(stateBytes int64) int64 { return reserveBytes + reserveStates*stateBytes }

// Reserve reports whether this node could go on, even on a full disk, with a state that is larger by so many bytes.
// It takes the space for that if the disk has it.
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

// maintainReserve keeps the reserve in step with the state, and makes it whole once a full disk has room again.
func (l *loop) maintainReserve() {
	s, file := l.store, l.disk.file
	if s.unmeasured > max(s.stateBytes/4, leastUnmeasured) {
		s.measure()
	}
	file.capacity = capacityFor(s.stateBytes)
	if l.disk.reserveShort {
		return // The timer ends that.
	}
	if file.preallocate(file.capacity+reserveStep/2) != nil {
		l.disk.reserveShort = true
		l.disk.retry.Reset(reserveRetry)
	}
}

// ensureCapacity reports whether the file and its spare have a capacity, or could be given it.
func (f *logFile) ensureCapacity(capacity int64) bool {
	if min(f.allocated, f.spare) < capacity {
		_ = f.preallocate(capacity) // The sizes tell what came of it.
	}
	return min(f.allocated, f.spare) >= capacity
}

// preallocate gives the file and its spare at least a capacity, and the file its room beyond the last frame.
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

// replaceOrSwap is replace, by way of the spare if the disk is full.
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
