package protocol

import "github.com/twmb/franz-go/pkg/kmsg"

// Tagged fields that kserve adds to Kafka's responses for its own commands, which ask for each by an
// empty field of the same tag in the request. Kafka skips a tag that it does not know, and counts its own from 0.
const (
	// AwaitedTag is in a partition of DescribeTopicPartitions. It holds the ids, 4 bytes each, of the brokers
	// that are down and for which the partition waits.
	AwaitedTag = 10_000
	// SetAsideTag is in a directory of DescribeLogDirs. It holds, in 4 bytes, how many logs and files are set aside there.
	SetAsideTag = 10_000
	// TierReadOnlyTag is in a directory of DescribeLogDirs. Its text says why the broker does not write to the tier.
	TierReadOnlyTag = 10_001
	// TierAwaitedTag is in a directory of DescribeLogDirs. Its text says why a leader there cannot start from the tier.
	TierAwaitedTag = 10_002
	// DiskTroubleTag is in a directory of DescribeLogDirs. Its text says why the disk takes no writes.
	DiskTroubleTag = 10_003
	// ProblemsTag is in a directory of DescribeLogDirs. It holds the problems of the whole cluster that no request of Kafka's
	// shows, as a JSON array of objects with a severity and a text.
	ProblemsTag = 10_004
	// LostStartTag is in a partition of ListOffsets, if the log has lost its first records. It holds their first
	// offset and the one after their last, 8 bytes each.
	LostStartTag = 10_000
	// NoLostMarkerTag is in a partition of a ListOffsets request, and in no response. The answer is then
	// OFFSET_NOT_AVAILABLE for as long as the log may lack a transaction's marker that it once had.
	NoLostMarkerTag = 10_001
	// CommittedTag is in a partition of a ListOffsets request, and in no response. A broker that sends it is told what a consumer
	// would be, and needs no right on the topic.
	CommittedTag = 10_002
	// OnceTag is in a partition of InitializeShareGroupState, and in no response. A state that has the epoch already is then kept.
	OnceTag = 10_000
	// FormerTopicsTag is in a group of OffsetFetch. It names the topics that the last member of an empty group read,
	// with spaces between them.
	FormerTopicsTag = 10_000
)

// HasTag reports whether a message has the tagged field.
func HasTag(tags kmsg.Tags, tag uint32) (found bool) {
	tags.Each(func(key uint32, _ []byte) { found = found || key == tag })
	return found
}
