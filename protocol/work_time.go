package protocol

import "time"

// stopwatch measures how long a handler works on a request. The zero value stands still, and reads no clock.
type stopwatch struct {
	since   time.Time // zero unless it runs
	elapsed time.Duration
}

// stop reports whether the stopwatch was running.
func (s *stopwatch) stop() bool {
	if s.since.IsZero() {
		return false
	}
	s.since, s.elapsed = time.Time{}, s.elapsed+time.Since(s.since)
	return true
}

// Measure calls a handler, and returns for how long it worked: until it returned or parked, and without what it spent in
// [Call.Idle]. This corresponds to the time for which a request holds one of Kafka's request threads.
func (c *Call) Measure(handle func()) time.Duration {
	c.work = stopwatch{since: time.Now()}
	handle()
	c.work.stop()
	return c.work.elapsed
}

// Idle calls wait, whose time does not count as work. It is for a handler that must wait without releasing the call.
func (c *Call) Idle(wait func()) {
	running := c.work.stop()
	wait()
	if running {
		c.work.since = time.Now()
	}
}

// AwaitsLogin reports whether the client has yet to log in, so that its principal is not known.
func (c *Call) AwaitsLogin() bool { return c.conn != nil && c.conn.login.required }
