package api

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/web"
)

// OutOfTouchHeader is in every answer of a process that cannot see the other nodes of its cluster, and says why.
const OutOfTouchHeader = "Kserve-Out-Of-Touch"

// A router takes a request past the guard to its route. Its mux matches only paths, so that a wrong method is refused
// in JSON like every other mistake.
type router struct {
	*Handler
	mux    *http.ServeMux
	byPath map[string]map[string]route // and then by method
}

func (h *Handler) newRouter() router {
	rt := router{h, http.NewServeMux(), make(map[string]map[string]route)}
	for _, served := range h.routes() {
		if rt.byPath[served.path] == nil {
			rt.byPath[served.path] = make(map[string]route)
			rt.mux.HandleFunc(served.path, func(w http.ResponseWriter, r *http.Request) {
				if err := h.dispatch(rt.byPath[served.path], w, r); err != nil {
					fail(w, err)
				}
			})
		}
		rt.byPath[served.path][served.method] = served
	}
	rt.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		fail(w, web.Errorf(http.StatusNotFound, "there is no route %s %.100q: %s lists them", r.Method, r.URL.Path, specPath))
	})
	return rt
}

func (rt router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	check := rt.guard.CheckCurrent
	// A node's fault may cut the process off from its cluster, which then cannot confirm that it is unsecured. Whoever could
	// inject the fault without a token must be able to heal it too.
	if _, path := rt.mux.Handler(r); rt.byPath[path][r.Method].undoesFault && rt.hasFaultFromCallerWithoutToken() {
		check = rt.guard.CheckKnown
	}
	if err := check(r); err != nil {
		fail(w, err)
		return
	}
	rt.mux.ServeHTTP(w, r)
}

func (h *Handler) hasFaultFromCallerWithoutToken() bool {
	return h.faultedWithoutToken.Load() && slices.ContainsFunc(h.process.Faults(), func(f fault.Fault) bool { return !f.Kind.IsRule() })
}

func (h *Handler) dispatch(byMethod map[string]route, w http.ResponseWriter, r *http.Request) error {
	route, ok := byMethod[r.Method]
	if !ok {
		allowed := strings.Join(slices.Sorted(maps.Keys(byMethod)), ", ")
		w.Header().Set("Allow", allowed)
		return web.Errorf(http.StatusMethodNotAllowed, "this route takes %s, not %.20s", allowed, r.Method)
	}
	if err := checkQuery(r.URL.RawQuery, route.query); err != nil {
		return err
	}
	if err := h.process.Started(); err != nil && !route.static {
		return web.Errorf(http.StatusServiceUnavailable, "%v: try again once kserve is ready", err)
	}
	// The guard may have let the request in before the process had read its metadata.
	if err := h.guard.CheckKnown(r); err != nil {
		return err
	}
	if route.static {
		return route.serve(w, r)
	}
	// The process must not pass old metadata off as current. While its node is down, it refuses the routes about the cluster.
	// A node that is only cut off still has records to show, so its answers are marked instead.
	if err := h.process.OutOfTouch(); err != nil {
		w.Header().Set(OutOfTouchHeader, err.Error())
		if errors.Is(err, inspect.ErrNodeDown) && !route.aboutProcess {
			return fmt.Errorf("%w: heal its fault, or ask another node of the cluster", err)
		}
	}
	return route.serve(w, r)
}
