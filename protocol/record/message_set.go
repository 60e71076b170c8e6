package record

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/protocol/errcode"
)

// This file converts between batches and message sets, which are formats 0 and 1. Clients from before Kafka 0.11 use them,
// and Kafka served them until 4.0. They are never stored.
//
// A message is its offset (8 bytes), size (4), CRC (4), format (1), attributes (1), in format 1 a timestamp (8), its key and its
// value. The value of a compressed message is a message set.

const (
	// The parts of a message's attributes.
	messageCodecMask, messageAppendTime = 0x07, 0x08

	// maxMessageSetBytes bounds a produced message set, decompressed, because it is converted in memory.
	maxMessageSetBytes = quickBytes
)

var (
	errBadMessage  = errcode.New(kerr.CorruptMessage, "a message's size or CRC does not fit its fields")
	errMixedSet    = errcode.New(kerr.InvalidRecord, "a compressed message must be alone, and hold plain messages of its own format")
	errEmptySet    = errcode.New(kerr.InvalidRecord, "the message set has no whole message")
	errZstdMessage = errcode.New(kerr.UnsupportedCompressionType, "formats 0 and 1 have no zstd: use a client for Kafka 2.1 or later")
	errLargeSet    = errcode.New(kerr.MessageTooLarge, "the message set is too large to convert: send smaller ones")
)

type message struct {
	Record
	format int8
	codec  Codec
}

// eachMessage calls f with the whole messages of a set. As in Kafka, a message that is cut off ends the set.
func eachMessage(set []byte, f func(message) error) error {
	for outer := (kbin.Reader{Src: set}); ; {
		outer.Int64() // The offset is the broker's to choose.
		size := outer.Int32()
		if !outer.Ok() || int(size) > len(outer.Src) {
			return nil
		}
		r := kbin.Reader{Src: outer.Span(max(int(size), 0))}
		sum := r.Uint32()
		isIntact := sum == crc32.ChecksumIEEE(r.Src)
		m := message{format: r.Int8(), codec: Codec(r.Int8() & messageCodecMask), Record: Record{Timestamp: noTimestamp}}
		if m.format == 1 {
			m.Timestamp = r.Int64()
		}
		m.Key, m.Value = r.NullableBytes(), r.NullableBytes()
		if !isIntact || !r.Ok() || len(r.Src) > 0 || m.format != 0 && m.format != 1 {
			return errBadMessage
		}
		if err := f(m); err != nil {
			return err
		}
	}
}

// FromMessageSet converts one partition's bytes of a Produce request to a batch with the same codec, which is still to be checked.
// Bytes that are in format 2 already come back as they are.
func (c *Codecs) FromMessageSet(set []byte) (Batch, error) {
	if len(set) > magicAt && set[magicAt] == magic {
		return set, nil
	}
	limit := min(maxMessageSetBytes, cmp.Or(c.maxUnstreamable, maxMessageSetBytes))
	if len(set) > limit {
		return nil, errLargeSet
	}
	c.lanes.quick <- struct{}{}
	defer func() { <-c.lanes.quick }()

	var records []Record
	add := func(m message) {
		m.Offset = Offset(len(records))
		records = append(records, m.Record)
	}
	codec := None
	err := eachMessage(set, func(outer message) error {
		switch {
		case codec != None || outer.codec != None && len(records) > 0:
			return errMixedSet
		case outer.codec == None:
			add(outer)
			return nil
		}
		codec = outer.codec
		inner, err := c.unwrap(outer, limit)
		if err != nil {
			return err
		}
		return eachMessage(inner, func(m message) error {
			if m.codec != None || m.format != outer.format {
				return errMixedSet
			}
			add(m)
			return nil
		})
	})
	switch {
	case err != nil:
		return nil, err
	case len(records) == 0:
		return nil, errEmptySet
	}
	return c.Build(Plain(codec), records)
}

// unwrap decompresses the value of a message, to at most limit bytes.
func (c *Codecs) unwrap(m message, limit int) (set []byte, _ error) {
	b := append(make(Batch, HeaderSize, HeaderSize+len(m.Value)), m.Value...)
	b[flagsAt] = Plain(m.codec).flags()
	switch compressed := b[HeaderSize:]; {
	case m.codec == Zstd:
		return nil, errZstdMessage
	case m.codec == Snappy && largestSnappyBlock(compressed) > limit:
		return nil, errLargeSet
	case m.codec == LZ4 && m.format == 0:
		repairLZ4Header(compressed)
	}
	s, err := c.scan(b)
	if err != nil {
		return nil, err
	}
	defer c.release(s)
	for s.limit = limit; s.more(); {
		set = append(set, s.take(len(s.window))...)
	}
	if errors.Is(s.err, errNotQuick) {
		return nil, errLargeSet
	}
	return set, s.err
}

// repairLZ4Header sets the checksum of a frame's descriptor, which clients computed wrongly in format 0 (KIP-57).
func repairLZ4Header(frame []byte) {
	end := len(lz4Magic) + 2
	if len(frame) > end && frame[len(lz4Magic)]&lz4ContentSize != 0 {
		end += 8
	}
	if len(frame) > end {
		frame[end] = byte(xxh32(frame[len(lz4Magic):end]) >> 8)
	}
}

// MessageSet is a message set that is being made from stored batches. Its messages are not compressed.
type MessageSet struct {
	Format int8   // 0 or 1
	From   Offset // of the first record that is wanted
	// Limit is the size that the set stays within, unless its first message is larger.
	Limit int
	Bytes []byte
}

// AppendTo converts a stored batch, and reports whether all of it has fitted. Headers and markers are dropped, as the old formats
// have neither.
func (c *Codecs) AppendTo(set *MessageSet, b Batch) (fitted bool, _ error) {
	switch {
	case b.Control():
		return true, nil
	case b.Codec() == Zstd:
		return false, errZstdMessage
	}
	fitted = true
	err := c.EachView(b, func(v View) bool {
		if v.Offset < set.From {
			return true
		}
		longer := appendMessage(set.Bytes, set.Format, v, b.LogAppendTime())
		fitted = len(longer) <= set.Limit || len(set.Bytes) == 0
		if fitted {
			set.Bytes = longer
		}
		return fitted
	})
	return fitted, err
}

func appendMessage(dst []byte, format int8, v View, appendTime bool) []byte {
	start := len(dst)
	dst = kbin.AppendInt64(dst, int64(v.Offset))
	dst = kbin.AppendInt64(dst, 0) // for the size and the CRC
	switch {
	case format == 0:
		dst = append(dst, 0, 0)
	case appendTime:
		dst = kbin.AppendInt64(append(dst, 1, messageAppendTime), v.Timestamp)
	default:
		dst = kbin.AppendInt64(append(dst, 1, 0), v.Timestamp)
	}
	dst = kbin.AppendNullableBytes(kbin.AppendNullableBytes(dst, v.Key), v.Value)
	sealMessage(dst[start:])
	return dst
}

// sealMessage fills in a message's size and CRC.
func sealMessage(m []byte) {
	const sizeAt, sumAt = 8, 12
	binary.BigEndian.PutUint32(m[sizeAt:], uint32(len(m)-sumAt))
	binary.BigEndian.PutUint32(m[sumAt:], crc32.ChecksumIEEE(m[magicAt:]))
}
