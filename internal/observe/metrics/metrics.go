// Package metrics shows the nodes of one process to Prometheus. It keeps nothing: each scrape reads
// the nodes' own state and counters, so a process that nobody scrapes pays nothing.
//
// A process reports only its own nodes, and the cluster as a whole only while it runs the active
// controller. A sum over all processes therefore counts nothing twice.
//
// A figure that is unknown, partial or possibly stale has no series.
//
// The metrics' names and labels are offered to users, in docs/metrics.md. The Go API is part of the
// broker's insides and may change in any release.
package metrics

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/observe/query"
)

// Handler answers scrapes. The end of ctx cuts short their waits for other nodes.
func Handler(ctx context.Context, c *inspect.Cluster, logger *slog.Logger) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		collector(func(s *scrape) { s.process(ctx, c) }),
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		ErrorHandling: promhttp.ContinueOnError,
		ErrorLog:      slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	})
}

// collector describes nothing in advance, as which metrics exist depends on the nodes' roles.
type collector func(*scrape)

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	c(&scrape{out: out, descs: map[string]*prometheus.Desc{}})
}

func (s *scrape) process(ctx context.Context, c *inspect.Cluster) {
	var (
		brokers    []*query.Node
		controller *query.Node
		newestTerm uint64
	)
	for _, id := range c.Local() {
		n := c.Awake(id)
		s.gauge("node_up", "1 while the node runs; 0 while it is starting, stopped, killed or paused.", oneIf(n != nil), ofNode(id))
		if n == nil {
			continue
		}
		inTouch := c.Timeline.InTouch(id)
		status := s.quorum(n, inTouch)
		// A leader that is cut off takes a moment to find that it has a successor.
		if status.Leading && inTouch && status.Term >= newestTerm {
			controller, newestTerm = n, status.Term
		}
		if n.Replicas != nil {
			brokers = append(brokers, n)
		}
	}

	var partitions []partition
	if controller != nil {
		partitions = s.cluster(controller.Image())
		s.gauge("cluster_voters", "Voters of the metadata quorum.", float64(len(controller.Quorum.Voters())), labels{})
	}
	topics := topicTable{}
	var coordinators []ids.Node
	for _, b := range brokers {
		held := replicasOf(b, c)
		s.replicas(held, topics)
		s.tier(b.Replicas.Tier.Stats(), held)
		partitions = append(partitions, held.led...)
		s.volume(b, topics)
		s.requests(b)
		s.connections(b)
		s.changes(c, b.Config.ID)
		if held.current {
			s.transactions(b)
			coordinators = append(coordinators, b.Config.ID)
		}
	}
	if controller == nil && len(brokers) == 0 {
		return
	}
	s.partitions(partitions)
	s.topics(topics)
	s.groups(ctx, c, coordinators)
}
