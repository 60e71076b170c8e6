package protocol

import (
	"sync/atomic"
	"time"
)

// silence is when a connection was accepted, and when it last had nothing left to answer.
type silence struct {
	accepted time.Time
	began    atomic.Int64 // in nanoseconds after accepted; the reader and the drainer both set it
}

func (s *silence) begin() { s.began.Store(int64(time.Since(s.accepted))) }

// Silence returns when the connection was accepted, and since when it had been silent as this request
// came. Requests that arrive together share that time. Both are zero in a Call that no Server made.
func (c *Call) Silence() (accepted, since time.Time) {
	if c.conn == nil {
		return accepted, since
	}
	s := &c.conn.silence
	return s.accepted, s.accepted.Add(time.Duration(s.began.Load()))
}

// noteSilence is for the reader, once it has an answer. A busy connection costs no look at the clock.
func (c *conn) noteSilence() {
	if len(c.in.buffered()) == 0 {
		c.silence.begin()
	}
}
