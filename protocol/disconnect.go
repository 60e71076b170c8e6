package protocol

import (
	"maps"
	"slices"
)

// Disconnect closes the connections that are open, and goes on listening. It does not wait for their handlers, so
// it frees the clients of those that are stuck.
func (s *Server) Disconnect() {
	s.mu.Lock()
	open := slices.Collect(maps.Values(s.open))
	s.mu.Unlock()
	for _, c := range open {
		if _, accepted := c.(*visitor); accepted {
			cutOff(c)
		}
	}
}
