package log

import (
	"errors"
	"sync"
	"time"

	"github.com/kserve-broker/kserve/config"
)

// minCleanerBackoff keeps log.cleaner.backoff.ms=0 from spinning.
const minCleanerBackoff = 10 * time.Millisecond

// These are the kinds of periodic task. Each has its own goroutine, so that a long compaction does not delay the
// retention that would free disk space for it.
const (
	retentionTask = iota
	compactionTask
	expiryTask
	taskKinds
)

// periodicTask runs a function on logs at an interval. Only the logs that the task applies to are scheduled, so empty
// logs cost nothing, and the task has no timer while no log is scheduled.
type periodicTask struct {
	name      string
	enabled   bool
	appliesTo func(*Log) bool // called with Log.mu held, after every append
	run       func(l *Log, now int64) error
	wake      chan struct{}

	mu        sync.Mutex
	interval  time.Duration
	immediate []*Log // logs to run on at once, because their work may have been due before they were opened
	waiting   []*Log
	due       time.Time // when the task runs on the waiting logs
}

func newPeriodicTasks(c config.Cleanup) [taskKinds]*periodicTask {
	hasProducers := func(l *Log) bool { return len(l.producers.byID) > 0 }
	tasks := [taskKinds]*periodicTask{
		retentionTask: {
			name: "retention", interval: c.RetentionCheckInterval, appliesTo: (*Log).needsRetention, run: (*Log).deleteOldSegments,
		},
		compactionTask: {
			name: "compaction", interval: compactionInterval(c), appliesTo: (*Log).needsCompaction, run: (*Log).compact,
		},
		expiryTask: {
			name: "producer expiry", interval: c.ProducerCheckInterval, appliesTo: hasProducers, run: (*Log).expireProducers,
		},
	}
	for _, t := range tasks {
		t.enabled, t.wake = t.interval > 0, make(chan struct{}, 1)
	}
	return tasks
}

func compactionInterval(c config.Cleanup) time.Duration {
	if !c.CleanerEnabled {
		return 0
	}
	return max(c.CleanerBackoff, minCleanerBackoff)
}

// SetCleanup changes the cleaner's backoff at once. The cleaner's memory and the producer expiration change from their
// next use. The other settings keep the values that the manager was opened with.
func (m *Manager) SetCleanup(c config.Cleanup) {
	m.cleanup.Store(&c)
	m.tasks[compactionTask].setInterval(max(c.CleanerBackoff, minCleanerBackoff))
}

// setInterval changes the interval, also for the logs that are already waiting.
func (t *periodicTask) setInterval(interval time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.waiting) > 0 {
		t.due = t.due.Add(interval - t.interval)
		t.wakeUp()
	}
	t.interval = interval
}

// scheduleTasks adds the log to each periodic task that applies to it and does not have it yet. The caller holds mu.
func (l *Log) scheduleTasks(atOnce bool) {
	if l.err != nil || len(l.segments) == 0 {
		return
	}
	for kind, t := range l.manager.tasks {
		if !l.scheduled[kind] && t.enabled && t.appliesTo(l) {
			l.scheduled[kind] = true
			t.add(l, atOnce)
		}
	}
}

func (t *periodicTask) add(l *Log, atOnce bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if atOnce {
		t.immediate = append(t.immediate, l)
		t.wakeUp()
		return
	}
	t.waiting = append(t.waiting, l)
	if len(t.waiting) == 1 {
		t.due = time.Now().Add(t.interval)
		t.wakeUp()
	}
}

func (t *periodicTask) wakeUp() {
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

// take removes and returns the logs that are due. It also returns when the remaining logs are due, or the zero time.
func (t *periodicTask) take(now time.Time) (logs []*Log, next time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	logs, t.immediate = t.immediate, nil
	if !t.due.After(now) {
		logs, t.waiting, t.due = append(logs, t.waiting...), nil, time.Time{}
	}
	return logs, t.due
}

func (m *Manager) runPeriodically(kind int) {
	t := m.tasks[kind]
	for {
		logs, next := t.take(time.Now())
		for _, l := range logs {
			if m.stopping() {
				return
			}
			l.runTask(kind)
		}
		var due <-chan time.Time
		if !next.IsZero() {
			due = time.After(time.Until(next))
		}
		select {
		case <-m.stop:
			return
		case <-t.wake:
		case <-due:
		}
	}
}

func (l *Log) runTask(kind int) {
	t := l.manager.tasks[kind]
	switch err := t.run(l, time.Now().UnixMilli()); {
	case err == nil, errors.Is(err, errCleaningAborted), errors.Is(err, ErrClosed):
	case errors.Is(err, ErrOffline):
		l.manager.scheduler.syncAfter(l, 0) // the scheduler reports the failure to the log's owner
	default:
		l.manager.logger.Warn(t.name+" failed and will be tried again", "partition", l.id, "error", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.scheduled[kind] = false
	l.scheduleTasks(false)
}

func (m *Manager) stopping() bool {
	select {
	case <-m.stop:
		return true
	default:
		return false
	}
}
