package protocol

import (
	"slices"
	"sync"
	"time"
)

// trialTime is how long a connection beyond the clients' limit may take to show that it is a broker's.
const trialTime = 2 * time.Second

// Seats bounds a Server's connections. The zero value bounds none.
type Seats struct {
	// Clients is how many connections anybody may have, and Peers how many more the other brokers may.
	Clients, Peers int
	// Remedy tells the operator how to get more.
	Remedy string
}

// seat is the limit that a connection counts against.
type seat uint8

const (
	noSeat seat = iota
	trialSeat
	clientSeat
	peerSeat
	seatKinds
)

// seating enforces the limits on connections. Brokers connect to the same listeners as clients, and only a request tells
// them apart. So while the clients are at their limit, a few more connections are accepted provisionally. Once there are
// too many of those, each new one replaces the oldest.
type seating struct {
	Seats

	mu     sync.Mutex
	taken  [seatKinds]int
	trials []*visitor // oldest first
}

// enter counts a new connection. It returns the connection that must be closed as a result, which may be v itself, or nil.
func (s *seating) enter(v *visitor) (refused *visitor, provisional bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.Clients == 0 || s.taken[clientSeat] < s.Clients:
		s.move(v, clientSeat)
		return nil, false
	case s.Peers == 0:
		return v, false
	case len(s.trials) >= max(s.Peers/2, 1):
		refused = s.trials[0]
		s.move(refused, noSeat)
	}
	s.move(v, trialSeat)
	return refused, true
}

// settle counts a connection as a client's or a broker's for good, and reports whether the limits allow that.
func (s *seating) settle(v *visitor, isPeer bool) bool {
	if s.Clients == 0 {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case v.seat == noSeat:
		return false
	case isPeer && s.taken[peerSeat] < s.Peers:
		s.move(v, peerSeat)
	case v.seat == trialSeat && s.taken[clientSeat] < s.Clients:
		s.move(v, clientSeat)
	}
	return v.seat != trialSeat
}

// onTrial reports whether the connection is still accepted only provisionally.
func (s *seating) onTrial(v *visitor) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return v.seat == trialSeat
}

func (s *seating) leave(v *visitor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.move(v, noSeat)
}

// move changes what a connection counts as. The caller holds s.mu.
func (s *seating) move(v *visitor, to seat) {
	if v.seat == trialSeat {
		s.trials = slices.DeleteFunc(s.trials, func(other *visitor) bool { return other == v })
	}
	if to == trialSeat {
		s.trials = append(s.trials, v)
	}
	s.taken[v.seat]--
	s.taken[to]++
	v.seat = to
}
