package console

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/kserve-broker/kserve/internal/fault"
)

// recheckInterval is how often an open stream asks the cluster whether its caller may still read it.
const recheckInterval = time.Second

// Access says whether the cluster's security lets callers in without a token.
type Access int8

const (
	// Closed is that of a secured cluster.
	Closed Access = iota
	// Unknown says that the process cannot tell whether the cluster is secured, so that it needs a token too.
	Unknown
	// NotStarted is Unknown for a process that is starting or stopping, where a token would not help either.
	NotStarted
	// Open is that of a cluster in which nothing is secured.
	Open
)

// Verdict is an [Access] and, unless that is Open, the reason. Anybody may be told the reason.
type Verdict struct {
	Access Access
	Reason string
	// NodeDown says that the access is Unknown because the process's node is down.
	NodeDown bool
}

// Tokens are those of one process. An empty one lets nobody in.
type Tokens struct {
	// API is good for every route, and Metrics only for /metrics.
	API, Metrics string
}

// Security is the security of the whole cluster, which may change at any time.
type Security interface {
	// Known goes by what the process has heard so far. It does not wait.
	Known() Verdict
	// Current is Open only if that holds for all that the cluster had decided when it was called. It may wait a few seconds.
	Current(ctx context.Context) Verdict
	// Tokens returns the process's tokens. It has both whenever a verdict may be other than Open.
	Tokens() Tokens
}

// unsecured stands in for a [Guard] that has no Security.
type unsecured struct{}

func (unsecured) Known() Verdict                  { return Verdict{Access: Open} }
func (unsecured) Current(context.Context) Verdict { return Verdict{Access: Open} }
func (unsecured) Tokens() Tokens                  { return Tokens{} }

// protect puts the guard in front of the API.
func (s *Server) protect(api *http.ServeMux) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		check := s.guard.checkCurrent
		if _, path := api.Handler(r); s.undoesFault(r.Method + " " + path) {
			check = s.guard.checkKnown
		}
		if err := check(r); err != nil {
			fail(w, err)
			return
		}
		api.ServeHTTP(w, r)
	})
}

// undoesFault reports whether a route is needed to end a fault that a node of this process suffers. Such a fault
// may cut the process off from its cluster, and whoever could inject it without a token must be able to heal it too.
func (s *Server) undoesFault(route string) bool {
	switch route {
	case "GET /api/v1/identity", "GET /api/v1/faults", "DELETE /api/v1/faults", "DELETE /api/v1/faults/{id}",
		"POST /api/v1/brokers/{id}/restart":
		ofNode := func(f fault.Fault) bool { return !f.Kind.IsRule() }
		return s.faultedWithoutToken.Load() && slices.ContainsFunc(s.process.Faults(), ofNode)
	}
	return false
}

// awaitRefusal returns once the guard would refuse a request that it has let in, or the request's context ends.
func (g Guard) awaitRefusal(r *http.Request) {
	for {
		select {
		case <-time.After(recheckInterval):
		case <-r.Context().Done():
			return
		}
		if g.checkCurrent(r) != nil {
			return
		}
	}
}
