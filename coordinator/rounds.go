package coordinator

import (
	"context"
	"slices"
	"sync"

	"github.com/kserve-broker/kserve/cluster/replica"
)

// rounds lets many requests share one exchange with another node. A request may rely only on an exchange that begins after
// the request came, so the requests that come during one exchange share the next. While it is idle, it has no goroutine.
type rounds[T any] struct {
	// exchange is given the claims of the requests that share it.
	exchange func([]replica.Claim) T
	// spawn runs a function on a goroutine of the runtime, and reports false if that is closed.
	spawn func(func()) bool

	mu      sync.Mutex
	next    *round[T]
	running bool
}

// round is one exchange. Its outcome is set when done is closed.
type round[T any] struct {
	claims  []replica.Claim
	done    chan struct{}
	outcome T
}

// join returns a round that has not begun yet. If the runtime is closed, that round never ends.
func (rs *rounds[T]) join(claim replica.Claim) *round[T] {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.next == nil {
		rs.next = &round[T]{done: make(chan struct{})}
	}
	if !slices.Contains(rs.next.claims, claim) {
		rs.next.claims = append(rs.next.claims, claim)
	}
	if !rs.running {
		rs.running = rs.spawn(rs.run)
	}
	return rs.next
}

func (rs *rounds[T]) run() {
	for r := rs.take(); r != nil; r = rs.take() {
		r.outcome = rs.exchange(r.claims)
		close(r.done)
	}
}

func (rs *rounds[T]) take() *round[T] {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r := rs.next
	rs.next, rs.running = nil, r != nil
	return r
}

// await reports true once the round has ended, and false if the context ends first.
func (r *round[T]) await(ctx context.Context) bool {
	select {
	case <-r.done:
		return true
	case <-ctx.Done():
		return false
	}
}
