package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

func TestCheckSetsTimesInPlace(t *testing.T) {
	for name, tc := range map[string]struct {
		sentMax    int64
		sentFlag   int16
		appendTime bool
		wantMax    int64
		wantTimes  []int64
	}{
		"already right":      {sentMax: 109, wantMax: 109, wantTimes: []int64{100, 109, 95}},
		"sarama's -1":        {sentMax: -1, wantMax: 109, wantTimes: []int64{100, 109, 95}},
		"the last record's":  {sentMax: 95, wantMax: 109, wantTimes: []int64{100, 109, 95}},
		"claims append time": {sentMax: 109, sentFlag: 0x08, wantMax: 109, wantTimes: []int64{100, 109, 95}},
		"append time":        {sentMax: 109, appendTime: true, wantMax: now, wantTimes: []int64{now, now, now}},
	} {
		for _, codec := range allCodecs {
			sent := batchOf(codec, 3, compressed(codec, encode(keyed(0, 0), keyed(1, 9), keyed(2, -5))), func(h *kmsg.RecordBatch) {
				h.FirstTimestamp, h.MaxTimestamp = 100, tc.sentMax
				h.Attributes |= tc.sentFlag
			})
			c, rules := NewCodecs(), defaults()
			rules.LogAppendTime = tc.appendTime
			b := must.Value(c.Check(sent, rules))
			var times []int64
			for _, r := range collect(t, c, b) {
				times = append(times, r.Timestamp)
			}
			if b.MaxTimestamp() != tc.wantMax || b.LogAppendTime() != tc.appendTime || !slices.Equal(times, tc.wantTimes) {
				t.Errorf("%s, %s: greatest time %d, append time %t, records at %v", name, codec, b.MaxTimestamp(), b.LogAppendTime(), times)
			}
			if err := b.Verify(); err != nil || &b[0] != &sent[0] {
				t.Errorf("%s, %s: copied, or left unsealed: %v", name, codec, err)
			}
		}
	}
}

func TestCheckTimeBoundaries(t *testing.T) {
	rules := defaults()
	rules.BeforeMaxMs, rules.AfterMaxMs = 10, 20
	rules.RequireKeys = true
	_, err := NewCodecs().Check(batchWith(None, keyed(0, -11), keyed(1, -10), keyed(2, 20), keyed(3, 21), kmsg.Record{OffsetDelta: 4}), rules)
	refused, _ := errors.AsType[*RecordErrors](err)
	want := []RecordError{
		{0, "its timestamp 1699999999989 is more than 10 ms before the broker's time 1700000000000: " +
			"check the producer's clock, or raise message.timestamp.before.max.ms"},
		{3, "its timestamp 1700000000021 is more than 20 ms after the broker's time 1700000000000: " +
			"check the producer's clock, or raise message.timestamp.after.max.ms"},
		{4, "it has no key, which a compacted topic requires"},
	}
	if refused == nil || !slices.Equal(refused.Records, want) || !errors.Is(err, kerr.InvalidTimestamp) {
		t.Errorf("got %#v", err)
	}
}

func TestRecordErrorsAreBounded(t *testing.T) {
	records := make([]kmsg.Record, 500)
	records[499] = keyed(499, 2*hour) // not listed, but it decides the code
	rules := defaults()
	rules.RequireKeys = true
	_, err := NewCodecs().Check(batchWith(None, records...), rules)
	refused, _ := errors.AsType[*RecordErrors](err)
	if refused == nil || len(refused.Records) != 100 || !errors.Is(err, kerr.InvalidTimestamp) || !strings.Contains(err.Error(), "500 of its records") {
		t.Errorf("got %v", err)
	}
}

func TestCheckReturnsOnlyWhatShouldBeStored(t *testing.T) {
	want := batchWith(None, keyed(0, 0), keyed(1, -3))
	for name, sent := range map[string][]byte{
		"trailing bytes":      slices.Concat(want, want[:70]),
		"wrong offset deltas": batchWith(None, keyed(1000, 0), keyed(0, -3)),
	} {
		if got, err := NewCodecs().Check(sent, defaults()); !bytes.Equal(got, want) {
			t.Errorf("%s: got %x (%v), want %x", name, got, err, want)
		}
	}
}

// zstdZeros returns a batch of one record, whose value is that many blocks of 128 KiB of zeros.
func zstdZeros(blocks int) []byte {
	const block = 128 << 10
	fields := varints(0, 0, 0, -1, int64(blocks*block))
	frame := zstdStored(slices.Concat(varints(int64(len(fields)+blocks*block+1)), fields), 27)
	frame[6] &^= 1 // not the last block
	for range blocks {
		frame = append(frame, 0x02, 0x00, 0x10, 0) // one byte, repeated
	}
	return batchOf(Zstd, 1, append(frame, 0x09, 0, 0, 0)) // a last block with the header count
}

