package api

import "net/http"

func (h *Handler) listClients(w http.ResponseWriter, r *http.Request) error {
	page, err := pageOf(r)
	if err == nil {
		reply(w, http.StatusOK, h.process.Inspect().Clients(r.Context(), r.URL.Query().Get("search"), page))
	}
	return err
}

func (h *Handler) listInstances(w http.ResponseWriter, r *http.Request) error {
	page, err := pageOf(r)
	if err == nil {
		reply(w, http.StatusOK, h.process.Inspect().Instances(r.Context(), r.URL.Query().Get("search"), page))
	}
	return err
}

func (h *Handler) listInstanceMetrics(w http.ResponseWriter, r *http.Request) error {
	page, err := pageOf(r)
	if err != nil {
		return err
	}
	metrics, err := h.process.Inspect().InstanceMetrics(r.Context(), r.PathValue("instance"), r.URL.Query().Get("search"), page)
	return replyUnless(w, metrics, err)
}

func (h *Handler) listEvents(w http.ResponseWriter, r *http.Request) error {
	page, err := pageOf(r)
	if err == nil {
		reply(w, http.StatusOK, h.process.Inspect().Events(r.URL.Query().Get("topic"), page))
	}
	return err
}
