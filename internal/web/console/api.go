package console

import (
	"context"
	_ "embed"
	"errors"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	specPath = "/api/v1/openapi.json"
	// actionTimeout bounds a change to the cluster. It outlasts a restart that has to wait for a
	// session to expire and for logs to be recovered.
	actionTimeout = time.Minute
)

//go:embed openapi.json
var spec []byte

// route is one operation of openapi.json.
type route struct {
	method, path string
	query        []string // the parameters that it takes
	// serve returns an error only if it has not begun to answer.
	serve func(http.ResponseWriter, *http.Request) error
}

func (s *Server) routes() []route {
	return slices.Concat(
		s.controlRoutes(),
		s.polledTraceRoutes(),
		s.metricsRoutes(),
		s.recordRoutes(),
		s.oneRecordRoutes(),
		s.trafficRoutes(),
		s.clusterRoutes(),
		s.groupRoutes(),
		s.exportRoutes(),
	)
}

func (s *Server) controlRoutes() []route {
	return []route{
		{http.MethodGet, "/api/v1/faults", nil, s.listFaults},
		{http.MethodPost, "/api/v1/faults", nil, s.inject},
		{http.MethodDelete, "/api/v1/faults", nil, s.healAll},
		{http.MethodDelete, "/api/v1/faults/{id}", nil, s.heal},
		{http.MethodGet, "/api/v1/actions", nil, s.listActions},
		{http.MethodPost, "/api/v1/brokers/{id}/restart", nil, s.restart},
		{http.MethodPost, "/api/v1/topics/{topic}/partitions/{partition}/leader", nil, s.moveLeader},
		{http.MethodPost, "/api/v1/reset", nil, s.reset},
		{http.MethodPut, "/api/v1/advertised", nil, s.advertise},
		{http.MethodGet, "/api/v1/trace", traceParameters(), s.trace},
		{http.MethodGet, specPath, nil, serveSpec},
	}
}

// Routes lists the routes behind the guard, each as METHOD PATH.
func Routes() []string {
	var all []string
	for _, r := range new(Server).routes() {
		all = append(all, r.method+" "+r.path)
	}
	return all
}

// api picks the method itself, so that a wrong one is refused in JSON like all else.
func (s *Server) api() *http.ServeMux {
	byPath := make(map[string]map[string]route)
	for _, r := range s.routes() {
		if byPath[r.path] == nil {
			byPath[r.path] = make(map[string]route)
		}
		byPath[r.path][r.method] = r
	}
	mux := http.NewServeMux()
	for path, methods := range byPath {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			if err := s.dispatch(methods, w, r); err != nil {
				fail(w, err)
			}
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		fail(w, refuse(http.StatusNotFound, "there is no route %s %.100q: %s lists them", r.Method, r.URL.Path, specPath))
	})
	return mux
}

func (s *Server) dispatch(methods map[string]route, w http.ResponseWriter, r *http.Request) error {
	route, ok := methods[r.Method]
	if !ok {
		allowed := strings.Join(slices.Sorted(maps.Keys(methods)), ", ")
		w.Header().Set("Allow", allowed)
		return refuse(http.StatusMethodNotAllowed, "this route takes %s, not %.20s", allowed, r.Method)
	}
	if err := checkQuery(r.URL.RawQuery, route.query); err != nil {
		return err
	}
	if err := s.process.Started(); err != nil && route.path != specPath {
		return refuse(http.StatusServiceUnavailable, "%v: try again once kserve is ready", err)
	}
	// The guard may have let the request in before the process had read its metadata.
	if err := s.guard.checkKnown(r); err != nil {
		return err
	}
	if err := s.checkInTouch(w, route); err != nil {
		return err
	}
	return route.serve(w, r)
}

// checkQuery keeps a misspelt filter from quietly matching everything.
func checkQuery(raw string, known []string) error {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return refuse(http.StatusBadRequest, "the query cannot be read: %v: percent-encode its values", err)
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		switch {
		case len(known) == 0:
			return refuse(http.StatusBadRequest, "unknown query parameter %.40q: this route takes none", name)
		case !slices.Contains(known, name):
			return refuse(http.StatusBadRequest, "unknown query parameter %.40q: this route takes %s", name, strings.Join(known, ", "))
		case len(query[name]) > 1:
			return refuse(http.StatusBadRequest, "query parameter %s is repeated: give it once", name)
		}
	}
	return nil
}

func pathNumber(r *http.Request, name string) (int32, error) {
	n, err := strconv.ParseUint(r.PathValue(name), 10, 31)
	if err != nil {
		return 0, outOfRange(name, 0, math.MaxInt32, r.PathValue(name))
	}
	return int32(n), nil
}

// act makes a change to the cluster. It goes on if the caller hangs up, as half a restart or reset
// is of use to nobody.
func (s *Server) act(w http.ResponseWriter, change func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(s.life, actionTimeout)
	defer cancel()
	if err := http.NewResponseController(w).SetWriteDeadline(time.Now().Add(actionTimeout + requestTimeout)); err != nil {
		return err
	}
	err := change(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return refuse(http.StatusGatewayTimeout, "the cluster has not finished in time (%v): "+
			"see its overview for what is wrong, and the faults in force", err)
	}
	return err
}

// perform is act for a route that takes no body and answers with none.
func (s *Server) perform(w http.ResponseWriter, r *http.Request, change func(context.Context) error) error {
	// A body that names one fault must not be taken for a wish to heal them all.
	if _, err := decode[struct{}](w, r); err != nil {
		return err
	}
	return noContent(w, s.act(w, change))
}

func noContent(w http.ResponseWriter, err error) error {
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func serveSpec(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(spec) // a caller that has gone needs no answer
	return nil
}
