package record

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol/errcode"
)

// An answer is the error code with which Apache Kafka 4.4.0 meets a partition's bytes.
type answer struct {
	name    string
	records []byte
	rules   func(*Rules) // changes to the defaults, or nil
	want    *kerr.Error  // nil: accepted
}

var (
	corrupt = kerr.CorruptMessage
	invalid = kerr.InvalidRecord
	badTime = kerr.InvalidTimestamp
	unknown = kerr.UnknownServerError
)

func compacted(r *Rules)     { r.RequireKeys = true }
func appendTime(r *Rules)    { r.LogAppendTime = true }
func lastHour(r *Rules)      { r.BeforeMaxMs = hour }
func version6(r *Rules)      { r.AllowZstd = false }
func smallBatches(r *Rules)  { r.MaxBytes = 87 }
func smallExpanded(r *Rules) { r.MaxDecompressedBytes = 12 }

func TestCheckAnswersAsKafkaDoes(t *testing.T) {
	expect(t, slices.Concat(framingAnswers(), recordAnswers(), codecAnswers()))
}

func TestCheckWhereItDiffersFromKafka(t *testing.T) { expect(t, ownAnswers()) }

func expect(t *testing.T, answers []answer) {
	codecs := NewCodecs() // shared, so that a decoder is seen to recover from the case before
	for _, a := range answers {
		rules := defaults()
		if a.rules != nil {
			a.rules(&rules)
		}
		b, err := codecs.Check(slices.Clone(a.records), rules)
		if got := kerr.TypedErrorForCode(errcode.Of(err)); got != a.want {
			t.Errorf("%s: got %v (%v), want %v", a.name, got, err, a.want)
		}
		if err == nil {
			if err := b.Verify(); err != nil {
				t.Errorf("%s: accepted, but %v", a.name, err)
			}
		}
	}
}

func framingAnswers() []answer {
	type header = kmsg.RecordBatch
	two := encode(keyed(0, 0), keyed(1, 0))
	good := batchOf(None, 2, two) // 87 bytes
	with := func(edit func(*header)) []byte { return batchOf(None, 2, two, edit) }
	three := batchWith(None, keyed(0, 0), keyed(1, 0), keyed(2, 0))
	badCRC := func(b []byte) []byte { return patched(b, 17, 0, 0, 0, 0) }
	legacy := func(b []byte) []byte {
		binary.BigEndian.PutUint32(b[8:], uint32(len(b)-12))
		binary.BigEndian.PutUint32(b[12:], crc32.ChecksumIEEE(b[16:]))
		return b
	}
	zstd := batchWith(Zstd, keyed(0, 0))
	return []answer{
		{"good", good, nil, nil},
		{"empty", []byte{}, nil, invalid},
		{"11 bytes", good[:11], nil, invalid},
		{"16 bytes", good[:16], nil, invalid},
		{"last byte missing", good[:len(good)-1], nil, invalid},
		{"negative length", patched(good, 8, 0xff), nil, corrupt},
		{"length 13", patched(good, 11, 13)[:25], nil, corrupt},
		{"one byte short of a header", sealed(slices.Clone(good[:60])), nil, corrupt},
		{"11 trailing bytes", slices.Concat(good, make([]byte, 11)), nil, nil},
		{"12 trailing zeros", slices.Concat(good, make([]byte, 12)), nil, corrupt},
		{"a cut-off second batch", slices.Concat(good, good[:70]), nil, nil},
		{"two batches", slices.Concat(good, good), nil, invalid},
		{"format 0", legacy((&kmsg.MessageV0{Value: []byte("v")}).AppendTo(nil)), nil, invalid},
		{"format 1", legacy((&kmsg.MessageV1{Magic: 1, Value: []byte("v")}).AppendTo(nil)), nil, invalid},
		{"format 3", patched(good, 16, 3), nil, corrupt},
		{"format -1", patched(good, 16, 0xff), nil, corrupt},
		{"bad CRC", badCRC(good), nil, corrupt},
		{"base offset 1", with(func(h *header) { h.FirstOffset = 1 }), nil, invalid},
		{"base offset 1 and bad CRC", badCRC(with(func(h *header) { h.FirstOffset = 1 })), nil, invalid},
		{"any leader epoch", with(func(h *header) { h.PartitionLeaderEpoch = 99 }), nil, nil},
		{"no records", batchOf(None, 0, nil), nil, invalid},
		{"negative count", batchOf(None, -1, two), nil, invalid},
		{"last delta too high", with(func(h *header) { h.LastOffsetDelta = 2 }), nil, invalid},
		{"last delta too low", with(func(h *header) { h.LastOffsetDelta = 0 }), nil, invalid},
		{"control batch", with(func(h *header) { h.Attributes = 0x20 }), nil, invalid},
		{"unused attribute bits", with(func(h *header) { h.Attributes = 0x4080 }), nil, nil},
		{"producer without a sequence", with(func(h *header) { h.ProducerID, h.ProducerEpoch = 0, 0 }), nil, invalid},
		{"codec 5", batchOf(5, 2, two), nil, unknown},
		{"codec 7 and bad CRC", badCRC(batchOf(7, 2, two)), nil, corrupt},
		{"codec 7 in version 6", badCRC(batchOf(7, 2, two)), version6, unknown},
		{"zstd in version 6", zstd, version6, kerr.UnsupportedCompressionType},
		{"zstd twice in version 6", slices.Concat(zstd, zstd), version6, kerr.UnsupportedCompressionType},
		{"at the size limit", good, smallBatches, nil},
		{"a byte above it", good, func(r *Rules) { r.MaxBytes = 86 }, kerr.MessageTooLarge},
		{"too large and bad CRC", badCRC(three), smallBatches, kerr.MessageTooLarge},
	}
}

