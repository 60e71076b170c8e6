// Package console is a process's HTTP face. It answers /healthz while the process lives and /readyz
// while it can serve clients, to anybody, and so it serves the web console's files. All else stands
// behind a [Guard], and is described by openapi.json.
//
// The routes are offered to users. The Go API is part of the broker's insides and may change in any
// release.
package console

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/observe/trace"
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

// Process is what the console reports and acts on. An error that wraps one of package fault's
// classes is the caller's fault.
type Process interface {
	// Ready returns why clients cannot be served right now, or nil. It must not block.
	Ready() error
	// Started returns nil from the time that the process was first ready until it stops, whatever
	// faults it suffers. Only then are the methods below called. It must not block.
	Started() error

	Inject(ctx context.Context, want fault.Fault) (fault.Fault, error)
	Faults() []fault.Fault
	Actions() []fault.Action
	Heal(ctx context.Context, id int) error
	HealAll(ctx context.Context) error
	Restart(ctx context.Context, id ids.Node) error
	MoveLeader(ctx context.Context, topic string, partition int32, to ids.Node) error
	Reset(ctx context.Context) error
	ForceReset(ctx context.Context) error
	Advertise(ctx context.Context, listener string, addrs []string) error
	Trace(filter trace.Filter) (*trace.Trace, error)
	Inspect() *inspect.Cluster
	// OutOfTouch is [inspect.Cluster.OutOfTouch].
	OutOfTouch() error
	// Bound lists the addresses that the process holds for its nodes.
	Bound() []string
}

// Server is a console.
type Server struct {
	listener net.Listener
	process  Process
	guard    Guard // set by Serve
	logger   *slog.Logger
	http     *http.Server
	running  sync.WaitGroup // the accept loop and each connection

	traces      polledTraces
	recordCalls atomic.Int32 // under way
	// faultedWithoutToken says that the last fault of a node came from a caller who had no token.
	faultedWithoutToken atomic.Bool

	life context.Context // ends with Close
	end  context.CancelFunc
}

// New returns a console that owns l. Callers wait in l's backlog until [Server.Serve].
func New(l net.Listener, p Process, logger *slog.Logger) *Server {
	s := &Server{listener: l, process: p, logger: logger}
	s.life, s.end = context.WithCancel(context.Background())
	s.http = &http.Server{
		ReadTimeout:    requestTimeout,
		WriteTimeout:   requestTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
		ConnState:      s.track,
	}
	return s
}

// Serve starts to answer, until [Server.Close]. It is called once at most.
func (s *Server) Serve(g Guard) {
	if g.Security == nil {
		g.Security = unsecured{}
	}
	s.guard = g
	s.running.Go(func() {
		s.http.Handler = s.handler() // here, so that the start does not wait for it
		if err := s.http.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			s.logger.Error("the console has stopped answering", "addr", s.listener.Addr().String(), "error", err)
		}
	})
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
	_ = s.http.Close()     // a listener that fails to close has nothing to lose
	_ = s.listener.Close() // for a console that never served
	s.end()
	s.running.Wait()
	s.traces.endAll()
}

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, http.StatusOK, "ok")
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		switch err := s.process.Ready(); {
		case err == nil:
			answer(w, http.StatusOK, "ready")
		case s.guard.mayExplain(r):
			answer(w, http.StatusServiceUnavailable, "not ready: "+err.Error())
		default:
			answer(w, http.StatusServiceUnavailable, Unexplained)
		}
	})
	mux.HandleFunc("GET /{$}", servePage)
	mux.HandleFunc("GET /ui/{file...}", servePage)
	mux.Handle("/", s.protect(s.api()))
	return mux
}

func answer(w http.ResponseWriter, status int, line string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	fmt.Fprintln(w, line)
}
