package metrics

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/observe/query"
)

func (s *scrape) requests(n *query.Node) {
	for _, r := range n.Traffic.Requests() {
		source := "client"
		if r.Peer {
			source = "broker"
		}
		l := ofBroker(n.Config.ID).with("api", r.API).with("source", source)
		s.counter("requests_total", "Requests answered.", float64(r.Count), l)
		duration := s.desc("request_duration_seconds", "Time from reading a request to having its answer, waits included.", l)
		s.out <- prometheus.MustNewConstHistogram(duration, r.Count, r.Seconds, r.Buckets, l.values...)
		for name, count := range r.Errors {
			s.counter("request_errors_total", "Answers that held the error, for however many partitions.",
				float64(count), l.with("error", name))
		}
	}
}

func (s *scrape) connections(n *query.Node) {
	for _, listener := range n.Traffic.Listeners() {
		l := ofBroker(n.Config.ID).with("listener", listener.Name)
		s.gauge("connections", "Open connections, those of other brokers included.", float64(listener.Open), l)
		s.counter("connections_accepted_total", "Connections accepted.", float64(listener.Total), l)
		s.counter("connections_refused_total", "Connections closed for a failed TLS handshake or a request that cannot be served.",
			float64(listener.Refused), l)
	}
}

func (s *scrape) transactions(n *query.Node) {
	open, oldest, known := n.Txns.Open()
	if !known {
		return
	}
	broker := ofBroker(n.Config.ID)
	s.gauge("transactions_open", "Transactions that the broker coordinates and that are not complete.", float64(open), broker)
	s.gauge("transactions_oldest_age_seconds", "Age of the oldest of them, or 0.", oldest.Seconds(), broker)
}

// groups reports the groups that the given brokers coordinate. No label names the coordinator, so that a
// series outlives a move within the process.
func (s *scrape) groups(ctx context.Context, c *inspect.Cluster, coordinators []ids.Node) {
	lags, omitted := c.GroupLags(ctx, coordinators, maxGroups)
	s.omitted("group", omitted)
	for _, g := range lags {
		l := labels{}.with("group", g.Group).with("topic", g.Topic)
		s.gauge("group_lag_records", "Offsets below the high watermarks that the group has not committed.", float64(g.Sum), l)
		s.gauge("group_members", "Members of the group that are assigned a partition of the topic.", float64(g.Members), l)
		s.gauge("group_uncommitted_partitions", "Partitions in which the group has no committed offset.", float64(g.Uncommitted), l)
		s.gauge("group_out_of_range_partitions", "Partitions in which the group's offset is outside the log.", float64(g.OutOfRange), l)
	}
}
