package protocol

import "time"

const (
	// longSilence is less than the time after which clients give a request up, and more than their pauses between retries.
	longSilence = 5 * time.Second
	// backlogTime is how long after a silence a request may still be one that was held up in it.
	backlogTime = 200 * time.Millisecond
)

// Silence is a period in which a connection brought no request. Its client was idle, or its requests were held up.
// The zero value is no silence.
type Silence struct {
	// From is when the last request before it arrived. Until is when the next did, or zero if that is the current one.
	From, Until time.Time
}

// CouldTimeOut reports whether a moment lies late enough in the silence for the client to have given a request up by then.
func (s Silence) CouldTimeOut(at time.Time) bool {
	return !s.From.IsZero() && at.Sub(s.From) >= longSilence && (s.Until.IsZero() || at.Before(s.Until))
}

// arrivals records when a connection's requests arrive.
type arrivals struct {
	previous, latest time.Time
	ended            Silence // the last long one
}

func (a *arrivals) note(now time.Time) {
	a.previous = a.latest
	a.latest = now
	if now.Sub(a.previous) >= longSilence {
		a.ended = Silence{From: a.previous, Until: now}
	}
}

// Silence returns the long silence in which the request may have been held up, if there is one.
func (c *Call) Silence() Silence {
	if c.conn == nil {
		return Silence{}
	}
	a := &c.conn.arrivals
	switch {
	case time.Since(a.previous) >= longSilence:
		return Silence{From: a.previous}
	case time.Since(a.ended.Until) < backlogTime:
		return a.ended
	}
	return Silence{}
}
