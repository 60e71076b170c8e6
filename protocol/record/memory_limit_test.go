package record

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
)

func TestLittleMemoryRefusesWhatCannotBeStreamed(t *testing.T) {
	const memory, most = 32 << 20, 2 << 20
	build := func(codec Codec, size int) Batch {
		b, err := NewCodecs().Build(Plain(codec), []Record{{Key: []byte("k"), Value: make([]byte, size)}})
		if err != nil {
			t.Fatal(err)
		}
		return b
	}
	oneBlock := func(size int, framed bool) Batch {
		b := build(None, size)
		block := snappy.Encode(nil, b[HeaderSize:])
		if framed {
			block = kbin.AppendBytes([]byte(xerialHeader), block)
		}
		b = slices.Concat(b[:HeaderSize], block)
		b.setCodec(Snappy)
		b.seal()
		return b
	}
	for name, tc := range map[string]struct {
		batch     Batch
		compacted bool
		want      error
	}{
		"a large record":             {build(Zstd, 2*most), false, nil},
		"a large record to compact":  {build(Zstd, 2*most), true, kerr.InvalidRecord},
		"small snappy blocks":        {build(Snappy, 2*most), false, nil},
		"a snappy block that fits":   {oneBlock(most-100, false), true, nil},
		"a large snappy block":       {oneBlock(most, false), false, kerr.MessageTooLarge},
		"a large block in a framing": {oneBlock(most, true), false, kerr.MessageTooLarge},
	} {
		rules := Rules{MaxBytes: 1 << 20, MaxDecompressedBytes: math.MaxInt32, RequireKeys: tc.compacted, AllowZstd: true}
		if _, err := NewCodecsWithin(memory).Check(tc.batch, rules); !errors.Is(err, tc.want) {
			t.Errorf("%s: got %v, want %v", name, err, tc.want)
		}
		if _, err := NewCodecs().Check(tc.batch, rules); err != nil {
			t.Errorf("%s, without a limit: %v", name, err)
		}
	}
}
