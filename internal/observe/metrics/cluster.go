package metrics

import (
	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/observe/query"
)

// quorum reports what a node knows of the metadata quorum, and returns that.
func (s *scrape) quorum(n *query.Node, inTouch bool) quorum.Status {
	status, _ := n.Quorum.Status()
	node := ofNode(n.Config.ID)
	s.gauge("quorum_is_leader", "1 if the node is the active controller.", oneIf(status.Leading && inTouch), node)
	hasLeader := status.Leader != quorum.NoLeader && n.Quorum.Linked(status.Leader) && inTouch
	s.gauge("quorum_has_leader", "1 if the node is in touch with an active controller.", oneIf(hasLeader), node)
	s.gauge("quorum_is_voter", "1 if the node has a vote.", oneIf(status.Votes), node)
	s.gauge("quorum_term", "The term, which rises with each election of a controller.", float64(status.Term), node)
	s.gauge("quorum_applied_index", "The last entry of the metadata log that the node has applied.", float64(n.Image().Index), node)
	return status
}

// cluster reports the whole cluster from the active controller's image, and returns the partitions
// that no broker will report, as they have no leader.
func (s *scrape) cluster(image *metadata.Image) (offline []partition) {
	states := map[metadata.BrokerState]int{}
	for _, b := range image.Brokers() {
		states[b.State]++
	}
	for state, name := range map[metadata.BrokerState]string{
		metadata.Starting: "starting", metadata.Active: "active", metadata.Fenced: "fenced", metadata.Stopped: "stopped",
	} {
		s.gauge("cluster_brokers", "Registered brokers.", float64(states[state]), labels{}.with("state", name))
	}

	topics, health := 0, inspect.HealthOf(image, image.Partitions())
	for t := range image.Topics() {
		topics++
		for p := range t.Partitions() {
			if p.Leader == ids.NoNode {
				offline = append(offline, partition{topic: t.Name, state: p, priority: priorityOffline})
			}
		}
	}
	total := func(name, help string, n int) { s.gauge("cluster_"+name, help, float64(n), labels{}) }
	total("topics", "Topics, internal ones included.", topics)
	total("partitions", "Partitions, internal ones included.", image.PartitionCount())
	total("under_replicated_partitions", "Partitions with fewer replicas in sync than their replication factor.", health.UnderReplicated)
	total("below_minimum_partitions", "Partitions with fewer replicas in sync than min.insync.replicas.", health.BelowMinimum)
	total("offline_partitions", "Partitions without a leader.", health.Offline)
	total("imbalanced_partitions", "Partitions that are led by another replica than their preferred one.", health.Imbalanced)
	total("delegation_tokens", "Delegation tokens, including expired ones that have yet to be deleted.", image.DelegationTokens.Len())
	return offline
}

// changes reports the elections and ISR changes after which a broker led the partition.
func (s *scrape) changes(c *inspect.Cluster, id ids.Node) {
	counts, broker := c.Timeline.Counts(id), ofBroker(id)
	s.counter("isr_shrinks_total", "Times that an ISR led by the broker has shrunk.", float64(counts.ISRShrinks), broker)
	s.counter("isr_growths_total", "Times that an ISR led by the broker has grown.", float64(counts.ISRGrowths), broker)
	s.counter("leader_elections_total", "Times that the broker has taken over a partition.", float64(counts.Elections), broker)
	s.counter("unclean_leader_elections_total", "Those of them in which committed records may have been lost.",
		float64(counts.UncleanElections), broker)
}
