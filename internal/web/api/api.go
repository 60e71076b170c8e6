// Package api is a process's JSON API, which openapi.json describes. It answers /healthz while the process lives and /readyz
// while it can serve clients, to anybody. All other routes are behind a [web.Guard].
//
// The routes are offered to users. The Go API is part of the broker's insides and may change in any release.
package api

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/observe/metrics"
	"github.com/kserve-broker/kserve/internal/observe/trace"
	"github.com/kserve-broker/kserve/internal/web"
)

// Process is what the API reports and acts on. An error that wraps one of package apierr's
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

// Handler serves the API of one process.
type Handler struct {
	process Process
	guard   web.Guard
	ctx     context.Context // ends when the server closes
	metrics func() http.Handler

	traces      polledTraces
	recordCalls atomic.Int32 // under way
	scrapes     atomic.Int32 // under way
	// faultedWithoutToken says that the last fault of a node came from a caller who had no token.
	faultedWithoutToken atomic.Bool
}

// New returns a handler whose work ends when the server closes. Pass its AddRoutes to [web.Server.Serve].
func New(server *web.Server, guard web.Guard, p Process, logger *slog.Logger) *Handler {
	guard.MetricsPath = metricsPath
	h := &Handler{process: p, guard: guard, ctx: server.Context()}
	h.metrics = sync.OnceValue(func() http.Handler { return metrics.Handler(h.ctx, p.Inspect(), logger) })
	server.AfterClose(h.traces.endAll)
	return h
}

// AddRoutes adds the probes to a mux, and the guarded routes for every path that the mux does not otherwise know.
func (h *Handler) AddRoutes(mux *http.ServeMux) {
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { web.WriteLine(w, http.StatusOK, "ok") })
	mux.HandleFunc("GET /readyz", h.ready)
	mux.Handle("/", h.newRouter())
}

func (h *Handler) ready(w http.ResponseWriter, r *http.Request) {
	switch err := h.process.Ready(); {
	case err == nil:
		web.WriteLine(w, http.StatusOK, "ready")
	case h.guard.MayExplain(r):
		web.WriteLine(w, http.StatusServiceUnavailable, "not ready: "+err.Error())
	default:
		web.WriteLine(w, http.StatusServiceUnavailable, web.Unexplained)
	}
}
