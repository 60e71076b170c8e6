package metrics

import (
	"cmp"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
)

// priority is how much a partition deserves series of its own. Lag alone does not count: it comes and goes
// on a busy cluster, and each change of the choice costs Prometheus new series.
type priority int8

const (
	priorityInternal priority = iota
	priorityOrdinary
	priorityUnderReplicated
	priorityBelowMinimum
	priorityOffline
)

// partition is a partition that this process may show.
type partition struct {
	topic    string
	state    *metadata.Partition
	priority priority
	// leader is nil if the partition is offline.
	leader *replica.Stats
}

// compare puts low indexes before high ones, so that a wide topic does not crowd out the others.
func (p partition) compare(o partition) int {
	if order := cmp.Or(cmp.Compare(o.priority, p.priority), cmp.Compare(p.state.ID.Index, o.state.ID.Index)); order != 0 {
		return order
	}
	return cmp.Compare(p.topic, o.topic)
}

func priorityOf(topic string, state *metadata.Partition, image *metadata.Image) priority {
	switch {
	case len(state.ISR) < image.MinISR(state):
		return priorityBelowMinimum
	case len(state.ISR) < state.Factor():
		return priorityUnderReplicated
	case metadata.IsInternal(topic):
		return priorityInternal
	}
	return priorityOrdinary
}

func (s *scrape) partitions(all []partition) {
	for _, p := range first(s, "partition", all, maxPartitions, partition.compare) {
		l, r := labels{}.with("topic", p.topic).withNumber("partition", p.state.ID.Index), p.leader
		if r == nil {
			s.gauge("partition_offline", "1 for a partition without a leader; absent for any other.", 1, l)
			continue
		}
		l = l.withNumber("broker", int32(p.state.Leader))
		s.gauge("partition_log_start_offset", "The first offset that can be read.", float64(r.Start), l)
		s.gauge("partition_log_end_offset", "The offset that the leader gives to the next record.", float64(r.End), l)
		s.gauge("partition_high_watermark_offset", "The offset below which records are committed.", float64(r.HighWatermark), l)
		s.gauge("partition_last_stable_offset", "The offset below which no transaction is open.", float64(r.Stable), l)
		s.gauge("partition_size_bytes", "Size of the leader's log.", float64(r.Size), l)
		s.gauge("partition_replicas", "The replication factor.", float64(p.state.Factor()), l)
		s.gauge("partition_in_sync_replicas", "Size of the ISR, the leader included.", float64(len(p.state.ISR)), l)
		for _, f := range r.Followers {
			if lagKnown(f) {
				s.gauge("partition_follower_lag_records", "Offsets that the follower lacks, transaction markers included.",
					float64(f.Lag), l.withNumber("follower", int32(f.ID)))
			}
		}
	}
}
