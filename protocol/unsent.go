package protocol

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	// stalledAfter is how long a client may read nothing of an answer while other requests need the resources that it holds.
	stalledAfter = time.Second
	// sweepInterval is how often the server looks for stalled clients during a shortage.
	sweepInterval = stalledAfter / 4
	// uncountedBytes is what a connection's answers may hold without counting. It is part of what any connection costs.
	uncountedBytes = 24 << 10
)

// unsentMemory bounds the memory of the answers that have been encoded and not yet sent.
//
// No answer waits for this memory, so a client that reads is never queued behind one that does not. Above half of the limit,
// new answers are kept small. Above the limit, the connection whose write has waited longest is closed. Connections are not
// closed any sooner, because a healthy consumer also reads nothing while it works through its records.
type unsentMemory struct {
	limit   int64
	used    atomic.Int64 // changed under mu
	sweptAt [shortages]atomic.Int64

	mu      sync.Mutex
	senders map[*sender]heldResources
}

// sender is a connection as an unsentMemory knows it.
type sender struct {
	// writingSince is when the write under way began, in Unix nanoseconds, or 0 if there is none.
	writingSince atomic.Int64
	// evict closes the connection. Any goroutine may call it.
	evict func()
}

// heldResources lists the resources that a connection's unsent answers hold.
type heldResources struct {
	bytes  int64
	files  bool // they have regions in files
	cache  bool // they have regions in a cache, which bounds their memory
	budget bool // they have a reservation in a budget that requests may wait for
}

// shortage is a resource that has run short. It is a reason to close the stalled connections that hold some of it.
type shortage int

const (
	ofFiles shortage = iota
	ofCache
	ofBudget
	shortages
)

func (h heldResources) adds(to shortage) bool {
	return [shortages]bool{ofFiles: h.files, ofCache: h.cache, ofBudget: h.budget}[to]
}

// counted returns how much of an answer's memory counts against the limit. The cap keeps one huge answer
// from getting all other connections closed.
func (b *unsentMemory) counted(bytes int) int64 {
	return min(max(int64(bytes)-uncountedBytes, 0), b.limit/4)
}

// note records what a sender holds now.
func (b *unsentMemory) note(s *sender, h heldResources) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.remove(s)
	if h != (heldResources{}) {
		b.senders[s] = h
		b.used.Add(h.bytes)
	}
}

// remove forgets a sender. The caller holds b.mu.
func (b *unsentMemory) remove(s *sender) {
	b.used.Add(-b.senders[s].bytes)
	delete(b.senders, s)
}

// crowded reports whether new answers should be kept small.
func (b *unsentMemory) crowded() bool { return b.used.Load() > b.limit/2 }

// evictStalled closes the stalled connections that add to a shortage.
func (b *unsentMemory) evictStalled(why shortage) {
	now, last := time.Now().UnixNano(), b.sweptAt[why].Load()
	if time.Duration(now-last).Abs() < sweepInterval || !b.sweptAt[why].CompareAndSwap(last, now) {
		return
	}
	var stalled []*sender
	b.mu.Lock()
	for s, h := range b.senders {
		since := s.writingSince.Load()
		if since != 0 && time.Duration(now-since) >= stalledAfter && h.adds(why) {
			b.remove(s)
			stalled = append(stalled, s)
		}
	}
	b.mu.Unlock()
	for _, s := range stalled {
		s.evict()
	}
}

// evictAboveLimit closes the connections whose writes have waited longest, until the rest are within the limit.
func (b *unsentMemory) evictAboveLimit() {
	for b.used.Load() > b.limit {
		s := b.removeSlowest()
		if s == nil {
			return
		}
		s.evict()
	}
}

func (b *unsentMemory) removeSlowest() (slowest *sender) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var earliest int64
	for s, h := range b.senders {
		since := s.writingSince.Load()
		if since != 0 && h.bytes > 0 && (slowest == nil || since < earliest) {
			slowest, earliest = s, since
		}
	}
	b.remove(slowest)
	return slowest
}
