package protocol

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	defaultMaxFrameBytes = 100 << 20 // Kafka's socket.request.max.bytes
	defaultBudgetBytes   = 32 << 20  // a larger frame overdraws it
	// unauthenticatedBudgetBytes is for clients that have yet to log in, so that they cannot starve the others.
	unauthenticatedBudgetBytes = 16 << 20
	// nonParkingBudgetBytes is for the requests that never park, so that no produce or fetch waits for them.
	nonParkingBudgetBytes = 8 << 20
	// listingsBudgetBytes is for the large answers to small requests, from before they are built until they are sent.
	listingsBudgetBytes = 32 << 20
	// unsentBytes is for all other answers that clients have yet to read. Followers have as much again.
	unsentBytes = 32 << 20
	// parkedBytes is for the lists of the fetches that wait for records.
	parkedBytes = 96 << 20

	// A failing Accept, as when file descriptors run out, is retried after a pause that doubles.
	minAcceptPause = 5 * time.Millisecond
	maxAcceptPause = time.Second
)

// ServerOptions configures a Server. Only Mux is required.
type ServerOptions struct {
	Mux *Mux
	// MaxFrameBytes limits every request; most APIs have a lower limit too. Zero means 100 MiB.
	MaxFrameBytes int
	// BudgetBytes limits the memory of all large requests that are being read or handled, give or
	// take one request. Followers' fetches have as much again. Zero means 32 MiB.
	BudgetBytes int64
	// MemoryBytes, unless it is zero, is all that the broker may use. The other limits are lowered to parts of it.
	MemoryBytes int64
	Connections ConnectionLimits
	// IdleTimeout closes a client's connection that neither sends nor awaits anything. Zero means never.
	IdleTimeout time.Duration
	// Arrived, if set, is told of a connection's first request whose API is not marked Bootstraps. Such a request shows
	// that the client has reached this broker at its advertised address.
	Arrived func(*Call)
	// AdmitPeer, if set, is asked before each request that has a broker's client id. If it refuses, the connection is closed.
	AdmitPeer func(context.Context, *Call, *Peer) bool
	// Observe, if set, gives each new connection its observer. The Call lasts as long as the connection.
	Observe func(*Call) Observer
	Logger  *slog.Logger
}

// Server answers Kafka requests on any number of listeners.
type Server struct {
	mux                                         *Mux
	maxFrame                                    int
	limits                                      limits
	connections                                 connectionCounter
	idleTimeout                                 time.Duration
	arrived                                     func(*Call)
	admitPeer                                   func(context.Context, *Call, *Peer) bool
	observe                                     func(*Call) Observer
	warnings                                    Warnings
	clients, peers, unauthenticated, nonParking budget
	listings                                    budget
	toClients, toPeers                          unsentMemory
	parked                                      atomic.Int64 // bytes
	buffers                                     bufferPool

	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	running sync.WaitGroup // one for each member of open

	mu     sync.Mutex
	open   map[int]io.Closer // listeners and connections; nil once closed
	lastID int
}

