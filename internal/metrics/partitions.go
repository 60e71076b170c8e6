package metrics

import (
	"cmp"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/internal/inspect"
)

// need is how much a partition deserves series of its own. Lag alone does not count: it comes and goes
// on a busy cluster, and each change of the choice costs Prometheus new series.
type need int8

const (
	needInternal need = iota
	needOrdinary
	needUnderReplicated
	needBelowMinimum
	needOffline
)

// partition is one that this process may show.
type partition struct {
	topic string
	state *metadata.Partition
	need  need
	// leader is nil for one that is offline.
	leader *replica.Stats
}

// compare puts low indexes before high ones, so that a wide topic does not crowd out the others.
func (p partition) compare(o partition) int {
	if order := cmp.Or(cmp.Compare(o.need, p.need), cmp.Compare(p.state.ID.Index, o.state.ID.Index)); order != 0 {
		return order
	}
	return cmp.Compare(p.topic, o.topic)
}

func needOf(topic string, state *metadata.Partition, image *metadata.Image) need {
	switch {
	case len(state.ISR) < image.MinISR(state):
		return needBelowMinimum
	case len(state.ISR) < state.Factor():
		return needUnderReplicated
	case metadata.IsInternal(topic):
		return needInternal
	}
	return needOrdinary
}

// replicas reports the totals of a broker's replicas. It adds their sizes to the topics, and those
// that lead to the partitions.
func (s *scrape) replicas(n *inspect.Node, partitions []partition, topics topicTable) []partition {
	id, image := n.Config.ID, n.Replicas.Image()
	var replicas, leaders, failed, size int64
	lags := map[metadata.NodeID]int64{}
	for r := range n.Replicas.AllStats() {
		replicas++
		size += r.Size
		topics.on(r.Topic, id).size += r.Size
		if r.Offline {
			failed++
		}
		// The replica may be a step ahead of the image, or behind.
		if state := image.Partition(r.ID); r.Leads && state != nil && state.Leader == id {
			leaders++
			for _, f := range r.Followers {
				lags[f.ID] += f.Lag
			}
			partitions = append(partitions, partition{topic: r.Topic, state: state, need: needOf(r.Topic, state, image), leader: new(r)})
		}
	}
	broker := ofBroker(id)
	s.gauge("broker_replicas", "Replicas on the broker.", float64(replicas), broker)
	s.gauge("broker_leaders", "Partitions that the broker leads.", float64(leaders), broker)
	s.gauge("broker_failed_replicas", "Replicas on the broker whose log has failed.", float64(failed), broker)
	s.gauge("broker_size_bytes", "Size of the broker's replicas.", float64(size), broker)
	s.tier(n.Replicas.TierStats(), broker)
	for follower, lag := range lags {
		s.gauge("broker_follower_lag_records", "Records that the follower lacks, in all partitions that the broker leads.",
			float64(lag), broker.withNumber("follower", int32(follower)))
	}
	return partitions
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
			s.gauge("partition_follower_lag_records", "Records that the follower lacks.", float64(f.Lag), l.withNumber("follower", int32(f.ID)))
		}
	}
}
