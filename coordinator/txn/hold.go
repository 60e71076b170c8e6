package txn

import (
	"context"
	"time"
)

// MaxHold is the longest that one call of [Coordinator.HoldCommits] delays a commit. It lies well
// below the time that clients wait for an answer.
const MaxHold = 5 * time.Second

// hold is a time in which no commit is decided.
type hold struct {
	until    time.Time
	replaced chan struct{}
}

// HoldCommits makes requests to commit wait for d from now, in place of any earlier hold. With 0 they
// go on at once. A backup asks for this in order to find a moment at which no commit has only some of
// its markers. Nothing may rely on it: a request that has just arrived still goes through.
func (c *Coordinator) HoldCommits(d time.Duration) {
	var next *hold
	if d > 0 {
		next = &hold{time.Now().Add(min(d, MaxHold)), make(chan struct{})}
	}
	earlier := c.hold.Swap(next)
	if earlier != nil {
		close(earlier.replaced)
	}
}

// awaitRelease waits out the present hold only, so that one hold after another starves no producer.
func (c *Coordinator) awaitRelease(ctx context.Context) {
	h := c.hold.Load()
	if h == nil {
		return
	}
	timer := time.NewTimer(time.Until(h.until))
	defer timer.Stop()
	select {
	case <-timer.C:
		c.hold.CompareAndSwap(h, nil)
	case <-h.replaced:
	case <-ctx.Done():
	}
}
