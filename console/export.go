package console

import "net/http"

func (s *Server) exportRoutes() []route {
	return []route{{http.MethodGet, "/api/v1/export", nil, func(w http.ResponseWriter, r *http.Request) error {
		export, err := s.process.Inspect().Export(r.Context())
		return replyUnless(w, export, err)
	}}}
}
