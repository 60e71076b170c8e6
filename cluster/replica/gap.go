package replica

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol/record"
)

// gapTag is a tagged field that goes with a diverging epoch in a Fetch response. A leader whose log begins with a
// compacted gap cannot tell which epoch those offsets had, so it has a follower cut back to before them. The field is
// the end of that gap, as an int64. Compaction has replaced the committed records below it, so cutting those is no
// reason for a dispute.
const gapTag = purgeTag + 1

// gapEndOf returns the value of an answer's gapTag, or 0 if it has none.
func gapEndOf(answer *kmsg.FetchResponseTopicPartition) (end record.Offset) {
	answer.UnknownTags.Each(func(tag uint32, value []byte) {
		if tag == gapTag && len(value) == 8 {
			end = record.Offset(binary.BigEndian.Uint64(value))
		}
	})
	return end
}
