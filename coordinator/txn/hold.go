package txn

import (
	"context"
	"time"
)

// MaxHold is the longest that one call of [Coordinator.HoldCommits] delays a commit. It lies well
// below the time that clients wait for an answer.
const MaxHold = 5 * time.Second

// commitHold is a period in which requests to commit wait.
type commitHold struct {
	until    time.Time
	replaced chan struct{}
}

// HoldCommits makes requests to commit wait until d from now, and releases those that wait for an earlier hold. A
// duration of 0 only releases. A backup calls this to find a moment at which no commit has only some of its markers. The
// hold is no guarantee: a request that arrived just before it still goes through.
func (c *Coordinator) HoldCommits(d time.Duration) {
	var next *commitHold
	if d > 0 {
		next = &commitHold{time.Now().Add(min(d, MaxHold)), make(chan struct{})}
	}
	earlier := c.hold.Swap(next)
	if earlier != nil {
		close(earlier.replaced)
	}
}

// awaitRelease waits for the current hold only, so that a series of holds cannot starve a producer.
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