func TestBombsCostBoundedMemory(t *testing.T) {
	zeros := encode(kmsg.Record{Value: make([]byte, 16<<20)})
	for name, tc := range map[string]struct {
		batch    []byte
		want     error
		maxBytes uint64
	}{
		"zstd just below the cap":     {zstdZeros(2047), nil, 20 << 20}, // a decoder for each lane
		"zstd just above the cap":     {zstdZeros(2048), errExpansion, 20 << 20},
		"gzip":                        {batchOf(Gzip, 1, compressed(Gzip, zeros)), nil, 1 << 20},
		"lz4":                         {batchOf(LZ4, 1, compressed(LZ4, zeros)), nil, 1 << 20},
		"xerial snappy":               {batchOf(Snappy, 1, xerial(zeros, 32<<10)), nil, 1 << 20},
		"raw snappy at its best":      {batchOf(Snappy, 1, compressed(Snappy, zeros)), nil, 17 << 20},
		"raw snappy that only claims": {batchOf(Snappy, 1, binary.AppendUvarint(nil, 60<<20)), kerr.UnknownServerError, 1 << 20},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := NewCodecs().Check(tc.batch, defaults())
		runtime.ReadMemStats(&after)
		if spent := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, tc.want) || spent > tc.maxBytes {
			t.Errorf("%s: %v after allocating %d bytes, want %v within %d", name, err, spent, tc.want, tc.maxBytes)
		}
	}
}

// typical returns a batch of about 16 KiB before compression, in records of about 100 bytes.
func typical(codec Codec) (batch []byte, expanded int) {
	r := rand.New(rand.NewPCG(1, 2))
	records := make([]kmsg.Record, 150)
	for i := range records {
		records[i] = kmsg.Record{OffsetDelta: int32(i), Key: fmt.Appendf(nil, "user-%03d", r.IntN(1000)), Value: fmt.Appendf(nil,
			`{"order":"%016x","status":"shipped","warehouse":"north","amount":%d,"eur":true}`, r.Uint64(), r.IntN(100_000))}
	}
	return batchWith(codec, records...), len(encode(records...))
}

func TestCheckAllocatesNothing(t *testing.T) {
	c, rules := NewCodecs(), defaults()
	for _, codec := range allCodecs {
		batch, _ := typical(codec)
		// The best of several, because a pool may drop a decoder; under the race detector it often does.
		allocs := make([]float64, 50)
		for i := range allocs {
			allocs[i] = testing.AllocsPerRun(1, func() { must.Value(c.Check(batch, rules)) })
		}
		if least := slices.Min(allocs); least != 0 {
			t.Errorf("%s: %v allocations per batch", codec, least)
		}
	}
}

// The bubble fails the test if a codec leaves a goroutine behind.
func TestCodecsAreSharedWithoutGoroutines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := NewCodecs()
		var wg sync.WaitGroup
		for i := range 20 {
			wg.Go(func() {
				want := []Record{{Timestamp: now, Value: bytes.Repeat([]byte{byte(i)}, 100_000)}}
				b := must.Value(c.Check(must.Value(c.Build(Plain(allCodecs[i%5]), want)), defaults()))
				if !reflect.DeepEqual(collect(t, c, b), want) {
					t.Errorf("%s: read another batch's records", b.Codec())
				}
			})
		}
		wg.Wait()
	})
}

// FuzzCheck feeds arbitrary bytes behind a right CRC. Whatever is accepted must be readable.
func FuzzCheck(f *testing.F) {
	for _, a := range slices.Concat(recordAnswers(), codecAnswers()) {
		f.Add(a.records)
	}
	c := NewCodecs()
	f.Fuzz(func(t *testing.T, sent []byte) {
		sent = slices.Clone(sent)
		if len(sent) >= crcAt+4 {
			sealed(sent)
		}
		b, err := c.Check(sent, defaults())
		if err != nil {
			return
		}
		if records := collect(t, c, b); len(records) != int(b.Count()) || records[len(records)-1].Offset != b.LastOffset() {
			t.Errorf("accepted offsets 0 to %d, but read %v", b.LastOffset(), records)
		}
	})
}

// FuzzWindows holds the two record parsers to the same verdict: the one for a record in memory,
// and the one for a record that spans windows.
func FuzzWindows(f *testing.F) {
	seed := encode(keyed(0, 300), kmsg.Record{OffsetDelta: 1, Headers: []kmsg.Header{{Key: "h", Value: []byte("v")}, {}}})
	for i := range seed {
		for _, b := range []byte{0, 1, 2, 0x80, seed[i]} {
			f.Add(patched(seed, i, b), uint8(i%3))
		}
	}
	c := NewCodecs()
	f.Fuzz(func(t *testing.T, payload []byte, window uint8) {
		verdict := func(blockSize int) string {
			b, err := c.Check(batchOf(Snappy, 2, xerial(payload, blockSize)), defaults())
			if err != nil {
				return fmt.Sprint("code ", errcode.Of(err))
			}
			return fmt.Sprint("time ", b.MaxTimestamp())
		}
		if whole, pieces := verdict(len(payload)+1), verdict(int(window)+1); whole != pieces {
			t.Errorf("%s in one window, but %s in several", whole, pieces)
		}
	})
}

func BenchmarkCheck(b *testing.B) {
	for _, codec := range allCodecs {
		b.Run(codec.String(), func(b *testing.B) {
			c, rules := NewCodecs(), defaults()
			batch, expanded := typical(codec)
			b.SetBytes(int64(expanded))
			b.ReportAllocs()
			for b.Loop() {
				must.Value(c.Check(batch, rules))
			}
		})
	}
}
