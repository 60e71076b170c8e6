package log

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

// scheduler queues the syncs and checkpoints that the manager's goroutine is to run. A log adds itself when it has
// work, so the cost depends only on the active logs, and an idle manager has no timer.
type scheduler struct {
	interval time.Duration
	wake     chan struct{}

	mu           sync.Mutex
	syncs        map[*Log]time.Time
	changed      []*Log
	checkpointAt time.Time // zero if no checkpoint is needed
	next         time.Time // the earliest of all these times
}

func newScheduler(checkpointInterval time.Duration) *scheduler {
	return &scheduler{interval: checkpointInterval, wake: make(chan struct{}, 1), syncs: map[*Log]time.Time{}}
}

// syncAfter schedules a sync of the log and the writing of its summaries, within d at the latest.
func (c *scheduler) syncAfter(l *Log, d time.Duration) {
	at := time.Now().Add(d)
	c.mu.Lock()
	defer c.mu.Unlock()
	if due, queued := c.syncs[l]; !queued || at.Before(due) {
		c.syncs[l] = at
		c.wakeBy(at)
	}
}

// checkpointLater schedules a checkpoint. Unless l is nil, its entry is brought up to date before that checkpoint is
// saved.
func (c *scheduler) checkpointLater(l *Log) {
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

func (c *scheduler) wakeBy(at time.Time) {
	if c.next.IsZero() || at.Before(c.next) {
		c.next = at
		select {
		case c.wake <- struct{}{}:
		default:
		}
	}
}

// takeSyncs removes and returns the logs that are due.
func (c *scheduler) takeSyncs(now time.Time) (due []*Log) {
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
func (c *scheduler) takeChanged(now time.Time) (changed []*Log, due bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.checkpointAt.IsZero() || c.checkpointAt.After(now) {
		return nil, false
	}
	changed, c.changed, c.checkpointAt = c.changed, nil, time.Time{}
	return changed, true
}

// nextDue returns when the next sync or checkpoint is due, or the zero time if none is scheduled.
func (c *scheduler) nextDue() time.Time {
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

func (m *Manager) runScheduler() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		timer.Stop()
		if next := m.scheduler.nextDue(); !next.IsZero() {
			timer.Reset(time.Until(next))
		}
		select {
		case <-m.stop:
			return
		case <-m.scheduler.wake:
		case <-timer.C:
		}
		m.runDueWork(time.Now())
	}
}

func (m *Manager) runDueWork(now time.Time) {
	for _, l := range m.scheduler.takeSyncs(now) {
		l.mu.Lock()
		overBudget := l.overBudget
		l.mu.Unlock()
		if err := l.maintain(); err != nil && m.failed != nil {
			m.failed(l.id, err)
		} else if err == nil && overBudget {
			// Recovery trusts a sync, and the summary written after it, only once the checkpoint records the new
			// recovery point.
			l.mu.Lock()
			l.updateCheckpoint()
			l.mu.Unlock()
			m.saveOrRetry()
		}
	}
	if changed, due := m.scheduler.takeChanged(now); due {
		for _, l := range changed {
			l.prepareCheckpoint()
		}
		m.retryLater(m.saveCheckpoint())
	}
}

// saveCheckpoint saves the checkpoint. It first removes what is left of deleted logs, because that may free the space
// which the checkpoint needs.
func (m *Manager) saveCheckpoint() error {
	if err := m.removeAllLeftovers(); err != nil {
		m.retryLater(fmt.Errorf("removing a deleted log: %w", err))
	}
	if err := m.checkpoint.save(); err != nil {
		return fmt.Errorf("saving %s: %w", m.checkpoint.path, err)
	}
	if m.checkpoint.restoreReserve() != nil {
		m.scheduler.checkpointLater(nil)
	}
	return nil
}

// saveOrRetry saves the checkpoint now if the disk allows, and otherwise in the background.
func (m *Manager) saveOrRetry() { m.retryLater(m.checkpoint.save()) }

func (m *Manager) retryLater(err error) {
	if err != nil {
		m.logger.Warn("the checkpoint is incomplete and will be tried again", "error", err)
		m.scheduler.checkpointLater(nil)
	}
}
