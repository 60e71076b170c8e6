package record

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"hash/crc32"
	"io"
	"math"
	"slices"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/must"
)

// The fixtures are encoded by kmsg and the codecs' own writers, so that no test checks this
// package against itself.

const (
	now  = 1_700_000_000_000
	hour = 3_600_000
)

var allCodecs = []Codec{None, Gzip, Snappy, LZ4, Zstd}

// defaults returns the rules of a topic with Kafka's default settings.
func defaults() Rules {
	return Rules{
		MaxBytes: 1_048_588, MaxDecompressedBytes: math.MaxInt32, AllowZstd: true,
		Now: now, BeforeMaxMs: math.MaxInt64, AfterMaxMs: hour,
	}
}

func varints(values ...int64) (b []byte) {
	for _, v := range values {
		b = binary.AppendVarint(b, v)
	}
	return b
}

// sizedRecord puts the right size before a body.
func sizedRecord(body ...[]byte) []byte {
	b := slices.Concat(body...)
	return append(varints(int64(len(b))), b...)
}

func encode(records ...kmsg.Record) (b []byte) {
	for _, r := range records {
		r.Length = 0
		b = append(b, sizedRecord(r.AppendTo(nil)[1:])...)
	}
	return b
}

// keyed returns a small record with the given deltas.
func keyed(offset int32, timestamp int64) kmsg.Record {
	return kmsg.Record{OffsetDelta: offset, TimestampDelta64: timestamp, Key: []byte("k"), Value: []byte("value")}
}

// batchOf wraps a payload in a header, which edits may spoil before length and CRC are set.
func batchOf(codec Codec, count int32, payload []byte, edits ...func(*kmsg.RecordBatch)) []byte {
	b := kmsg.RecordBatch{
		Magic: 2, Attributes: int16(codec), LastOffsetDelta: count - 1, FirstTimestamp: now, MaxTimestamp: now,
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: count, Records: payload,
	}
	for _, edit := range edits {
		edit(&b)
	}
	return sealed(b.AppendTo(nil))
}

func sealed(b []byte) []byte {
	binary.BigEndian.PutUint32(b[8:], uint32(len(b)-12))
	binary.BigEndian.PutUint32(b[17:], crc32.Checksum(b[21:], crc32.MakeTable(crc32.Castagnoli)))
	return b
}

func batchWith(codec Codec, records ...kmsg.Record) []byte {
	return batchOf(codec, int32(len(records)), compressed(codec, encode(records...)))
}

func compressed(codec Codec, b []byte) []byte {
	switch codec {
	case Gzip:
		return through(b, func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) })
	case Snappy:
		return snappy.Encode(nil, b)
	case LZ4:
		return lz4With(b)
	case Zstd:
		return through(b, func(w io.Writer) io.WriteCloser {
			return must.Value(zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<17), zstd.WithZeroFrames(true)))
		})
	}
	return b
}

func lz4With(b []byte, options ...lz4.Option) []byte {
	return through(b, func(w io.Writer) io.WriteCloser {
		z := lz4.NewWriter(w)
		must.Value(0, z.Apply(append([]lz4.Option{lz4.BlockSizeOption(lz4.Block64Kb)}, options...)...))
		return z
	})
}

func through(b []byte, open func(io.Writer) io.WriteCloser) []byte {
	var out bytes.Buffer
	w := open(&out)
	must.Value(w.Write(b))
	must.Value(0, w.Close())
	return out.Bytes()
}

// xerial frames b as Java does, in blocks of the given size.
func xerial(b []byte, blockSize int) []byte {
	out := []byte{0x82, 'S', 'N', 'A', 'P', 'P', 'Y', 0, 0, 0, 0, 1, 0, 0, 0, 1}
	for chunk := range slices.Chunk(b, blockSize) {
		block := snappy.Encode(nil, chunk)
		out = append(binary.BigEndian.AppendUint32(out, uint32(len(block))), block...)
	}
	return out
}

// zstdStored makes a frame of one uncompressed block that announces a window of 2^windowLog.
func zstdStored(b []byte, windowLog byte) []byte {
	header := len(b)<<3 | 1
	return append([]byte{0x28, 0xb5, 0x2f, 0xfd, 0, (windowLog - 10) << 3, byte(header), byte(header >> 8), byte(header >> 16)}, b...)
}

// patched returns a copy of b with the bytes from at on replaced; a negative at counts from the end.
func patched(b []byte, at int, with ...byte) []byte {
	b = slices.Clone(b)
	copy(b[(at+len(b))%len(b):], with)
	return b
}
