package replica

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol/record"
)

// gapTag is a tagged field beside a diverging epoch in a Fetch response. A leader whose log begins with a
// compacted gap cannot tell whose offsets those were, and has a follower cut back to before them. The field is
// the end of that gap, as an int64. Compaction has replaced what is committed below it, so the follower has
// no cause for a dispute there.
const gapTag = purgeTag + 1

// gapEndOf returns 0 if the answer tells of no gap.
func gapEndOf(answer *kmsg.FetchResponseTopicPartition) (end record.Offset) {
	answer.UnknownTags.Each(func(tag uint32, value []byte) {
		if tag == gapTag && len(value) == 8 {
			end = record.Offset(binary.BigEndian.Uint64(value))
		}
	})
	return end
}
