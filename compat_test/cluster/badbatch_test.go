package cluster_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

func TestBadBatchesAreRefusedAndNotStored(t *testing.T) {
	t.Parallel()
	testBadBatches(t, kserve.Start(t, kserve.Options{Brokers: 1}))
}

// defaultMaxBatchBytes is Kafka's default for max.message.bytes.
const defaultMaxBatchBytes = 1_048_588

type badBatch struct {
	name    string
	records []byte
	want    *kerr.Error
	version int16 // of Produce; 0 for a recent one
}

func badBatches(t *testing.T) []badBatch {
	type batch = kmsg.RecordBatch
	// sealed changes a good batch and then gives it a true length and CRC; patched does not.
	sealed := func(changes ...func(*batch)) []byte {
		b := raw.NewBatch("one", "two", strings.Repeat("three", 100))
		for _, change := range changes {
			change(&b)
		}
		return raw.Seal(b)
	}
	good := sealed()
	patched := func(at int, with ...byte) []byte {
		b := slices.Clone(good)
		copy(b[at:], with)
		return b
	}
	length := func(n int) []byte { return patched(8, binary.BigEndian.AppendUint32(nil, uint32(n))...) }
	count := func(n int32) func(*batch) {
		return func(b *batch) { b.NumRecords, b.LastOffsetDelta = n, n-1 }
	}
	only := func(record ...byte) func(*batch) {
		return func(b *batch) { b.Records, b.NumRecords, b.LastOffsetDelta = record, 1, 0 }
	}
	compress := func(codec kgo.CompressionCodec) func(*batch) {
		return func(b *batch) {
			compressor, err := kgo.DefaultCompressor(codec)
			must.NoError(t, err)
			records, id := compressor.Compress(new(bytes.Buffer), b.Records)
			b.Records, b.Attributes = records, int16(id)
		}
	}
	garbage := func(codec int16) func(*batch) {
		return func(b *batch) { b.Attributes, b.Records = codec, bytes.Repeat([]byte{0x7f}, 64) }
	}
	gzip := compress(kgo.GzipCompression())
	tomorrow := func(b *batch) {
		b.FirstTimestamp = time.Now().Add(24 * time.Hour).UnixMilli()
		b.MaxTimestamp = b.FirstTimestamp
	}

	return []badBatch{
		{name: "a flipped bit in a record", records: patched(len(good)-2, good[len(good)-2]^1), want: kerr.CorruptMessage},
		{name: "a flipped bit in the CRC", records: patched(17, good[17]^1), want: kerr.CorruptMessage},
		{name: "one byte too large", records: batchOfSize(defaultMaxBatchBytes + 1), want: kerr.MessageTooLarge},

		{name: "no bytes", records: []byte{}, want: kerr.InvalidRecord},
		{name: "cut inside the length", records: good[:10], want: kerr.InvalidRecord},
		{name: "cut inside the header", records: good[:40], want: kerr.InvalidRecord},
		{name: "the last byte missing", records: good[:len(good)-1], want: kerr.InvalidRecord},
		{name: "two batches", records: slices.Concat(good, good), want: kerr.InvalidRecord},
		{name: "a negative length", records: length(-1), want: kerr.CorruptMessage},
		{name: "a length below any header", records: length(5), want: kerr.CorruptMessage},
		{name: "a length beyond the bytes", records: length(1 << 30), want: kerr.InvalidRecord},
		{name: "format 1", records: patched(16, 1), want: kerr.InvalidRecord},
		{name: "format 3", records: patched(16, 3), want: kerr.CorruptMessage},

		{name: "a base offset", records: sealed(func(b *batch) { b.FirstOffset = 7 }), want: kerr.InvalidRecord},
		{name: "a last offset delta beyond the count", records: sealed(func(b *batch) { b.LastOffsetDelta++ }), want: kerr.InvalidRecord},
		{name: "no records", records: sealed(only(), count(0)), want: kerr.InvalidRecord},
		{name: "fewer records than counted", records: sealed(count(4)), want: kerr.InvalidRecord},
		{name: "more records than counted", records: sealed(count(2)), want: kerr.InvalidRecord},
		{name: "a control batch", records: sealed(func(b *batch) { b.Attributes = 0x20 }), want: kerr.InvalidRecord},
		{name: "a producer id without a sequence", records: sealed(func(b *batch) { b.ProducerID, b.ProducerEpoch = 1, 0 }), want: kerr.InvalidRecord},
		{name: "a timestamp of tomorrow", records: sealed(tomorrow), want: kerr.InvalidTimestamp},

		// A record is its length, attributes, time delta, offset delta, key, value and headers, in zigzag varints.
		{name: "a record longer than its batch", records: sealed(only(100, 0, 0, 0, 1, 1, 0)), want: kerr.InvalidRecord},
		{name: "a key longer than its record", records: sealed(only(12, 0, 0, 0, 100, 1, 0)), want: kerr.InvalidRecord},
		{name: "a negative header count", records: sealed(only(12, 0, 0, 0, 1, 1, 1)), want: kerr.InvalidRecord},
		{name: "a null header key", records: sealed(only(16, 0, 0, 0, 1, 1, 2, 1, 1)), want: kerr.InvalidRecord},
		{name: "a byte after a record's headers", records: sealed(only(14, 0, 0, 0, 1, 1, 0, 0)), want: kerr.InvalidRecord},

		{name: "gzip with more records than counted", records: sealed(count(2), gzip), want: kerr.InvalidRecord},
		{name: "gzip with a timestamp of tomorrow", records: sealed(tomorrow, gzip), want: kerr.InvalidTimestamp},
		{name: "not gzip", records: sealed(garbage(1)), want: kerr.UnknownServerError},
		{name: "not snappy", records: sealed(garbage(2)), want: kerr.UnknownServerError},
		{name: "not lz4", records: sealed(garbage(3)), want: kerr.UnknownServerError},
		{name: "not zstd", records: sealed(garbage(4)), want: kerr.UnknownServerError},
		{name: "an unknown codec", records: sealed(garbage(5)), want: kerr.UnknownServerError},
		{name: "zstd before Produce 7", records: sealed(compress(kgo.ZstdCompression())), version: 6, want: kerr.UnsupportedCompressionType},
	}
}

