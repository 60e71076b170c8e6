package protocol

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Disconnect closes the connections that are open, and goes on listening. It does not wait for their handlers, so
// it also frees the clients whose handlers are stuck.
func (s *Server) Disconnect() {
	s.mu.Lock()
	open := slices.Collect(maps.Values(s.open))
	s.mu.Unlock()
	for _, c := range open {
		if _, accepted := c.(*acceptedConn); accepted {
			abort(c)
		}
	}
}

// CloseAfter has a Server close a connection once it has answered a request for which last returns true. The server
// calls last before the interceptors that have been set so far.
func (m *Mux) CloseAfter(last func(kmsg.Request) bool) {
	next := m.Handler()
	m.interceptor = func(ctx context.Context, c *Call, req kmsg.Request) Reply {
		closing := last(req)
		reply := next(ctx, c, req)
		reply.Close = reply.Close || closing
		return reply
	}
}
