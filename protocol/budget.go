package protocol

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

// budget limits the memory that requests hold together.
//
// A request reserves its memory in steps, as its bytes arrive, so half-read requests could fill the
// budget and wait for each other for ever. To prevent that, one request at a time may overdraw the budget.
// That request never waits for memory: it either completes or is closed as stalled, and the next one takes its place.
//
// The right to overdraw goes to the request that has waited longest. Free memory goes to the request that needs
// the least to complete, so that clients which announce large frames and then stall cannot keep it from others.
type budget struct {
	limit int64
	// newestFirst reverses the order of the claims, so that a client which reads does not wait for a backlog of those that do not.
	newestFirst bool
	// reclaim, if set, is called every sweepInterval by each request that waits, to free memory.
	reclaim func()

	mu         sync.Mutex
	used       int64
	overdrawer *reservation
	waiting    []*claim // oldest first, unless newestFirst
}

// reservation is what one request holds of a budget. The zero value holds nothing.
type reservation struct {
	from  *budget
	bytes int64 // guarded by from.mu
}

// claim is a request for memory that has to wait.
type claim struct {
	reservation *reservation
	bytes       int64
	left        int64 // what the request still needs in all, including bytes
	granted     chan struct{}
}

// grow adds n bytes to the reservation, and waits for them if it must. The request still needs left bytes in all.
// The reservation must be released even if grow fails.
func (s *reservation) grow(ctx context.Context, n, left int64) error {
	b := s.from
	b.mu.Lock()
	if (len(b.waiting) == 0 || b.overdrawer == s) && b.take(s, n) {
		b.mu.Unlock()
		return nil
	}
	c := &claim{s, n, left, make(chan struct{})}
	if b.newestFirst {
		b.waiting = slices.Insert(b.waiting, 0, c)
	} else {
		b.waiting = append(b.waiting, c)
	}
	b.grantClaims()
	b.mu.Unlock()

	var ticks <-chan time.Time
	if b.reclaim != nil {
		ticker := time.NewTicker(sweepInterval)
		defer ticker.Stop()
		ticks = ticker.C
	}
	for {
		select {
		case <-c.granted:
			return nil
		case <-ticks:
			b.reclaim()
		case <-ctx.Done():
			b.mu.Lock()
			b.waiting = slices.DeleteFunc(b.waiting, func(other *claim) bool { return other == c })
			b.mu.Unlock()
			return ctx.Err()
		}
	}
}

// settle replaces the reserved estimate by the n bytes that are in fact held. It does not wait. The reservation must not grow afterwards.
func (s *reservation) settle(n int64) {
	b := s.from
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used += n - s.bytes
	s.bytes = n
	if b.overdrawer == s && b.used <= b.limit {
		b.overdrawer = nil
	}
	if b.overdrawer == nil && b.used > b.limit {
		b.overdrawer = s
	}
	b.grantClaims()
}

// release gives the whole reservation back, and grants the claims that now fit.
func (s *reservation) release() {
	b := s.from
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used -= s.bytes
	*s = reservation{}
	if b.overdrawer == s {
		b.overdrawer = nil
	}
	b.grantClaims()
}

// moveTo hands all that the reservation holds to an empty one.
func (s *reservation) moveTo(to *reservation) {
	b := s.from
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	*to, *s = *s, reservation{}
	if b.overdrawer == s {
		b.overdrawer = to
	}
}

// grantClaims grants as many waiting claims as it can. The caller holds b.mu.
func (b *budget) grantClaims() {
	for len(b.waiting) > 0 {
		c := slices.MinFunc(b.waiting, func(x, y *claim) int { return cmp.Compare(x.left, y.left) })
		if b.used+c.bytes > b.limit {
			if b.overdrawer != nil {
				return
			}
			c = b.waiting[0]
			b.overdrawer = c.reservation
		}
		b.take(c.reservation, c.bytes)
		close(c.granted)
		b.waiting = slices.DeleteFunc(b.waiting, func(other *claim) bool { return other == c })
	}
}

// wanted reports whether other requests wait for the budget that the reservation draws on.
func (s *reservation) wanted() bool {
	if s.from == nil {
		return false
	}
	s.from.mu.Lock()
	defer s.from.mu.Unlock()
	return len(s.from.waiting) > 0
}

// take adds n bytes to s if they fit or s may overdraw. The caller holds b.mu.
func (b *budget) take(s *reservation, n int64) bool {
	if b.used+n > b.limit {
		if b.overdrawer != nil && b.overdrawer != s {
			return false
		}
		b.overdrawer = s
	}
	b.used += n
	s.bytes += n
	return true
}
