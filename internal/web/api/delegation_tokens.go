package api

import "net/http"

func (h *Handler) listDelegationTokens(w http.ResponseWriter, r *http.Request) error {
	page, err := pageOf(r)
	if err == nil {
		reply(w, http.StatusOK, h.process.Inspect().DelegationTokens(r.URL.Query().Get("search"), page))
	}
	return err
}
