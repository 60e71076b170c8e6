package console

import "net/http"

func (s *Server) trafficRoutes() []route {
	return []route{
		{http.MethodGet, "/api/v1/clients", paged("search"), s.listClients},
		{http.MethodGet, "/api/v1/events", paged("topic"), s.listEvents},
	}
}

func (s *Server) listClients(w http.ResponseWriter, r *http.Request) error {
	page, err := pageOf(r)
	if err == nil {
		reply(w, http.StatusOK, s.process.Inspect().Clients(r.Context(), r.URL.Query().Get("search"), page))
	}
	return err
}

func (s *Server) listEvents(w http.ResponseWriter, r *http.Request) error {
	page, err := pageOf(r)
	if err == nil {
		reply(w, http.StatusOK, s.process.Inspect().Events(r.URL.Query().Get("topic"), page))
	}
	return err
}
