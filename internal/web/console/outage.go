package console

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/kserve-broker/kserve/internal/observe/inspect"
)

// OutOfTouchHeader is in every answer of a process that cannot see the other nodes of its cluster, and says why.
const OutOfTouchHeader = "Kserve-Out-Of-Touch"

// checkInTouch keeps a process from passing old metadata off as current. While its node is down, it refuses every route that
// needs the node. While its node is cut off, that still has records to show, so the answers are only marked.
func (s *Server) checkInTouch(w http.ResponseWriter, r route) error {
	if r.path == specPath { // It is served before the process has started.
		return nil
	}
	err := s.process.OutOfTouch()
	if err == nil {
		return nil
	}
	w.Header().Set(OutOfTouchHeader, err.Error())
	if errors.Is(err, inspect.ErrNodeDown) && needsNode(r.path) {
		return fmt.Errorf("%w: heal its fault, or ask another node of the cluster", err)
	}
	return nil
}

// needsNode reports whether a route is about the cluster. The others are about the process itself, or what it has seen.
func needsNode(path string) bool {
	switch path {
	case metricsPath, "/api/v1/identity", "/api/v1/faults", "/api/v1/faults/{id}", "/api/v1/brokers/{id}/restart",
		"/api/v1/reset", "/api/v1/actions", "/api/v1/trace", "/api/v1/traces", "/api/v1/traces/{id}", "/api/v1/events",
		"/api/v1/clients":
		return false
	}
	return true
}
