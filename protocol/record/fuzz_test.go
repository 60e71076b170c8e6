package record

import (
	"slices"
	"testing"
)

// FuzzCodecs sends any bytes through each codec in turn: as its compressed stream, and as records that
// it has compressed, which must fare as they do without compression.
func FuzzCodecs(f *testing.F) {
	records := encode(keyed(0, 300), keyed(1, 200))
	f.Add(records)
	f.Add(xerial(records, 7))
	for codec := Gzip; codec <= Zstd; codec++ {
		f.Add(compressed(codec, records))
	}
	c := NewCodecs()
	f.Fuzz(func(t *testing.T, payload []byte) {
		plain, plainErr := c.Check(batchOf(None, 2, slices.Clone(payload)), defaults())
		for codec := Gzip; codec <= Zstd; codec++ {
			if b, err := c.Check(batchOf(codec, 2, payload), defaults()); err == nil && len(collect(t, c, b)) != 2 {
				t.Errorf("%v: accepted what does not read as two records", codec)
			}
			if plainErr != nil {
				continue
			}
			built, err := c.Build(Plain(codec), collect(t, c, plain))
			if err == nil {
				built, err = c.Check(built, defaults())
			}
			if err != nil || built.MaxTimestamp() != plain.MaxTimestamp() {
				t.Errorf("%v: records that pass uncompressed got %v", codec, err)
			}
		}
	})
}
