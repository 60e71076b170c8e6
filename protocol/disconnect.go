package protocol

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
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

// CloseAfter has a Server close a connection once it has answered a request that last picks. Last is asked before any
// interceptor that has been set.
func (m *Mux) CloseAfter(last func(kmsg.Request) bool) {
	next := m.Handler()
	m.interceptor = func(ctx context.Context, c *Call, req kmsg.Request) Reply {
		closing := last(req)
		reply := next(ctx, c, req)
		reply.Close = reply.Close || closing
		return reply
	}
}
