package main

import (
	"syscall"
	"time"
)

// sleep overshoots by some 60 µs. Go's own timers wake an idle process up to a millisecond late,
// which is more than the latencies to be measured.
func sleep(d time.Duration) {
	for left := syscall.NsecToTimespec(int64(d)); d > 0 && syscall.Nanosleep(&left, &left) == syscall.EINTR; {
	}
}

// settleDisk waits until what earlier trials wrote and deleted has reached the disk.
func settleDisk() { syscall.Sync() }
