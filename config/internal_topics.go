package config

// The topics in which the coordinators keep their state.
const (
	OffsetsTopicName      = "__consumer_offsets"
	TransactionsTopicName = "__transaction_state"
)

// UsualInternalFactor is Kafka's replication factor for its internal topics.
const UsualInternalFactor = 3

// InternalTopics lists, by name, every topic that the brokers create for themselves.
func (n *Node) InternalTopics() map[string]InternalTopic {
	return map[string]InternalTopic{OffsetsTopicName: n.OffsetsTopic, TransactionsTopicName: n.TransactionsTopic}
}

// FittingMinISR is the minimum ISR of a strict topic that has none set: as safe as still lets one broker fail.
func FittingMinISR(factor int) int { return min(max(factor-1, 1), 2) }
