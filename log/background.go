package log

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

// chores is the work that waits for the store's goroutine. Logs add themselves, so that its cost
// follows the active ones and an idle store has no timer.
type chores struct {
	interval time.Duration
	wake     chan struct{}

	mu           sync.Mutex
	syncs        map[*Log]time.Time
	changed      []*Log
	checkpointAt time.Time // zero: none is needed
	next         time.Time // the earliest of all these times
}

func newChores(checkpointInterval time.Duration) *chores {
	return &chores{interval: checkpointInterval, wake: make(chan struct{}, 1), syncs: map[*Log]time.Time{}}
}

// syncAfter has the log synced and summarized, after d at the latest.
func (c *chores) syncAfter(l *Log, d time.Duration) {
	at := time.Now().Add(d)
	c.mu.Lock()
	defer c.mu.Unlock()
	if due, queued := c.syncs[l]; !queued || at.Before(due) {
		c.syncs[l] = at
		c.wakeBy(at)
	}
}

// checkpointLater asks for a checkpoint, which first fetches the progress of l, unless that is nil.
func (c *chores) checkpointLater(l *Log) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if l != nil {
		c.changed = append(c.changed, l)
	}
	if c.checkpointAt.IsZero() {
		c.checkpointAt = time.Now().Add(c.interval)
		c.wakeBy(c.checkpointAt)
	}
}

func (c *chores) wakeBy(at time.Time) {
	if c.next.IsZero() || at.Before(c.next) {
		c.next = at
		select {
		case c.wake <- struct{}{}:
		default:
		}
	}
}

// takeSyncs removes and returns the logs that are due.
func (c *chores) takeSyncs(now time.Time) (due []*Log) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for l, at := range c.syncs {
		if !at.After(now) {
			due = append(due, l)
			delete(c.syncs, l)
		}
	}
	slices.SortFunc(due, func(a, b *Log) int { return a.id.compare(b.id) })
	return due
}

// takeChanged removes and returns the changed logs, if a checkpoint is due.
func (c *chores) takeChanged(now time.Time) (changed []*Log, due bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.checkpointAt.IsZero() || c.checkpointAt.After(now) {
		return nil, false
	}
	changed, c.changed, c.checkpointAt = c.changed, nil, time.Time{}
	return changed, true
}

// plan returns when the next chore is due, or the zero time.
func (c *chores) plan() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.next = c.checkpointAt
	for _, at := range c.syncs {
		if c.next.IsZero() || at.Before(c.next) {
			c.next = at
		}
	}
	return c.next
}

func (s *Store) run() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		timer.Stop()
		if next := s.chores.plan(); !next.IsZero() {
			timer.Reset(time.Until(next))
		}
		select {
		case <-s.stop:
			return
		case <-s.chores.wake:
		case <-timer.C:
		}
		s.doChores(time.Now())
	}
}

func (s *Store) doChores(now time.Time) {
	for _, l := range s.chores.takeSyncs(now) {
		l.mu.Lock()
		overBudget := l.overBudget
		l.mu.Unlock()
		if err := l.maintain(); err != nil && s.failed != nil {
			s.failed(l.id, err)
		} else if err == nil && overBudget {
			// Recovery believes a sync, and the summary that follows it, only once the checkpoint has it.
			l.mu.Lock()
			l.publish()
			l.mu.Unlock()
			s.saveOrRetry()
		}
	}
	if changed, due := s.chores.takeChanged(now); due {
		for _, l := range changed {
			l.prepareCheckpoint()
		}
		s.retryLater(s.saveCheckpoint())
	}
}

// saveCheckpoint also sweeps, and first, since that may free the space for it.
func (s *Store) saveCheckpoint() error {
	if err := s.sweepAll(); err != nil {
		s.retryLater(fmt.Errorf("removing a deleted log: %w", err))
	}
	if err := s.checkpoint.save(); err != nil {
		return fmt.Errorf("saving %s: %w", s.checkpoint.path, err)
	}
	if s.checkpoint.restoreReserve() != nil {
		s.chores.checkpointLater(nil)
	}
	return nil
}

// saveOrRetry saves the checkpoint now if the disk allows, and otherwise in the background.
func (s *Store) saveOrRetry() { s.retryLater(s.checkpoint.save()) }

func (s *Store) retryLater(err error) {
	if err != nil {
		s.logger.Warn("the checkpoint is incomplete and will be tried again", "error", err)
		s.chores.checkpointLater(nil)
	}
}
