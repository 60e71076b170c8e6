package protocol

// Tagged fields that kserve adds to Kafka's responses when something is wrong, for its own health command. Clients
// skip a tag that they do not know, and Kafka counts its own from 0.
const (
	// AwaitedTag is in a partition of DescribeTopicPartitions. It holds the ids, 4 bytes each, of the brokers
	// that are down and for which the partition waits.
	AwaitedTag = 10_000
	// SetAsideTag is in a directory of DescribeLogDirs. It holds, in 4 bytes, how many things are set aside there.
	SetAsideTag = 10_000
)