// NewServer returns a Server that has no listeners yet.
func NewServer(o ServerOptions) *Server {
	s := &Server{
		mux:         o.Mux,
		admitPeer:   o.AdmitPeer,
		maxFrame:    cmp.Or(o.MaxFrameBytes, defaultMaxFrameBytes),
		idleTimeout: o.IdleTimeout,
		arrived:     o.Arrived,
		observe:     o.Observe,
		warnings:    Warnings{Logger: cmp.Or(o.Logger, slog.New(slog.DiscardHandler))},
		open:        map[int]io.Closer{},
	}
	s.limits, s.connections.ConnectionLimits = limitsFor(o), o.Connections
	s.clients.limit, s.peers.limit, s.unauthenticated.limit = s.limits.frames, s.limits.frames, s.limits.unauthenticated
	reclaim := func() { s.evictStalled(ofBudget) }
	s.peers.reclaim = reclaim
	s.nonParking = budget{limit: s.limits.nonParking, reclaim: reclaim}
	s.listings = budget{limit: s.limits.listings, reclaim: reclaim, newestFirst: true}
	s.toClients = unsentMemory{limit: s.limits.unsent, senders: map[*sender]heldResources{}}
	s.toPeers = unsentMemory{limit: s.limits.unsent, senders: map[*sender]heldResources{}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// evictStalled closes the connections of the stalled clients and brokers that add to a shortage.
func (s *Server) evictStalled(why shortage) {
	s.toClients.evictStalled(why)
	s.toPeers.evictStalled(why)
}

// Serve starts to accept connections from l and returns at once. The server closes l. With no
// Authenticator, everybody is admitted and trusted.
func (s *Server) Serve(listenerName string, l net.Listener, auth Authenticator) {
	s.serveAndClose(l, func() { s.accept(listenerName, l, auth) })
}

// Close closes the listeners and connections, ends the handlers' contexts and waits for them.
func (s *Server) Close() {
	s.mu.Lock()
	open := s.open
	s.open = nil
	s.mu.Unlock()
	// Oldest first, so that a listener goes before its connections. A client that comes straight back is
	// then refused, and turns to another broker.
	for _, id := range slices.Sorted(maps.Keys(open)) {
		abort(open[id])
	}
	s.cancel()
	s.running.Wait()
}

// acceptedConn is an accepted socket.
type acceptedConn struct {
	net.Conn
	// served is set once the client has been sent an answer to anything but ApiVersions.
	served atomic.Bool
	class  connClass // guarded by the connectionCounter's mutex
}

// abort closes c because the server is closing. A connection that has yet to be served is reset, like those
// still in the listener's backlog: to a client, an orderly close that early means that it lacks TLS or a login.
func abort(c io.Closer) {
	if v, ok := c.(*acceptedConn); ok && !v.served.Load() {
		resetOnClose(v.Conn)
	}
	c.Close()
}

// resetOnClose has Close discard what is unsent, and give the other end an error.
func resetOnClose(socket net.Conn) {
	if tcp, ok := socket.(interface{ SetLinger(seconds int) error }); ok {
		_ = tcp.SetLinger(0) // It fails only for a socket that is gone.
	}
}

// admit serves a new connection, if the limits allow it.
func (s *Server) admit(listenerName string, v *acceptedConn, auth Authenticator) {
	refused, provisional := s.connections.add(v)
	if refused != nil {
		s.reject(refused)
	}
	if refused == v {
		return
	}
	s.serveAndClose(v, func() {
		defer s.connections.remove(v)
		if provisional {
			timeout := time.AfterFunc(identifyTimeout, func() {
				if s.connections.isProvisional(v) {
					s.reject(v)
				}
			})
			defer timeout.Stop()
		}
		if s.limits.smallSockets {
			shrinkBuffers(v.Conn)
		}
		newConn(s, listenerName, v).serve(auth)
	})
}

// reject closes a connection that is beyond the limits.
func (s *Server) reject(v *acceptedConn) {
	s.warnings.Warn("connection limit", "refusing a connection", slog.String("client", v.RemoteAddr().String()),
		slog.String("cause", fmt.Sprintf("the broker has room for %d connections of clients: %s",
			s.connections.Clients, s.connections.Remedy)))
	abort(v)
}

// serveAndClose runs serve on a new goroutine, and closes c when serve returns or the server closes.
func (s *Server) serveAndClose(c io.Closer, serve func()) {
	s.mu.Lock()
	if s.open == nil {
		s.mu.Unlock()
		abort(c)
		return
	}
	s.lastID++
	id := s.lastID
	s.open[id] = c
	s.running.Go(func() {
		serve()
		c.Close()
		s.mu.Lock()
		delete(s.open, id)
		s.mu.Unlock()
	})
	s.mu.Unlock()
}

func (s *Server) accept(listenerName string, l net.Listener, auth Authenticator) {
	pause := minAcceptPause
	for {
		socket, err := l.Accept()
		if err == nil {
			pause = minAcceptPause
			s.admit(listenerName, &acceptedConn{Conn: socket}, auth)
			continue
		}
		if errors.Is(err, net.ErrClosed) || s.ctx.Err() != nil {
			return
		}
		s.warnings.Warn(listenerName, "cannot accept a connection; trying again",
			slog.String("listener", listenerName), slog.String("cause", err.Error()))
		select {
		case <-time.After(pause):
			pause = min(2*pause, maxAcceptPause)
		case <-s.ctx.Done():
			return
		}
	}
}
