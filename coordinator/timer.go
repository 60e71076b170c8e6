package coordinator

import "time"

// Timer runs an event later. It belongs to its shard and ends with it. Only an event may stop it, directly or through the
// replay of a record that the event appends. A nil Timer can be stopped.
type Timer struct {
	shard *shard
	timer *time.Timer
}

// After runs an event once d has passed, unless the timer is stopped first.
func (e *Event) After(d time.Duration, event func(*Event)) *Timer {
	s := e.shard
	t := &Timer{shard: s}
	s.timers[t] = struct{}{}
	s.goroutines.Add(1)
	t.timer = time.AfterFunc(d, func() {
		defer s.goroutines.Done()
		s.mu.Lock()
		defer s.mu.Unlock()
		if _, live := s.timers[t]; live { // The timer may have been stopped while this function waited for the lock.
			delete(s.timers, t)
			s.runLocked(event)
		}
	})
	return t
}

// Stop makes sure that the timer's event does not run, if it has not yet.
func (t *Timer) Stop() {
	if t == nil {
		return
	}
	delete(t.shard.timers, t)
	if t.timer.Stop() {
		t.shard.goroutines.Done()
	}
}
