package console

import (
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/kserve-broker/kserve/internal/observe/metrics"
)

const (
	metricsPath = "/metrics"
	// maxScrapes is how many may be under way at once: enough for a pair of Prometheus servers and
	// somebody looking on. Each visits every replica.
	maxScrapes = 4
)

func (s *Server) metricsRoutes() []route {
	handler := sync.OnceValue(func() http.Handler { return metrics.Handler(s.life, s.process.Inspect(), s.logger) })
	var scrapes atomic.Int32
	return []route{{http.MethodGet, metricsPath, nil, func(w http.ResponseWriter, r *http.Request) error {
		defer scrapes.Add(-1)
		if scrapes.Add(1) > maxScrapes {
			return refuse(http.StatusServiceUnavailable, "%d scrapes are under way already: try again, or scrape less often", maxScrapes)
		}
		handler().ServeHTTP(w, r)
		return nil
	}}}
}
