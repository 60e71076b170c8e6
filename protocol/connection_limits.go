package protocol

import (
	"slices"
	"sync"
	"time"
)

// identifyTimeout is how long a connection beyond the clients' limit may take to show that it is a broker's.
const identifyTimeout = 2 * time.Second

// ConnectionLimits bounds a Server's connections. The zero value bounds none.
type ConnectionLimits struct {
	// Clients is how many connections anybody may have, and Peers how many more the other brokers may.
	Clients, Peers int
	// Remedy tells the operator how to get more.
	Remedy string
}

// connClass is the limit that a connection counts against.
type connClass uint8

const (
	uncountedConn connClass = iota
	provisionalConn
	clientConn
	peerConn
	connClasses
)

// connectionCounter enforces the limits on connections. Brokers connect to the same listeners as clients, and only a request tells
// them apart. So while the clients are at their limit, a few more connections are accepted provisionally. Once there are
// too many of those, each new one replaces the oldest.
type connectionCounter struct {
	ConnectionLimits

	mu          sync.Mutex
	counts      [connClasses]int
	provisional []*acceptedConn // oldest first
}

// add counts a new connection. It returns the connection that must be closed as a result, which may be v itself, or nil.
func (s *connectionCounter) add(v *acceptedConn) (refused *acceptedConn, provisional bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.Clients == 0 || s.counts[clientConn] < s.Clients:
		s.setClass(v, clientConn)
		return nil, false
	case s.Peers == 0:
		return v, false
	case len(s.provisional) >= max(s.Peers/2, 1):
		refused = s.provisional[0]
		s.setClass(refused, uncountedConn)
	}
	s.setClass(v, provisionalConn)
	return refused, true
}

// classify counts a connection as a client's or a broker's for good, and reports whether the limits allow that.
func (s *connectionCounter) classify(v *acceptedConn, isPeer bool) bool {
	if s.Clients == 0 {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case v.class == uncountedConn:
		return false
	case isPeer && s.counts[peerConn] < s.Peers:
		s.setClass(v, peerConn)
	case v.class == provisionalConn && s.counts[clientConn] < s.Clients:
		s.setClass(v, clientConn)
	}
	return v.class != provisionalConn
}

// isProvisional reports whether the connection is still accepted only provisionally.
func (s *connectionCounter) isProvisional(v *acceptedConn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return v.class == provisionalConn
}

func (s *connectionCounter) remove(v *acceptedConn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.setClass(v, uncountedConn)
}

// setClass changes what a connection counts as. The caller holds s.mu.
func (s *connectionCounter) setClass(v *acceptedConn, to connClass) {
	if v.class == provisionalConn {
		s.provisional = slices.DeleteFunc(s.provisional, func(other *acceptedConn) bool { return other == v })
	}
	if to == provisionalConn {
		s.provisional = append(s.provisional, v)
	}
	s.counts[v.class]--
	s.counts[to]++
	v.class = to
}
