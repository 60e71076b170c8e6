package config

// The topics in which the coordinators keep their state.
const (
	OffsetsTopicName      = "__consumer_offsets"
	TransactionsTopicName = "__transaction_state"
	ShareStateTopicName   = "__share_group_state"
)

// UsualInternalFactor is Kafka's replication factor for its internal topics.
const UsualInternalFactor = 3

// InternalTopics lists, by name, every topic that the brokers create for themselves.
func (n *Node) InternalTopics() map[string]InternalTopic {
	return map[string]InternalTopic{
		OffsetsTopicName: n.OffsetsTopic, TransactionsTopicName: n.TransactionsTopic, ShareStateTopicName: n.ShareCoordinator.Topic,
	}
}

// InternalTopicOverrides returns the settings that an internal topic has whatever the brokers' settings are.
func InternalTopicOverrides(name string) Overrides {
	if name == ShareStateTopicName {
		// Compaction would drop the updates that follow a snapshot, so the coordinator alone deletes records.
		return Overrides{"cleanup.policy": "delete", "compression.type": "producer", "retention.ms": "-1", "retention.bytes": "-1"}
	}
	return Overrides{"cleanup.policy": "compact", "compression.type": "producer"}
}

// FittingMinISR returns the default min.insync.replicas of a strict internal topic: 2 if one broker can still fail
// with it, and otherwise 1.
func FittingMinISR(factor int) int { return min(max(factor-1, 1), 2) }
