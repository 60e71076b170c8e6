package browse

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/apierr"
)

// origin is where a reader asked to start.
type origin struct {
	Kind originKind
	// At is an offset, or a time in milliseconds. For fromLatest it is the time of the reader's first call.
	At int64
}

type originKind int64

const (
	fromLatest originKind = iota
	fromOffset
	fromTime
)

// locate finds the origin in a log. If the log has not reached it yet, locate returns the high watermark and false.
func (o origin) locate(ctx context.Context, l *leaderLog, d direction) (offset int64, reached bool, err error) {
	if o.Kind == fromLatest && d == backwards {
		return l.watermark, true, nil
	}
	offset = o.At
	if o.Kind != fromOffset {
		// With fromLatest, the partition could not be read at the first call. It joins with what was written since.
		offset, err = l.offsetAt(ctx, o.At)
		if err != nil {
			return 0, false, err
		}
	}
	if offset < 0 || offset > l.watermark {
		return l.watermark, o.Kind == fromLatest, nil
	}
	return max(offset, l.start), true, nil
}

// unplaced is an end of a span that is still to be found from the origin.
const unplaced = -1

// span is the offsets of a partition that a reader has passed, from Low up to but not including High.
type span struct {
	Low, High int64
	// Epoch is the leader epoch in which the offsets were last checked against the log.
	Epoch int32
}

// cursor is where a reader has got to, in both directions. It holds offsets that were at or below a high
// watermark, and therefore stays valid when the leader changes.
type cursor struct {
	topic     metadata.UUID
	partition int32 // or AllPartitions
	origin    origin
	spans     []span
}

// String encodes the topic id, the numbers as varints, and a checksum.
func (c *cursor) String() string {
	numbers := []int64{int64(c.partition), int64(c.origin.Kind), c.origin.At}
	for _, s := range c.spans {
		numbers = append(numbers, s.Low, s.High, int64(s.Epoch))
	}
	b := slices.Clone(c.topic[:])
	for _, n := range numbers {
		b = binary.AppendVarint(b, n)
	}
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b)))
}

func parseCursor(text string, t *metadata.Topic) (*cursor, error) {
	damaged := apierr.Errorf(apierr.ErrInvalid,
		"the cursor is damaged: pass it exactly as the last answer gave it, or start again without one")
	b, err := base64.RawURLEncoding.DecodeString(text)
	end := len(b) - crc32.Size
	if err != nil || end < len(t.ID) || crc32.ChecksumIEEE(b[:end]) != binary.BigEndian.Uint32(b[end:]) {
		return nil, damaged
	}
	if metadata.UUID(b) != t.ID {
		return nil, apierr.Errorf(apierr.ErrInvalid,
			"the reading began in another topic, or in a deleted one of this name: start it again")
	}
	var numbers []int64
	for b = b[len(t.ID):end]; len(b) > 0; {
		n, size := binary.Varint(b)
		if size <= 0 || n < unplaced {
			return nil, damaged
		}
		numbers = append(numbers, n)
		b = b[size:]
	}
	if len(numbers) < 6 || len(numbers)%3 != 0 {
		return nil, damaged
	}
	c := &cursor{topic: t.ID, partition: int32(numbers[0]), origin: origin{originKind(numbers[1]), numbers[2]}}
	for three := range slices.Chunk(numbers[3:], 3) {
		c.spans = append(c.spans, span{Low: three[0], High: three[1], Epoch: int32(three[2])})
	}
	if numbers[0] >= int64(t.Len()) || c.origin.At < 0 || len(c.spans) > c.width(t) {
		return nil, damaged
	}
	added := span{Low: unplaced, High: unplaced}
	if c.origin.Kind == fromLatest {
		added = span{} // all of a new partition is later than the first call
	}
	c.widen(t, added)
	return c, nil
}

// width is the number of partitions that the cursor covers.
func (c *cursor) width(t *metadata.Topic) int {
	if c.partition == AllPartitions {
		return int(t.Len())
	}
	return 1
}

// widen gives a span to each partition that the cursor covers and that has none yet.
func (c *cursor) widen(t *metadata.Topic, s span) {
	c.spans = append(c.spans, slices.Repeat([]span{s}, c.width(t)-len(c.spans))...)
}

// byPartition returns the spans under the numbers of their partitions.
func (c *cursor) byPartition() map[int32]span {
	spans := make(map[int32]span, len(c.spans))
	for i, s := range c.spans {
		spans[c.first()+int32(i)] = s
	}
	return spans
}

// first is the partition of the first span.
func (c *cursor) first() int32 { return max(c.partition, 0) }
