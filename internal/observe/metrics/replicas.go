package metrics

import (
	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/observe/query"
)

// brokerReplicas is what a broker shows of its replicas, and how far that can be relied on.
type brokerReplicas struct {
	broker   ids.Node
	replicas []replica.Stats
	// whole means that no replica is left out. A broker has none before it has registered, and does not show those that
	// wait for a stalled disk.
	whole bool
	// current means that the broker has registered and is in touch with the controller, and so knows what it leads.
	current bool
	// led is empty unless current is set.
	led []partition
}

func replicasOf(n *query.Node, c *inspect.Cluster) brokerReplicas {
	image := n.Replicas.Image()
	registered := image.Index > 0
	h := brokerReplicas{broker: n.Config.ID, current: registered && c.Timeline.InTouch(n.Config.ID)}
	for r := range n.Replicas.AllStats() {
		h.replicas = append(h.replicas, r)
		// The replica may be a step ahead of the image, or behind.
		state := image.Partition(r.ID)
		if h.current && r.Leads && state != nil && state.Leader == h.broker {
			h.led = append(h.led, partition{topic: r.Topic, state: state, priority: priorityOf(r.Topic, state, image), leader: new(r)})
		}
	}
	h.whole = registered && len(h.replicas) >= image.Load(h.broker).Replicas
	return h
}

// replicas reports the totals of a broker's replicas, and adds their sizes to the topics.
func (s *scrape) replicas(h brokerReplicas, topics topicTable) {
	if !h.whole {
		return
	}
	var failed, size int64
	for _, r := range h.replicas {
		part := topics.on(r.Topic, h.broker)
		part.replicas++
		part.size += r.Size
		size += r.Size
		if r.Offline {
			part.failed++
			failed++
		}
	}
	broker := ofBroker(h.broker)
	s.gauge("broker_replicas", "Replicas on the broker.", float64(len(h.replicas)), broker)
	s.gauge("broker_failed_replicas", "Replicas on the broker whose log has failed.", float64(failed), broker)
	if failed == 0 {
		s.gauge("broker_size_bytes", "Size of the broker's replicas.", float64(size), broker)
	}
	if h.current {
		s.gauge("broker_leaders", "Partitions that the broker leads.", float64(len(h.led)), broker)
		s.followerLags(h.led, broker)
	}
}

// followerLags reports what each follower lacks of all the given partitions.
func (s *scrape) followerLags(led []partition, broker labels) {
	lags := map[ids.Node]int64{}
	unknown := map[ids.Node]bool{}
	for _, p := range led {
		for _, f := range p.leader.Followers {
			lags[f.ID] += f.Lag
			unknown[f.ID] = unknown[f.ID] || !lagKnown(f)
		}
	}
	for follower, lag := range lags {
		if !unknown[follower] {
			s.gauge("broker_follower_lag_records", "Offsets that the follower lacks, in all partitions that the broker leads.",
				float64(lag), broker.withNumber("follower", int32(follower)))
		}
	}
}

// lagKnown is false for a follower outside the ISR that has never fetched from this leader, unless there is nothing to lack.
func lagKnown(f replica.FollowerStats) bool { return f.End >= 0 || f.InSync || f.Lag == 0 }
