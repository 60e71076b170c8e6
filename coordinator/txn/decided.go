package txn

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// decidedTag is a tagged field that kserve adds to each marker of WriteTxnMarkers. It holds the time of the decision, as
// an int64 of Unix milliseconds.
const decidedTag = 10_000

func setDecided(marker *kmsg.WriteTxnMarkersRequestMarker, decided int64) {
	marker.UnknownTags.Set(decidedTag, binary.BigEndian.AppendUint64(nil, uint64(decided)))
}

// Decided returns the time of a marker's decision, or 0 if the sender does not say.
func Decided(marker *kmsg.WriteTxnMarkersRequestMarker) (decided int64) {
	marker.UnknownTags.Each(func(tag uint32, value []byte) {
		if tag == decidedTag && len(value) == 8 {
			decided = int64(binary.BigEndian.Uint64(value))
		}
	})
	return decided
}
