package protocol

import "github.com/twmb/franz-go/pkg/kmsg"

// listingBytes is set aside for an answer whose size cannot be estimated from the request.
const listingBytes = 1 << 20

// ReserveResponse reserves the memory to build an answer of that many bytes, waiting for it if it must. It reports false if the server
// closes first. A handler calls it at most once.
func (c *Call) ReserveResponse(bytes int) bool {
	if c.conn == nil || int64(bytes) <= c.conn.server.limits.free {
		return true
	}
	s := c.conn.server
	c.conn.listingMemory.from = &s.listings
	var err error
	c.Idle(func() { err = c.conn.listingMemory.grow(s.ctx, int64(bytes), int64(bytes)) })
	return err == nil
}

// Park is [Call.Release] for a handler that keeps the request's lists while it waits. If the requests that are parked
// already use up the memory for that, it releases nothing and reports false. The handler must then answer at once.
func (c *Call) Park() bool {
	conn := c.conn
	if conn == nil {
		return true
	}
	s := conn.server
	if conn.parked == 0 && conn.cost > s.limits.free && !c.FromPeer(kmsg.Fetch) {
		total := s.parked.Add(conn.cost)
		if total > s.limits.parked && total > conn.cost {
			s.parked.Add(-conn.cost)
			return false
		}
		conn.parked = conn.cost
	}
	conn.park()
	return true
}

// unpark gives back the memory that Park has counted.
func (c *conn) unpark() {
	if c.parked > 0 {
		c.server.parked.Add(-c.parked)
		c.parked = 0
	}
}

// Crowded reports whether unsent answers hold so much memory that this one should be kept small.
func (c *Call) Crowded() bool { return c.conn != nil && c.conn.out.unsent.crowded() }

// FreeFiles closes the connections of the stalled clients whose answers keep files open.
func (c *Call) FreeFiles() {
	if c.conn != nil {
		c.conn.server.evictStalled(ofFiles)
	}
}

// FreeCache closes the connections of the stalled clients whose answers keep records in a cache.
func (c *Call) FreeCache() {
	if c.conn != nil {
		c.conn.server.evictStalled(ofCache)
	}
}
