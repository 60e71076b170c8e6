package protocol

import (
	"errors"
	"os"
	"time"
)

// watchDelay is how long a reader stays parked before its connection is watched. It is above the
// usual long poll of 500 ms, so that ordinary fetches never pay for a watcher.
const watchDelay = time.Second

// watcher notices that a client has gone while the reader is parked and cannot notice it.
//
// It reads ahead into the small buffer, where the reader finds the bytes later. If the client has
// sent more than fits there, the watcher cannot reach the end of the stream, and gives up.
type watcher struct {
	in   *input
	gone func() // called on the watcher's goroutine

	started bool
	timer   *time.Timer
	done    chan struct{}
}

// start hands the input over to the watcher until stop is called. The current frame must no longer be in use.
func (w *watcher) start() {
	w.started = true
	w.in.clearDeadline()
	if w.timer != nil {
		w.timer.Reset(watchDelay)
		return
	}
	w.done = make(chan struct{}, 1)
	w.timer = time.AfterFunc(watchDelay, w.watch)
}

// stop takes the input back, if it was handed over, and reports whether the watcher ran.
func (w *watcher) stop() (ran bool) {
	if !w.started {
		return false
	}
	w.started = false
	if w.timer.Stop() {
		return false
	}
	w.in.setDeadline(longAgo())
	<-w.done
	w.in.setDeadline(time.Time{})
	return true
}

func (w *watcher) watch() {
	defer func() { w.done <- struct{}{} }()
	in := w.in
	in.compact()
	for in.end < len(in.small) {
		n, err := in.socket.Read(in.small[in.end:])
		in.end += n
		if err != nil {
			if !errors.Is(err, os.ErrDeadlineExceeded) {
				w.gone()
			}
			return
		}
	}
}

// longAgo is a deadline that interrupts a blocked read or write.
func longAgo() time.Time { return time.Unix(1, 0) }
