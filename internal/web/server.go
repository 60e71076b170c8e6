// Package web is an HTTP server for a kserve process, and the [Guard] that decides who may call it. It knows no route and
// no format for error bodies: its users, such as packages api and console, bring their own.
package web

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	// RequestTimeout bounds reading a request and writing its answer, so that a stalled client
	// cannot keep a connection for ever.
	RequestTimeout = 10 * time.Second
	// idleTimeout outlasts the usual interval of a probe that keeps its connection.
	idleTimeout = 2 * time.Minute
	// maxHeaderBytes leaves room for the cookies that other servers on the same host have set.
	maxHeaderBytes = 64 << 10
)

// Server serves HTTP on one listener.
type Server struct {
	listener   net.Listener
	logger     *slog.Logger
	http       *http.Server
	running    sync.WaitGroup // the accept loop and each connection
	afterClose []func()

	ctx    context.Context // ends with Close
	cancel context.CancelFunc
}

// New returns a server that owns l. Callers wait in l's backlog until [Server.Serve].
func New(l net.Listener, logger *slog.Logger) *Server {
	s := &Server{listener: l, logger: logger}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.http = &http.Server{
		ReadTimeout:    RequestTimeout,
		WriteTimeout:   RequestTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
		ConnState:      s.countConnection,
	}
	return s
}

// Context returns a context that ends when the server closes. It is for work that must outlive the request that began it.
func (s *Server) Context() context.Context { return s.ctx }

// AfterClose has [Server.Close] call release once no request is under way. It must be called before [Server.Serve].
func (s *Server) AfterClose(release func()) { s.afterClose = append(s.afterClose, release) }

// Serve answers in the background until [Server.Close], with the routes that the functions add. It calls them at the
// first request, so that they cost the start of the process nothing. It may be called only once.
func (s *Server) Serve(addRoutes ...func(*http.ServeMux)) {
	routes := sync.OnceValue(func() *http.ServeMux {
		mux := http.NewServeMux()
		for _, add := range addRoutes {
			add(mux)
		}
		return mux
	})
	s.http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { routes().ServeHTTP(w, r) })
	s.running.Go(func() {
		if err := s.http.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			s.logger.Error("the console has stopped answering", "addr", s.listener.Addr().String(), "error", err)
		}
	})
}

// countConnection lets Close wait for the connections' goroutines, which net/http does not do.
func (s *Server) countConnection(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.running.Add(1)
	case http.StateClosed, http.StateHijacked:
		s.running.Done()
	}
}

// Close closes the listener and all connections, and waits for their goroutines.
func (s *Server) Close() {
	_ = s.http.Close()     // Nothing is lost if the listener fails to close.
	_ = s.listener.Close() // If Serve was never called, net/http does not know the listener.
	s.cancel()
	s.running.Wait()
	for _, release := range s.afterClose {
		release()
	}
}
