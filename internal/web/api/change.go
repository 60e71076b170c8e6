package api

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/kserve-broker/kserve/internal/web"
)

// changeTimeout bounds a change to the cluster. It outlasts a restart that has to wait for a
// session to expire and for logs to be recovered.
const changeTimeout = time.Minute

// change makes a change to the cluster. It goes on if the caller hangs up, as half a restart or reset
// is of use to nobody.
func (h *Handler) change(w http.ResponseWriter, apply func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(h.ctx, changeTimeout)
	defer cancel()
	if err := http.NewResponseController(w).SetWriteDeadline(time.Now().Add(changeTimeout + web.RequestTimeout)); err != nil {
		return err
	}
	err := apply(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return web.Errorf(http.StatusGatewayTimeout, "the cluster has not finished in time (%v): "+
			"see its overview for what is wrong, and the faults in force", err)
	}
	return err
}

// changeWithoutBody is change for a route that takes no body and answers with none.
func (h *Handler) changeWithoutBody(w http.ResponseWriter, r *http.Request, apply func(context.Context) error) error {
	// A body that names one fault must not be taken for a request to heal them all.
	if _, err := decode[struct{}](w, r); err != nil {
		return err
	}
	return noContent(w, h.change(w, apply))
}

func noContent(w http.ResponseWriter, err error) error {
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}