// recordAnswers are the same in every codec, except where they say otherwise.
func recordAnswers() (answers []answer) {
	one, two := encode(keyed(0, 0)), encode(keyed(0, 0), keyed(1, 0))
	start := varints(0, 0, 0) // attributes and deltas
	keyless := kmsg.Record{Value: []byte("v")}
	for _, codec := range allCodecs {
		raw := func(count int32, b []byte, edits ...func(*kmsg.RecordBatch)) []byte {
			return batchOf(codec, count, compressed(codec, b), edits...)
		}
		body := func(parts ...[]byte) []byte { return raw(1, sizedRecord(parts...)) }
		at := func(timestamp int64) []byte {
			return raw(1, one, func(h *kmsg.RecordBatch) { h.FirstTimestamp, h.MaxTimestamp = timestamp, timestamp })
		}
		claimsAppendTime := raw(1, one, func(h *kmsg.RecordBatch) { h.Attributes |= 0x08 })
		ifCompressed := func(code *kerr.Error) *kerr.Error {
			if codec == None {
				return nil
			}
			return code
		}
		for _, a := range []answer{
			{"good", raw(2, two), nil, nil},
			{"no bytes for a record", raw(1, nil), nil, invalid},
			{"fewer records than announced", raw(3, two), nil, invalid},
			{"more records than announced", raw(1, two), nil, invalid},
			{"a byte after the records", raw(2, append(slices.Clone(two), 0)), nil, invalid},
			{"cut inside a value", raw(2, two[:len(two)-3]), nil, invalid},
			{"last byte missing", raw(2, two[:len(two)-1]), nil, invalid},
			{"a byte after the headers", body(start, varints(-1, -1, 0, 0)), nil, invalid},
			{"key beyond the record", body(start, varints(50, -1, 0)), nil, invalid},
			{"key length -2", body(start, varints(-2, -1, 0)), nil, nil},
			{"six-byte length", body(start, []byte{0x80, 0x80, 0x80, 0x80, 0x80, 0}, varints(-1, 0)), nil, invalid},
			{"five-byte length", body(start, []byte{0x80, 0x80, 0x80, 0x80, 0}, varints(-1, 0)), nil, nil},
			{"negative header count", body(start, varints(-1, -1, -1)), nil, invalid},
			{"headers missing", body(start, varints(-1, -1, 1<<30)), nil, invalid},
			{"null header key", body(start, varints(-1, -1, 1, -1, -1)), nil, invalid},
			{"empty header key, null value", body(start, varints(-1, -1, 1, 0, -1)), nil, nil},
			{"record attributes", body([]byte{0xff}, varints(0, 0, -1, -1, 0)), nil, nil},
			{"offset deltas out of order", batchWith(codec, keyed(7, 0), keyed(-1, 0)), nil, ifCompressed(unknown)},
			{"offset deltas with a gap", batchWith(codec, keyed(0, 0), keyed(2, 0)), nil, ifCompressed(unknown)},
			{"negative record size", raw(1, patched(one, 0, 1)), nil, invalid},
			{"record size 0", raw(1, varints(0)), nil, invalid},
			{"null key", batchWith(codec, keyless), nil, nil},
			{"null key, compacted", batchWith(codec, keyless), compacted, invalid},
			{"empty key, compacted", batchWith(codec, kmsg.Record{Key: []byte{}}), compacted, nil},
			{"null key and a bad time", batchWith(codec, keyless, keyed(1, 2*hour)), compacted, badTime},
			{"both in one record", batchWith(codec, kmsg.Record{TimestampDelta64: 2 * hour}), compacted, invalid},
			{"a bad time, then a cut", raw(2, encode(keyed(0, 2*hour))), nil, invalid},
			{"two hours ahead", at(now + 2*hour), nil, badTime},
			{"two hours ahead, append time", at(now + 2*hour), appendTime, nil},
			{"two hours ago", at(now - 2*hour), lastHour, badTime},
			{"no time", at(-1), lastHour, nil},
			{"time -2", at(-2), nil, nil},
			{"claims append time", claimsAppendTime, nil, nil},
			{"claims append time, append time", claimsAppendTime, appendTime, badTime},
			{"records at the decompressed limit", raw(2, two), smallExpanded, nil},
			{"a record above it", batchWith(codec, kmsg.Record{Value: []byte("7 bytes")}), smallExpanded, ifCompressed(invalid)},
		} {
			a.name = codec.String() + ": " + a.name
			answers = append(answers, a)
		}
	}
	return answers
}

