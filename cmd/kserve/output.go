package main

import (
	"fmt"
	"io"
	"log"
	"sync"
	"time"
)

const (
	// outputPatience is how long a write waits for the reader before that counts as stalled.
	outputPatience = 100 * time.Millisecond
	// flushPatience is how long the end of the process waits for the reader.
	flushPatience = time.Second
	// maxQueuedOutput bounds the bytes that wait behind a write that is under way.
	maxQueuedOutput = 1 << 20
)

// outputQueue keeps a reader that has stalled, such as a pager or a paused terminal, from stopping the
// brokers. While the reader keeps up, a write returns once it is done, so a crash loses no line.
type outputQueue struct {
	out io.Writer

	mu      sync.Mutex
	queued  []byte
	dropped int           // the writes after those in queued, for which there was no room
	drained chan struct{} // closed when all is written; nil while nothing is being written
	stalled bool          // writes do not wait until all is written
}

// Write never fails. It drops p if too much is queued.
func (q *outputQueue) Write(p []byte) (int, error) {
	q.mu.Lock()
	full := len(q.queued) > 0 && len(q.queued)+len(p) > maxQueuedOutput
	if full || q.dropped > 0 {
		q.dropped++
	} else {
		q.queued = append(q.queued, p...)
	}
	if q.drained == nil {
		q.drained = make(chan struct{})
		go q.drain()
	}
	stalled := q.stalled
	q.mu.Unlock()
	if !stalled {
		q.await(outputPatience)
	}
	return len(p), nil
}

// await waits until all is written, or else marks the reader as stalled.
func (q *outputQueue) await(patience time.Duration) {
	q.mu.Lock()
	drained := q.drained
	q.mu.Unlock()
	if drained == nil {
		return
	}
	select {
	case <-drained:
	case <-time.After(patience):
		q.mu.Lock()
		q.stalled = q.drained != nil
		q.mu.Unlock()
	}
}

func (q *outputQueue) drain() {
	for text := q.take(); len(text) > 0; text = q.take() {
		_, _ = q.out.Write(text) // There is nowhere to report that the reader has left.
	}
}

// take returns what is to be written next. If that is nothing, the queue has drained.
func (q *outputQueue) take() []byte {
	q.mu.Lock()
	defer q.mu.Unlock()
	text := q.queued
	if q.dropped > 0 {
		text = fmt.Appendf(text, "kserve: %d lines were dropped here, as nothing read them\n", q.dropped)
	}
	q.queued, q.dropped = nil, 0
	if len(text) == 0 {
		close(q.drained)
		q.drained, q.stalled = nil, false
	}
	return text
}

// flushLog gives the reader of a queued log a last chance before the process ends.
func flushLog() {
	q, queued := log.Writer().(*outputQueue)
	if queued {
		q.await(flushPatience)
	}
}
