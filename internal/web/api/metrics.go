package api

import (
	"net/http"

	"github.com/kserve-broker/kserve/internal/web"
)

const (
	metricsPath = "/metrics"
	// maxScrapes is how many may be under way at once: enough for a pair of Prometheus servers and
	// somebody looking on. Each scrape reads every replica.
	maxScrapes = 4
)

func (h *Handler) scrape(w http.ResponseWriter, r *http.Request) error {
	defer h.scrapes.Add(-1)
	if h.scrapes.Add(1) > maxScrapes {
		return web.Errorf(http.StatusServiceUnavailable, "%d scrapes are under way already: try again, or scrape less often", maxScrapes)
	}
	h.metrics().ServeHTTP(w, r)
	return nil
}
