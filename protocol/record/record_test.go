package record

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/must"
)

func collect(t *testing.T, c *Codecs, b Batch) (records []Record) {
	t.Helper()
	err := c.Each(b, func(r Record) bool {
		kept := Record{r.Offset, r.Timestamp, bytes.Clone(r.Key), bytes.Clone(r.Value), nil}
		for _, h := range r.Headers {
			kept.Headers = append(kept.Headers, Header{bytes.Clone(h.Key), bytes.Clone(h.Value)})
		}
		records = append(records, kept)
		return true
	})
	if err != nil {
		t.Fatal(err)
	}
	return records
}

func noise(n int) []byte {
	b := make([]byte, n)
	must.Value(rand.NewChaCha8([32]byte{}).Read(b))
	return b
}

func TestHeaderFields(t *testing.T) {
	b := Batch(batchOf(LZ4, 3, make([]byte, 9), func(h *kmsg.RecordBatch) {
		h.Attributes |= 0x18
		h.FirstTimestamp, h.MaxTimestamp, h.LastOffsetDelta = 11, 12, 4
		h.ProducerID, h.ProducerEpoch, h.FirstSequence = 1<<40, 14, math.MaxInt32-1
	}))
	b.SetBaseOffset(1 << 33)
	b.SetLeaderEpoch(7)
	if err := b.Verify(); err != nil {
		t.Errorf("stamping broke the CRC: %v", err)
	}
	h := b[:HeaderSize:HeaderSize]
	got := fmt.Sprintln(h.BaseOffset(), h.LastOffset(), h.NextOffset(), h.LeaderEpoch(), h.Size(), h.Magic(), h.Codec(),
		h.LogAppendTime(), h.Transactional(), h.Control(), h.BaseTimestamp(), h.MaxTimestamp(),
		h.ProducerID(), h.ProducerEpoch(), h.BaseSequence(), h.LastSequence(), h.Count())
	const want = "8589934592 8589934596 8589934597 7 70 2 lz4 true true false 11 12 1099511627776 14 2147483646 2 3\n"
	if got != want {
		t.Errorf("got  %swant %s", got, want)
	}
	if got := Batch(batchOf(None, 3, nil)).LastSequence(); got != -1 {
		t.Errorf("last sequence without a producer is %d", got)
	}
}

func TestSplitAndVerify(t *testing.T) {
	b := batchWith(None, keyed(0, 0))
	if first, rest, err := Split(slices.Concat(b, []byte("rest"))); !bytes.Equal(first, b) || string(rest) != "rest" || err != nil {
		t.Errorf("split into %x and %q: %v", first, rest, err)
	}
	for i := range b {
		if _, _, err := Split(b[:i]); !errors.Is(err, ErrIncomplete) {
			t.Errorf("split of %d bytes: %v", i, err)
		}
		if err := Batch(b[:i]).Verify(); !errors.Is(err, kerr.CorruptMessage) {
			t.Errorf("verify of %d bytes: %v", i, err)
		}
		stamped := i < 8 || i >= 12 && i < 16
		if err := Batch(patched(b, i, b[i]^1)).Verify(); (err == nil) != stamped {
			t.Errorf("verify with byte %d flipped: %v", i, err)
		}
	}
	for _, length := range [][]byte{{0, 0, 0, 0}, {0, 0, 0, 48}, {0x80, 0, 0, 0}, {0x7f, 0xff, 0xff, 0xff}} {
		if _, _, err := Split(patched(b, 8, length...)); !errors.Is(err, kerr.CorruptMessage) {
			t.Errorf("split with length %x: %v", length, err)
		}
	}
}

