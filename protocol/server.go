package protocol

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"time"
)

// PeerClientPrefix starts the client id of a follower. Its fetches draw on a budget of their own,
// so that clients cannot starve the replication that their produces wait for.
const PeerClientPrefix = "kserve-peer-"

const (
	defaultMaxFrameBytes = 100 << 20 // Kafka's socket.request.max.bytes
	defaultBudgetBytes   = 128 << 20 // one frame of that size, and some room beside it

	// A failing Accept, as when file descriptors run out, is retried after a pause that doubles.
	minAcceptPause = 5 * time.Millisecond
	maxAcceptPause = time.Second

	// warningInterval keeps a client that reconnects in a loop from flooding the log.
	warningInterval = time.Second
)

// ServerOptions configures a Server. Only Mux is required.
type ServerOptions struct {
	Mux *Mux
	// MaxFrameBytes limits every request; most APIs have a lower limit too. Zero means 100 MiB.
	MaxFrameBytes int
	// BudgetBytes limits the memory of all large requests that are being read or handled, give or
	// take one request. Followers' fetches have as much again. Zero means 128 MiB.
	BudgetBytes int64
	Logger      *slog.Logger
}

// Server answers Kafka requests on any number of listeners.
type Server struct {
	mux            *Mux
	maxFrame       int
	logger         *slog.Logger
	clients, peers budget
	buffers        bufferPool

	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	running sync.WaitGroup // one for each member of open

	mu          sync.Mutex
	open        map[int]io.Closer // listeners and connections; nil once closed
	lastID      int
	nextWarning time.Time
	suppressed  int // warnings dropped since the last one
}

// NewServer returns a Server that has no listeners yet.
func NewServer(o ServerOptions) *Server {
	s := &Server{
		mux:      o.Mux,
		maxFrame: cmp.Or(o.MaxFrameBytes, defaultMaxFrameBytes),
		logger:   cmp.Or(o.Logger, slog.New(slog.DiscardHandler)),
		open:     map[int]io.Closer{},
	}
	s.clients.limit = cmp.Or(o.BudgetBytes, defaultBudgetBytes)
	s.peers.limit = s.clients.limit
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// Serve starts to accept connections from l and returns at once. The server closes l.
func (s *Server) Serve(listenerName string, l net.Listener) {
	s.own(l, func() { s.accept(listenerName, l) })
}

// Close closes the listeners and connections, ends the handlers' contexts and waits for them.
func (s *Server) Close() {
	s.mu.Lock()
	open := slices.Collect(maps.Values(s.open))
	s.open = nil
	s.mu.Unlock()
	for _, c := range open {
		c.Close()
	}
	s.cancel()
	s.running.Wait()
}

// own runs serve on a new goroutine, and closes c when serve returns or the server closes.
func (s *Server) own(c io.Closer, serve func()) {
	s.mu.Lock()
	if s.open == nil {
		s.mu.Unlock()
		c.Close()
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

func (s *Server) accept(listenerName string, l net.Listener) {
	pause := minAcceptPause
	for {
		socket, err := l.Accept()
		if err == nil {
			pause = minAcceptPause
			s.own(socket, func() { newConn(s, listenerName, socket).serve() })
			continue
		}
		if errors.Is(err, net.ErrClosed) || s.ctx.Err() != nil {
			return
		}
		s.warn("cannot accept a connection; trying again",
			slog.String("listener", listenerName), slog.String("cause", err.Error()))
		select {
		case <-time.After(pause):
			pause = min(2*pause, maxAcceptPause)
		case <-s.ctx.Done():
			return
		}
	}
}

// warn logs at most one line in each warningInterval, and counts the others.
func (s *Server) warn(message string, attrs ...slog.Attr) {
	now := time.Now()
	s.mu.Lock()
	if now.Before(s.nextWarning) {
		s.suppressed++
		s.mu.Unlock()
		return
	}
	if s.suppressed > 0 {
		attrs = append(attrs, slog.Int("suppressed", s.suppressed))
	}
	s.nextWarning, s.suppressed = now.Add(warningInterval), 0
	s.mu.Unlock()
	s.logger.LogAttrs(s.ctx, slog.LevelWarn, message, attrs...)
}
