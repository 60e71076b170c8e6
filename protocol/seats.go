package protocol

import (
	"slices"
	"sync"
	"time"
)

// trialTime is how long a connection for which there is no client's seat has to show that it is a broker's.
const trialTime = 2 * time.Second

// Seats bounds a Server's connections. The zero value bounds none.
type Seats struct {
	// Clients is how many connections anybody may have, and Peers how many more the other brokers may.
	Clients, Peers int
	// Remedy tells the operator how to get more.
	Remedy string
}

// seat is what a connection counts as.
type seat uint8

const (
	noSeat seat = iota
	trialSeat
	clientSeat
	peerSeat
	seatKinds
)

// seating hands out seats. Brokers arrive at the same listeners as clients, and only a request tells them apart. So while
// the clients' seats are taken, a few more connections are let in on trial, of which each new one displaces the oldest.
type seating struct {
	Seats

	mu     sync.Mutex
	taken  [seatKinds]int
	trials []*visitor // oldest first
}

// enter seats a new connection. It returns the one that must be closed for it, which may be that very one, or nil.
func (s *seating) enter(v *visitor) (refused *visitor, onTrial bool) {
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

// settle gives a connection its lasting seat, and reports whether there is one.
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

// onTrial reports whether the connection has yet to get a lasting seat.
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

// move changes a connection's seat. The caller holds s.mu.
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
