package api

import (
	"context"
	"net/http"

	"github.com/kserve-broker/kserve/internal/web"
)

// Advertised is the body that sets the addresses which clients are given.
type Advertised struct {
	// Addresses has one HOST:PORT for each broker of the process, or none to withdraw them.
	Addresses []string `json:"addresses"`
	Listener  string   `json:"listener,omitempty"`
}

func (h *Handler) advertise(w http.ResponseWriter, r *http.Request) error {
	body, err := decode[Advertised](w, r)
	if err != nil {
		return err
	}
	if body.Addresses == nil {
		return web.Errorf(http.StatusBadRequest, `no address is given: send a body such as {"addresses":["localhost:19092"]}`)
	}
	return noContent(w, h.change(w, func(ctx context.Context) error { return h.process.Advertise(ctx, body.Listener, body.Addresses) }))
}
