package backup

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
)

const (
	// producerIDGap keeps new producer ids above those that the old cluster gave out after the backup. Those producers
	// may still run.
	producerIDGap = 1 << 24
	tierSwitch    = "remote.storage.enable"
)

// planMetadata returns the new cluster's metadata, without the brokers' registrations. The notes tell the operator
// which settings had to be changed.
//
// Partitions are as after a clean stop of every broker: they have no leader, and all replicas are eligible. The first
// broker to start can therefore serve, and a broker that has lost its directory by then is not trusted.
func planMetadata(m *manifest, to Target) (draft *metadata.Draft, notes []string, err error) {
	var brokers []ids.Node
	for _, node := range to.Nodes {
		if node.Broker {
			brokers = append(brokers, node.ID)
		}
	}
	draft = metadata.Empty().Edit()
	if err := draft.ApplyPortable(m.Metadata); err != nil {
		return nil, nil, err
	}
	defaults := maps.Clone(draft.Overrides(ids.NoNode))
	if lowerMinISR(defaults, len(brokers)) {
		notes = append(notes, fmt.Sprintf("the cluster's %s is lowered to %d", metadata.MinISRKey, len(brokers)))
	}
	records := []metadata.Record{
		&metadata.Counters{LastBrokerEpoch: metadata.BrokerEpoch(len(to.Nodes)), NextProducerID: m.NextProducerID + producerIDGap},
		&metadata.BrokerOverrides{Broker: ids.NoNode, Overrides: defaults},
	}
	turn := 0
	for _, t := range m.Topics {
		factor, configs := min(cmp.Or(to.ReplicationFactor, t.ReplicationFactor), len(brokers)), t.Configs.With(to.TopicConfigs)
		if t.holdsOffsets() {
			factor, configs = min(max(t.ReplicationFactor, config.UsualInternalFactor), len(brokers)), maps.Clone(t.Configs)
		}
		notes = append(notes, adaptConfigs(t.Name, configs, factor)...)
		records = append(records, &metadata.TopicSet{ID: metadata.UUID(t.ID), Name: t.Name, Overrides: configs})
		for i, p := range t.Partitions {
			replicas := make([]ids.Node, factor)
			for r := range replicas {
				replicas[r] = brokers[(turn+r)%len(brokers)]
			}
			turn++
			records = append(records, &metadata.Partition{
				ID:       metadata.PartitionID{Topic: metadata.UUID(t.ID), Index: int32(i)},
				Replicas: replicas, Eligible: replicas, Leader: ids.NoNode, LeaderEpoch: p.LeaderEpoch + 1,
			})
		}
	}
	for _, r := range records {
		if err := draft.Apply(r); err != nil {
			return nil, nil, err
		}
	}
	return draft, notes, nil
}

// adaptConfigs removes or lowers the topic settings that made sense only in the old cluster.
func adaptConfigs(name string, configs config.Overrides, factor int) (notes []string) {
	delete(configs, "leader.replication.throttled.replicas") // These two settings name brokers of the old cluster.
	delete(configs, "follower.replication.throttled.replicas")
	if lowerMinISR(configs, factor) {
		notes = append(notes, fmt.Sprintf("topic %s: %s is lowered to %d", name, metadata.MinISRKey, factor))
	}
	if configs.Tiered() {
		notes = append(notes, fmt.Sprintf("topic %s: all records are on the brokers' disks, until you set %s=true again", name, tierSwitch))
	}
	delete(configs, tierSwitch)
	return notes
}

func lowerMinISR(configs config.Overrides, most int) bool {
	n, _ := strconv.Atoi(strings.TrimSpace(configs[metadata.MinISRKey])) // 0 if it is not set
	if n > most {
		configs[metadata.MinISRKey] = strconv.Itoa(most)
	}
	return n > most
}
