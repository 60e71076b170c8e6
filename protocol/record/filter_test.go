package record

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

func mustBuild(t *testing.T, c *Codecs, codec Codec, records ...Record) Batch {
	t.Helper()
	b, err := c.Build(BatchHeader{Codec: codec, ProducerID: 7, BaseSequence: 3}, records)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func describe(t *testing.T, c *Codecs, b Batch) (records []string) {
	t.Helper()
	err := c.Each(b, func(r Record) bool {
		records = append(records, fmt.Sprintf("%d at %d: %s=%s %s", r.Offset, r.Timestamp, r.Key, r.Value, r.Headers))
		return true
	})
	if err = errors.Join(err, b.Verify()); err != nil {
		t.Fatal(err)
	}
	return records
}

func TestFilter(t *testing.T) {
	c := NewCodecs()
	for codec := range Zstd + 1 {
		b := mustBuild(t, c, codec,
			Record{Offset: 10, Timestamp: 500, Key: []byte("a"), Value: []byte("1")},
			Record{Offset: 11, Timestamp: -1, Key: []byte("b"), Value: bytes.Repeat([]byte("x"), 100_000), Headers: []Header{{[]byte("h"), nil}}},
			Record{Offset: 12, Timestamp: 300, Key: []byte("c")},
			Record{Offset: 13, Timestamp: 900, Key: []byte("d"), Value: []byte{}})
		all := describe(t, c, b)
		// Each step filters the result of the one before.
		for i, step := range []struct {
			from, to                       Offset
			horizon, wantHorizon, wantTime int64
			changed                        bool
		}{
			{from: 10, to: 14, wantTime: 900},
			{from: 10, to: 14, horizon: 7000, wantHorizon: 7000, wantTime: 900, changed: true},
			{from: 10, to: 14, horizon: 8000, wantHorizon: 7000, wantTime: 900},
			{from: 11, to: 13, horizon: 8000, wantHorizon: 7000, wantTime: 300, changed: true},
			{from: 11, to: 12, horizon: 8000, wantTime: -1, changed: true},
			{from: 11, to: 11, horizon: 8000, wantTime: -1, changed: true},
		} {
			got, changed, err := c.Filter(b, Filter{Horizon: step.horizon, Keep: func(k Key) bool { return k.Offset >= step.from && k.Offset < step.to }})
			if err != nil {
				t.Fatal(err)
			}
			horizon, has := got.DeleteHorizon()
			switch {
			case changed != step.changed, !slices.Equal(describe(t, c, got), all[step.from-10:step.to-10]):
				t.Errorf("%s, step %d: changed is %v, with %d records", codec, i, changed, got.Count())
			case has != (step.wantHorizon > 0), has && horizon != step.wantHorizon, got.MaxTimestamp() != step.wantTime:
				t.Errorf("%s, step %d: horizon %d, %v and greatest time %d", codec, i, horizon, has, got.MaxTimestamp())
			case got.BaseOffset() != 10, got.NextOffset() != 14, got.LastSequence() != 6, got.Count() > 0 && got.Codec() != codec:
				t.Errorf("%s, step %d: header %x", codec, i, got[:HeaderSize])
			}
			b = got
		}
		if len(b) != HeaderSize || b.Codec() != None {
			t.Errorf("%s: the empty batch is %x", codec, b)
		}
	}
}

func storing(to Compression, maxBytes int) Rules {
	return Rules{MaxBytes: maxBytes, MaxDecompressedBytes: math.MaxInt32, AllowZstd: true, Recompress: true, Compression: to}
}

func TestCheckStoresInTheTopicsCodec(t *testing.T) {
	c := NewCodecs()
	var records []Record
	for i := range 3000 {
		records = append(records, Record{Offset: Offset(i), Value: fmt.Appendf(nil, "the square of %d is %d, as it always was", i, i*i)})
	}
	plain := mustBuild(t, c, None, records...)
	sizes := map[Compression]int{}
	for _, to := range []Compression{{None, 0}, {Gzip, -1}, {Gzip, 1}, {Gzip, 9}, {Snappy, 0}, {LZ4, 9}, {LZ4, 17}, {Zstd, -5}, {Zstd, 3}} {
		for _, from := range []Codec{to.Codec, (to.Codec + 1) % (Zstd + 1), (to.Codec + 3) % (Zstd + 1)} {
			sent := mustBuild(t, c, from, records...)
			got, err := c.Check(sent, storing(to, 1<<20))
			if err != nil || got.Verify() != nil || got.Codec() != to.Codec || (&got[0] == &sent[0]) != (from == to.Codec) {
				t.Fatalf("%s to %v: %v", from, to, err)
			}
			read, err := kgo.DefaultDecompressor().Decompress(got[HeaderSize:], kgo.CompressionCodecType(to.Codec))
			if err != nil || !bytes.Equal(read, plain[HeaderSize:]) {
				t.Errorf("%s to %v: a client reads %d bytes: %v", from, to, len(read), err)
			}
			sizes[to] = len(got)
		}
	}
	if sizes[Compression{Gzip, 9}] >= sizes[Compression{Gzip, 1}] || sizes[Compression{LZ4, 17}] >= sizes[Compression{LZ4, 9}] {
		t.Errorf("levels have no effect: %v", sizes)
	}
}

func TestTheSizeLimitHoldsAsStored(t *testing.T) {
	c := NewCodecs()
	r := Record{Value: make([]byte, 10_000)}
	size := len(mustBuild(t, c, None, r))
	for limit, want := range map[int]error{size: nil, size - 1: kerr.MessageTooLarge} {
		if _, err := c.Check(mustBuild(t, c, Gzip, r), storing(Compression{}, limit)); !errors.Is(err, want) {
			t.Errorf("with a limit of %d: got %v, want %v", limit, err, want)
		}
	}

	huge := mustBuild(t, c, Gzip, Record{Value: make([]byte, 32<<20)})
	for _, to := range []Codec{None, Snappy, LZ4} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := c.Check(huge, storing(Compression{Codec: to}, 20_000))
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, kerr.MessageTooLarge) || used > 16<<20 {
			t.Errorf("%s: %v after allocating %d bytes", to, err, used)
		}
	}
}
