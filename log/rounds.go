package log

import (
	"errors"
	"sync"
	"time"

	"github.com/kserve-broker/kserve/config"
)

// minCleanerBackoff keeps log.cleaner.backoff.ms=0 from spinning.
const minCleanerBackoff = 10 * time.Millisecond

// The kinds of round. Each has its own goroutine, so that a long compaction does not hold up the
// retention that would make room for it.
const (
	retentionRound = iota
	compactionRound
	expiryRound
	roundKinds
)

// round is a check that visits logs at an interval. Only logs that it may concern are enlisted, so
// empty ones cost nothing, and while there are none it has no timer.
type round struct {
	name     string
	runs     bool
	concerns func(*Log) bool // needs Log.mu, and is asked after appends
	visit    func(l *Log, now int64) error
	wake     chan struct{}

	mu       sync.Mutex
	interval time.Duration
	opened   []*Log // to visit at once, as they may have waited long before the store opened
	waiting  []*Log
	due      time.Time // for those waiting
}

func newRounds(c config.Cleanup) [roundKinds]*round {
	hasProducers := func(l *Log) bool { return len(l.producers.byID) > 0 }
	rounds := [roundKinds]*round{
		retentionRound:  {name: "retention", interval: c.RetentionCheckInterval, concerns: (*Log).needsRetention, visit: (*Log).retain},
		compactionRound: {name: "compaction", interval: compactionInterval(c), concerns: (*Log).needsCompaction, visit: (*Log).compact},
		expiryRound:     {name: "producer expiry", interval: c.ProducerCheckInterval, concerns: hasProducers, visit: (*Log).expireProducers},
	}
	for _, r := range rounds {
		r.runs, r.wake = r.interval > 0, make(chan struct{}, 1)
	}
	return rounds
}

func compactionInterval(c config.Cleanup) time.Duration {
	if !c.CleanerEnabled {
		return 0
	}
	return max(c.CleanerBackoff, minCleanerBackoff)
}

// SetCleanup changes the cleaner's pause, at once, and its memory and the producers' expiration, from
// their next use. The other settings stay as the store was opened with.
func (s *Store) SetCleanup(c config.Cleanup) {
	s.cleanup.Store(&c)
	s.rounds[compactionRound].setInterval(max(c.CleanerBackoff, minCleanerBackoff))
}

// setInterval also holds for the logs that are already waiting.
func (r *round) setInterval(interval time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.waiting) > 0 {
		r.due = r.due.Add(interval - r.interval)
		r.alert()
	}
	r.interval = interval
}

// enlist puts the log on the rounds that concern it and do not have it. The caller holds mu.
func (l *Log) enlist(atOnce bool) {
	if l.err != nil || len(l.segments) == 0 {
		return
	}
	for kind, r := range l.store.rounds {
		if !l.enlisted[kind] && r.runs && r.concerns(l) {
			l.enlisted[kind] = true
			r.add(l, atOnce)
		}
	}
}

func (r *round) add(l *Log, atOnce bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if atOnce {
		r.opened = append(r.opened, l)
	} else if r.waiting = append(r.waiting, l); len(r.waiting) == 1 {
		r.due = time.Now().Add(r.interval)
	} else {
		return
	}
	r.alert()
}

func (r *round) alert() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// take removes and returns the logs that are due, and says when the others are, if there are any.
func (r *round) take(now time.Time) (logs []*Log, next time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	logs, r.opened = r.opened, nil
	if !r.due.After(now) {
		logs, r.waiting, r.due = append(logs, r.waiting...), nil, time.Time{}
	}
	return logs, r.due
}

func (s *Store) runRound(kind int) {
	r := s.rounds[kind]
	for {
		logs, next := r.take(time.Now())
		for _, l := range logs {
			if s.stopping() {
				return
			}
			l.visit(kind)
		}
		var due <-chan time.Time
		if !next.IsZero() {
			due = time.After(time.Until(next))
		}
		select {
		case <-s.stop:
			return
		case <-r.wake:
		case <-due:
		}
	}
}

func (l *Log) visit(kind int) {
	r := l.store.rounds[kind]
	switch err := r.visit(l, time.Now().UnixMilli()); {
	case err == nil, errors.Is(err, errInterrupted), errors.Is(err, ErrClosed):
	case errors.Is(err, ErrOffline):
		l.store.chores.syncAfter(l, 0) // which tells the log's owner
	default:
		l.store.logger.Warn(r.name+" failed and will be tried again", "partition", l.id, "error", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.enlisted[kind] = false
	l.enlist(false)
}

func (s *Store) stopping() bool {
	select {
	case <-s.stop:
		return true
	default:
		return false
	}
}
