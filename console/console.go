// Package console is a process's HTTP face. It answers /healthz while the process lives, and
// /readyz while it can serve clients.
//
// The routes are offered to users. The Go API is part of the broker's insides and may change in any
// release.
package console

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	// requestTimeout bounds reading a request and writing its answer, so that a stalled client
	// cannot keep a connection for ever.
	requestTimeout = 10 * time.Second
	// idleTimeout outlasts the usual interval of a probe that keeps its connection.
	idleTimeout = 2 * time.Minute
	// maxHeaderBytes leaves room for the cookies that other servers on the same host have set.
	maxHeaderBytes = 64 << 10
)

// Process is what the console reports on.
type Process interface {
	// Ready returns why clients cannot be served right now, or nil. It must not block.
	Ready() error
}

// Server is a running console.
type Server struct {
	http    *http.Server
	running sync.WaitGroup // the accept loop and each connection
}

// Serve answers on l, which it owns from here on, until [Server.Close].
func Serve(l net.Listener, p Process, logger *slog.Logger) *Server {
	s := new(Server)
	s.http = &http.Server{
		Handler:        routes(p),
		ReadTimeout:    requestTimeout,
		WriteTimeout:   requestTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
		ConnState:      s.track,
	}
	s.running.Go(func() {
		if err := s.http.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			logger.Error("the console has stopped answering", "addr", l.Addr().String(), "error", err)
		}
	})
	return s
}

// track counts connections, as net/http does not wait for them when it closes.
func (s *Server) track(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.running.Add(1)
	case http.StateClosed, http.StateHijacked:
		s.running.Done()
	}
}

// Close closes the listener and all connections, and waits for their goroutines.
func (s *Server) Close() {
	_ = s.http.Close() // a listener that fails to close has nothing to lose
	s.running.Wait()
}

func routes(p Process) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, http.StatusOK, "ok")
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := p.Ready(); err != nil {
			answer(w, http.StatusServiceUnavailable, "not ready: "+err.Error())
			return
		}
		answer(w, http.StatusOK, "ready")
	})
	return mux
}

func answer(w http.ResponseWriter, status int, line string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	fmt.Fprintln(w, line)
}
