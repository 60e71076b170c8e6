package api

import (
	"context"
	"fmt"
	"net/http"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/web"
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

func (h *Handler) listFaults(w http.ResponseWriter, _ *http.Request) error {
	reply(w, http.StatusOK, FaultList{append([]fault.Fault{}, h.process.Faults()...)}) // The list must not be null.
	return nil
}

func (h *Handler) listActions(w http.ResponseWriter, _ *http.Request) error {
	reply(w, http.StatusOK, ActionList{h.process.Actions()})
	return nil
}

func (h *Handler) inject(w http.ResponseWriter, r *http.Request) error {
	f, err := decode[fault.Fault](w, r)
	switch {
	case err != nil:
		return err
	case f.Kind == "":
		return web.Errorf(http.StatusBadRequest, `the fault has no kind: send one such as {"kind":"kill","broker":1}`)
	case f.ID != 0 || f.Hits != 0:
		return web.Errorf(http.StatusBadRequest, `id and hits are set by the server: leave them out, and name a node with "broker"`)
	}
	err = h.change(w, func(ctx context.Context) (err error) {
		f, err = h.process.Inject(ctx, f)
		return err
	})
	if err != nil {
		return err
	}
	if !f.Kind.IsRule() {
		h.faultedWithoutToken.Store(!h.guard.HasToken(r))
	}
	w.Header().Set("Location", fmt.Sprintf("/api/v1/faults/%d", f.ID))
	reply(w, http.StatusCreated, f)
	return nil
}

func (h *Handler) heal(w http.ResponseWriter, r *http.Request) error {
	id, err := pathNumber(r, "id")
	if err != nil {
		return err
	}
	return h.changeWithoutBody(w, r, func(ctx context.Context) error { return h.process.Heal(ctx, int(id)) })
}

func (h *Handler) healAll(w http.ResponseWriter, r *http.Request) error {
	return h.changeWithoutBody(w, r, h.process.HealAll)
}

// ResetOptions is the body of a reset.
type ResetOptions struct {
	// Force allows it to delete what the data directory held before this start.
	Force bool `json:"force,omitempty"`
}

func (h *Handler) reset(w http.ResponseWriter, r *http.Request) error {
	options, err := decode[ResetOptions](w, r)
	if err != nil {
		return err
	}
	reset := h.process.Reset
	if options.Force {
		reset = h.process.ForceReset
	}
	return noContent(w, h.change(w, reset))
}

func (h *Handler) restart(w http.ResponseWriter, r *http.Request) error {
	id, err := pathNumber(r, "id")
	if err != nil {
		return err
	}
	return h.changeWithoutBody(w, r, func(ctx context.Context) error { return h.process.Restart(ctx, ids.Node(id)) })
}

func (h *Handler) moveLeader(w http.ResponseWriter, r *http.Request) error {
	partition, err := pathNumber(r, "partition")
	if err != nil {
		return err
	}
	to, err := decode[NewLeader](w, r)
	if err != nil {
		return err
	}
	if to.Broker == nil {
		return web.Errorf(http.StatusBadRequest, `the new leader is not named: send a body such as {"broker":2}`)
	}
	return noContent(w, h.change(w, func(ctx context.Context) error {
		return h.process.MoveLeader(ctx, r.PathValue("topic"), partition, ids.Node(*to.Broker))
	}))
}
