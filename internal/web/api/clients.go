package api

import "net/http"

func (h *Handler) listClients(w http.ResponseWriter, r *http.Request) error {
	page, err := pageOf(r)
	if err == nil {
		reply(w, http.StatusOK, h.process.Inspect().Clients(r.Context(), r.URL.Query().Get("search"), page))
	}
	return err
}

func (h *Handler) listEvents(w http.ResponseWriter, r *http.Request) error {
	page, err := pageOf(r)
	if err == nil {
		reply(w, http.StatusOK, h.process.Inspect().Events(r.URL.Query().Get("topic"), page))
	}
	return err
}
