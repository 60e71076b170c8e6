package record

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// usualFraming is enough for the lengths and deltas of most records, so that a batch is allocated once.
const usualFraming = 16

// BatchHeader is what the builder of a batch chooses; the rest follows from the records.
type BatchHeader struct {
	Codec         Codec
	ProducerID    int64
	ProducerEpoch int16
	BaseSequence  int32
	Transactional bool
	Control       bool
}

// Plain returns the header of a batch that belongs to no idempotent producer.
func Plain(codec Codec) BatchHeader {
	return BatchHeader{Codec: codec, ProducerID: -1, ProducerEpoch: -1, BaseSequence: -1}
}

// Build encodes records as a batch that every client can read, with no leader epoch. There must
// be at least one, and their offsets must rise; gaps are kept.
func (c *Codecs) Build(h BatchHeader, records []Record) (Batch, error) {
	if len(records) == 0 {
		return nil, errors.New("a record batch needs at least one record")
	}
	first, last := records[0], records[len(records)-1]
	size := HeaderSize
	for _, r := range records {
		size += len(r.Key) + len(r.Value) + usualFraming
	}
	b, body := make(Batch, HeaderSize, min(size, maxExpandedBytes)), make([]byte, 0, 256)
	maxTimestamp := int64(noTimestamp)
	for i, r := range records {
		if i > 0 && (r.Offset <= records[i-1].Offset || uint64(r.Offset-first.Offset) > math.MaxInt32) {
			return nil, fmt.Errorf("record %d of a batch has offset %d after %d: offsets must rise, by less than 2^31 in all",
				i, r.Offset, records[i-1].Offset)
		}
		body = r.appendBody(body[:0], first)
		b = appendField(b, body)
		if len(b)-HeaderSize > maxExpandedBytes {
			return nil, errExpansion
		}
		maxTimestamp = max(maxTimestamp, r.Timestamp)
	}

	b.SetBaseOffset(first.Offset)
	b.SetLeaderEpoch(NoEpoch)
	b[magicAt] = magic
	b[flagsAt] = h.flags()
	b.putInt32(lastDeltaAt, int32(last.Offset-first.Offset))
	b.putInt64(baseTimestampAt, first.Timestamp)
	b.putInt64(maxTimestampAt, maxTimestamp)
	b.putInt64(producerIDAt, h.ProducerID)
	binary.BigEndian.PutUint16(b[producerEpochAt:], uint16(h.ProducerEpoch))
	b.putInt32(baseSequenceAt, h.BaseSequence)
	b.putInt32(countAt, int32(len(records)))
	if h.Codec != None {
		var err error
		b, err = c.compress(h.Codec, b[:HeaderSize:HeaderSize], b[HeaderSize:])
		if err != nil {
			return nil, err
		}
	}
	b.seal()
	return b, nil
}

func (h BatchHeader) flags() byte {
	flags := byte(h.Codec) & codecMask
	if h.Transactional {
		flags |= flagTransactional
	}
	if h.Control {
		flags |= flagControl
	}
	return flags
}

func (r Record) appendBody(dst []byte, first Record) []byte {
	dst = append(dst, 0)
	dst = binary.AppendVarint(dst, r.Timestamp-first.Timestamp)
	dst = binary.AppendVarint(dst, int64(r.Offset-first.Offset))
	dst = appendNullable(dst, r.Key)
	dst = appendNullable(dst, r.Value)
	dst = binary.AppendVarint(dst, int64(len(r.Headers)))
	for _, h := range r.Headers {
		dst = appendNullable(appendField(dst, h.Key), h.Value)
	}
	return dst
}

func appendField(dst, field []byte) []byte {
	return append(binary.AppendVarint(dst, int64(len(field))), field...)
}

func appendNullable(dst, field []byte) []byte {
	if field == nil {
		return binary.AppendVarint(dst, -1)
	}
	return appendField(dst, field)
}