func codecAnswers() (answers []answer) {
	first, second := encode(keyed(0, 0)), encode(keyed(1, 0))
	two := slices.Concat(first, second)
	add := func(codec Codec, name string, want *kerr.Error, payload ...[]byte) {
		answers = append(answers, answer{codec.String() + ": " + name, batchOf(codec, 2, slices.Concat(payload...)), nil, want})
	}
	junk := []byte("this is not compressed")
	for _, codec := range allCodecs[1:] {
		whole := compressed(codec, two)
		add(codec, "junk", unknown, junk)
		add(codec, "half of the stream", unknown, whole[:len(whole)/2])
	}

	gzip := compressed(Gzip, two)
	add(Gzip, "nothing", unknown)
	add(Gzip, "two members", nil, compressed(Gzip, first), compressed(Gzip, second))
	add(Gzip, "junk after it", nil, gzip, junk)
	add(Gzip, "bad checksum", unknown, patched(gzip, -8, 0, 0, 0, 0))
	add(Gzip, "trailer cut off", unknown, gzip[:len(gzip)-1])

	framed := xerial(two, 1<<15)
	add(Snappy, "nothing", unknown)
	add(Snappy, "junk after a raw block", unknown, compressed(Snappy, two), junk)
	add(Snappy, "a raw block announces 1 GiB", unknown, binary.AppendUvarint(nil, 1<<30), junk)
	add(Snappy, "xerial", nil, framed)
	add(Snappy, "xerial in blocks of one byte", nil, xerial(two, 1))
	add(Snappy, "xerial twice", nil, xerial(first, 1<<15), xerial(second, 1<<15))
	add(Snappy, "xerial of version 0", nil, patched(framed, 11, 0))
	add(Snappy, "xerial with little-endian versions", nil, patched(framed, 8, 1, 0, 0, 0, 1, 0, 0, 0))
	add(Snappy, "xerial header alone", invalid, framed[:16])
	add(Snappy, "xerial cut off", unknown, framed[:len(framed)-1])
	add(Snappy, "xerial and three bytes", nil, framed, junk[:3])
	add(Snappy, "an S2 repeat", unknown, []byte{26, 16 << 2}, two[:17], []byte{0x01, 13, 0x01, 0, 0}, two[25:])

	frame := lz4With(two, lz4.ChecksumOption(false))
	summed := lz4With(two, lz4.ChecksumOption(false), lz4.BlockChecksumOption(true))
	add(LZ4, "nothing", unknown)
	add(LZ4, "every option", nil, lz4With(two, lz4.BlockChecksumOption(true), lz4.SizeOption(26), lz4.BlockSizeOption(lz4.Block4Mb)))
	add(LZ4, "bad header checksum", unknown, patched(frame, 6, 0x1a))
	add(LZ4, "linked blocks", unknown, patched(frame, 4, 0x40, 0x40, 0xc0))
	add(LZ4, "legacy frame", unknown, lz4With(two, lz4.LegacyOption(true)))
	add(LZ4, "bad block checksum", unknown, patched(summed, -8, 0, 0, 0, 0))
	add(LZ4, "bad content checksum", nil, patched(lz4With(two), -4, 0, 0, 0, 0))
	add(LZ4, "no end mark", unknown, frame[:len(frame)-4])
	add(LZ4, "junk after it", nil, frame, junk)
	add(LZ4, "two frames", invalid, lz4With(first), lz4With(second))

	zstd := compressed(Zstd, two)
	add(Zstd, "nothing", invalid)
	add(Zstd, "two frames", nil, compressed(Zstd, first), compressed(Zstd, second))
	add(Zstd, "junk after it", unknown, zstd, junk)
	add(Zstd, "bad checksum", unknown, patched(zstd, -4, 0, 0, 0, 0))
	add(Zstd, "a window of 128 MiB", nil, zstdStored(two, 27))
	add(Zstd, "a window of 256 MiB", unknown, zstdStored(two, 28))
	return answers
}

func ownAnswers() []answer {
	one := encode(keyed(0, 0))
	good := batchOf(None, 1, one)
	answers := []answer{
		// Kafka never answers.
		{"null", nil, nil, invalid},
		// Kafka trips over these lengths, and answers UNKNOWN_SERVER_ERROR.
		{"length 14", patched(good, 11, 14)[:26], nil, corrupt},
		{"greatest length", patched(good, 8, 0x7f, 0xff, 0xff, 0xff), nil, invalid},
	}
	for _, codec := range allCodecs[1:] {
		// Kafka stores these, though its consumer's parser refuses them.
		for name, size := range map[string]int64{"too small": 11, "too large": 13} {
			payload := compressed(codec, patched(one, 0, varints(size)...))
			answers = append(answers, answer{codec.String() + ": record size " + name, batchOf(codec, 1, payload), nil, invalid})
		}
	}
	return answers
}