// batchOfSize returns a good batch of exactly that size, which is near 1 MiB.
func batchOfSize(size int) []byte {
	overhead := len(raw.Seal(raw.NewBatch(strings.Repeat("x", size-100)))) - (size - 100)
	return raw.Seal(raw.NewBatch(strings.Repeat("x", size-overhead)))
}

func testBadBatches(t *testing.T, c *rig.Cluster) {
	const topic = "bad-batches"
	ctx := rig.Context(t)
	clustertest.CreateTopic(t, c, raw.Topic{Name: topic, Partitions: 1, Factor: 1})
	conn := clustertest.Dial(t, c, c.Addrs()[0]) // one for all: a bad batch does not cost the connection
	accept := func(records []byte, want int64) {
		t.Helper()
		offset, err := conn.Produce(ctx, raw.ProduceRequest(topic, -1, rig.Patience, records))
		if err != nil || offset != want {
			t.Fatalf("a good batch got offset %d and error %v, want offset %d", offset, err, want)
		}
	}

	accept(raw.Seal(raw.NewBatch("before")), 0)
	before := clustertest.ReadReplicas(t, c, topic, 0)
	for _, tc := range badBatches(t) {
		req := raw.ProduceRequest(topic, -1, rig.Patience, tc.records)
		if tc.version != 0 {
			req.Version = tc.version
		}
		if offset, err := conn.Produce(ctx, req); !errors.Is(err, tc.want) || offset != -1 {
			t.Errorf("%s: got offset %d and %v, want offset -1 and %s", tc.name, offset, err, tc.want.Message)
		}
		if after := clustertest.ReadReplicas(t, c, topic, 0); !slices.Equal(after, before) {
			t.Errorf("%s: the segment changed", tc.name)
			before = after
		}
	}
	accept(batchOfSize(defaultMaxBatchBytes), 1)
	if stored := clustertest.StoredBatches(t, c, topic, 0); len(stored) != 2 {
		t.Errorf("%d batches are stored, want the 2 good ones", len(stored))
	}
}
