package console

import (
	"context"
	"fmt"
	"net/http"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/internal/fault"
)

// FaultList is the answer to GET /api/v1/faults.
type FaultList struct {
	Faults []fault.Fault `json:"faults"`
}

// ActionList is the answer to GET /api/v1/actions.
type ActionList struct {
	Actions []fault.Action `json:"actions"`
}

// NewLeader is the body that moves a partition's leader.
type NewLeader struct {
	Broker *int32 `json:"broker"`
}

func (s *Server) listFaults(w http.ResponseWriter, _ *http.Request) error {
	reply(w, http.StatusOK, FaultList{append([]fault.Fault{}, s.process.Faults()...)}) // never null
	return nil
}

func (s *Server) listActions(w http.ResponseWriter, _ *http.Request) error {
	reply(w, http.StatusOK, ActionList{s.process.Actions()})
	return nil
}

func (s *Server) inject(w http.ResponseWriter, r *http.Request) error {
	f, err := decode[fault.Fault](w, r)
	switch {
	case err != nil:
		return err
	case f.Kind == "":
		return refuse(http.StatusBadRequest, `the fault has no kind: send one such as {"kind":"kill","broker":1}`)
	case f.ID != 0 || f.Hits != 0:
		return refuse(http.StatusBadRequest, `id and hits are set by the server: leave them out, and name a node with "broker"`)
	}
	err = s.act(w, func(ctx context.Context) (err error) {
		f, err = s.process.Inject(ctx, f)
		return err
	})
	if err != nil {
		return err
	}
	if !f.Kind.IsRule() {
		hasToken, _ := s.guard.tokensOf(r)
		s.faultedWithoutToken.Store(!hasToken)
	}
	w.Header().Set("Location", fmt.Sprintf("/api/v1/faults/%d", f.ID))
	reply(w, http.StatusCreated, f)
	return nil
}

func (s *Server) heal(w http.ResponseWriter, r *http.Request) error {
	id, err := pathNumber(r, "id")
	if err != nil {
		return err
	}
	return s.perform(w, r, func(ctx context.Context) error { return s.process.Heal(ctx, int(id)) })
}

func (s *Server) healAll(w http.ResponseWriter, r *http.Request) error {
	return s.perform(w, r, s.process.HealAll)
}

// ResetOptions is the body of a reset.
type ResetOptions struct {
	// Force allows it to delete what the data directory held before this start.
	Force bool `json:"force,omitempty"`
}

func (s *Server) reset(w http.ResponseWriter, r *http.Request) error {
	options, err := decode[ResetOptions](w, r)
	if err != nil {
		return err
	}
	reset := s.process.Reset
	if options.Force {
		reset = s.process.ForceReset
	}
	return noContent(w, s.act(w, reset))
}

func (s *Server) restart(w http.ResponseWriter, r *http.Request) error {
	id, err := pathNumber(r, "id")
	if err != nil {
		return err
	}
	return s.perform(w, r, func(ctx context.Context) error { return s.process.Restart(ctx, ids.Node(id)) })
}

func (s *Server) moveLeader(w http.ResponseWriter, r *http.Request) error {
	partition, err := pathNumber(r, "partition")
	if err != nil {
		return err
	}
	to, err := decode[NewLeader](w, r)
	if err != nil {
		return err
	}
	if to.Broker == nil {
		return refuse(http.StatusBadRequest, `the new leader is not named: send a body such as {"broker":2}`)
	}
	return noContent(w, s.act(w, func(ctx context.Context) error {
		return s.process.MoveLeader(ctx, r.PathValue("topic"), partition, ids.Node(*to.Broker))
	}))
}
