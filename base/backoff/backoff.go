// Package backoff provides exponential delays between retries, and marks the errors that are worth retrying. It is
// internal to the broker.
package backoff

import (
	"context"
	"time"
)

// Backoff is a delay that doubles with each failure, up to a limit.
type Backoff struct {
	first, limit, next time.Duration
}

// New returns a backoff that starts at first and grows to limit.
func New(first, limit time.Duration) Backoff { return Backoff{first, limit, first} }

// Reset returns to the first delay, after a success.
func (b *Backoff) Reset() { b.next = b.first }

// Sleep waits out the next delay. It reports false if the context ended first.
func (b *Backoff) Sleep(ctx context.Context) bool {
	timer := time.NewTimer(b.next)
	defer timer.Stop()
	b.next = max(min(2*b.next, b.limit), b.first)
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
