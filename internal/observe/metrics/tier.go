package metrics

import (
	"github.com/kserve-broker/kserve/cluster/replica/tier"
)

func (s *scrape) tier(t tier.Stats, h brokerReplicas) {
	broker := ofBroker(h.broker)
	if h.whole && h.current {
		s.gauge("tier_size_bytes", "What the tier holds of the partitions that the broker leads.", float64(t.Bytes), broker)
		s.gauge("tier_backlog_bytes", "Closed segments of those partitions that have yet to be uploaded.", float64(t.Backlog), broker)
	}
	if h.whole {
		s.gauge("tier_failing_replicas", "Replicas whose last attempt at the tier's work failed.", float64(t.Failing), broker)
	}
	s.counter("tier_uploaded_bytes_total", "Bytes of segments uploaded.", float64(t.Uploaded), broker)
	s.counter("tier_failures_total", "Uploads, reads and deletions that failed.", float64(t.Failures), broker)
}