func TestBuiltBatchesReadBack(t *testing.T) {
	records := []Record{
		{Offset: 100, Timestamp: now},
		{Offset: 101, Timestamp: now + 9, Key: []byte{}, Value: []byte{}},
		{Offset: 105, Timestamp: now - 9, Key: []byte("k"), Value: noise(150_000)},
		{Offset: 106, Timestamp: now, Value: bytes.Repeat([]byte("ab"), 100_000),
			Headers: []Header{{[]byte("null"), nil}, {[]byte{}, []byte("v")}}},
	}
	c := NewCodecs()
	for _, codec := range allCodecs {
		t.Run(codec.String(), func(t *testing.T) {
			b := must.Value(c.Build(BatchHeader{Codec: codec, ProducerID: 5, ProducerEpoch: 6, BaseSequence: 7, Transactional: true}, records))
			got := fmt.Sprint(b.Verify(), b.BaseOffset(), b.LastOffset(), b.LeaderEpoch(), b.MaxTimestamp()-now,
				b.ProducerID(), b.ProducerEpoch(), b.BaseSequence(), b.Transactional(), b.Control())
			if want := "<nil> 100 106 -1 9 5 6 7 true false"; got != want || b.Codec() != codec {
				t.Errorf("%s header is %s, want %s", b.Codec(), got, want)
			}
			if !reflect.DeepEqual(collect(t, c, b), records) {
				t.Error("Each gives other records")
			}
			if !reflect.DeepEqual(consume(t, b), records) {
				t.Error("franz-go reads other records")
			}
			var times []int64
			err := c.EachTime(b, func(o Offset, timestamp int64) bool {
				times = append(times, int64(o), timestamp-now)
				return o < 105
			})
			if want := []int64{100, 0, 101, 9, 105, -9}; err != nil || !slices.Equal(times, want) {
				t.Errorf("EachTime gave %v and %v, want %v", times, err, want)
			}
		})
	}
}

func consume(t *testing.T, b Batch) (records []Record) {
	t.Helper()
	fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{},
		&kmsg.FetchResponseTopicPartition{RecordBatches: b}, kgo.DefaultDecompressor(), nil)
	if fetched.Err != nil {
		t.Fatal(fetched.Err)
	}
	for _, r := range fetched.Records {
		got := Record{Offset(r.Offset), r.Timestamp.UnixMilli(), r.Key, r.Value, nil}
		for _, h := range r.Headers {
			got.Headers = append(got.Headers, Header{[]byte(h.Key), h.Value})
		}
		records = append(records, got)
	}
	return records
}

func TestBuildWritesTheFramingsThatJavaDoes(t *testing.T) {
	for codec, want := range map[Codec]string{Snappy: "82534e41505059000000000100000001", LZ4: "04224d18604082"} {
		b := must.Value(NewCodecs().Build(Plain(codec), []Record{{}}))
		if got := fmt.Sprintf("%x", b[HeaderSize:]); !strings.HasPrefix(got, want) {
			t.Errorf("%s is %s, want it to start with %s", codec, got, want)
		}
	}
}

func TestBuildRefusesImpossibleBatches(t *testing.T) {
	for name, records := range map[string][]Record{
		"no records":       nil,
		"repeated offset":  {{Offset: 3}, {Offset: 3}},
		"too wide a range": {{Offset: 0}, {Offset: 1 << 31}},
	} {
		if _, err := NewCodecs().Build(Plain(None), records); err == nil {
			t.Errorf("built a batch with %s", name)
		}
	}
	if _, err := NewCodecs().Build(Plain(5), []Record{{}}); err == nil {
		t.Error("built a batch with codec 5")
	}
}

func TestEachOnEmptyAndDamagedBatches(t *testing.T) {
	c := NewCodecs()
	for _, codec := range allCodecs {
		if got := collect(t, c, batchWith(codec)); got != nil {
			t.Errorf("%s: a batch that compaction emptied holds %v", codec, got)
		}
		b := batchOf(codec, 1, compressed(codec, varints(math.MaxInt32, 0, 0)))
		if err := c.Each(b, func(Record) bool { return true }); !errors.Is(err, kerr.InvalidRecord) {
			t.Errorf("%s: a cut-off record gives %v", codec, err)
		}
		if err := c.Each(b[:20], func(Record) bool { return true }); !errors.Is(err, kerr.CorruptMessage) {
			t.Errorf("%s: a cut-off header gives %v", codec, err)
		}
	}
}

func TestLZ4ChecksumsOfEveryLength(t *testing.T) {
	for n := 1; n < 70; n++ {
		var d lz4Decoder
		must.Value(0, d.reset(lz4With(noise(n), lz4.BlockChecksumOption(true))))
		block, err := d.next()
		if _, end := d.next(); err != nil || !bytes.Equal(block, noise(n)) || !errors.Is(end, io.EOF) {
			t.Errorf("%d bytes: read %x, %v, then %v", n, block, err, end)
		}
	}
}
