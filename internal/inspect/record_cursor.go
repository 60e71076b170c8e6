package inspect

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/fault"
)

// unplaced is the offset of a partition that has not been reached yet, and is to be read from a time.
const unplaced = -1

// cursor is where a reader has got to. It holds offsets that were below a high watermark, and so is
// good at any leader.
type cursor struct {
	topic     metadata.UUID
	partition int32 // or AllPartitions
	since     int64 // for the offsets that are unplaced
	offsets   []int64
}

// String encodes the topic id, the numbers as varints, and a checksum.
func (c *cursor) String() string {
	b := slices.Clone(c.topic[:])
	for _, n := range append([]int64{int64(c.partition), c.since}, c.offsets...) {
		b = binary.AppendVarint(b, n)
	}
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b)))
}

func parseCursor(text string, t *metadata.Topic) (*cursor, error) {
	damaged := fault.Refusal(fault.ErrInvalid, "the cursor is damaged: pass it exactly as the last answer gave it, or start again without one")
	b, err := base64.RawURLEncoding.DecodeString(text)
	end := len(b) - crc32.Size
	if err != nil || end < len(t.ID) || crc32.ChecksumIEEE(b[:end]) != binary.BigEndian.Uint32(b[end:]) {
		return nil, damaged
	}
	if metadata.UUID(b) != t.ID {
		return nil, fault.Refusal(fault.ErrInvalid, "the cursor belongs to another topic, or to a deleted one of this name: start again without it")
	}
	var numbers []int64
	for b = b[len(t.ID):end]; len(b) > 0; {
		n, size := binary.Varint(b)
		if size <= 0 || n < unplaced {
			return nil, damaged
		}
		numbers, b = append(numbers, n), b[size:]
	}
	if len(numbers) < 3 || numbers[0] >= int64(t.Len()) || numbers[1] < 0 {
		return nil, damaged
	}
	c := &cursor{t.ID, int32(numbers[0]), numbers[1], numbers[2:]}
	if len(c.offsets) > c.width(t) {
		return nil, damaged
	}
	c.offsets = append(c.offsets, make([]int64, c.width(t)-len(c.offsets))...) // new partitions are read whole
	return c, nil
}

// width is the number of partitions that the cursor covers.
func (c *cursor) width(t *metadata.Topic) int {
	if c.partition == AllPartitions {
		return int(t.Len())
	}
	return 1
}

// first is the partition of the first offset.
func (c *cursor) first() int32 { return max(c.partition, 0) }
