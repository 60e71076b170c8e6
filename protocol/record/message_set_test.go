package record

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

func plainSet(format int8, values ...string) (set []byte) {
	for i, value := range values {
		set = appendMessage(set, format, View{Offset: Offset(7 + i), Timestamp: now + int64(i), Value: []byte(value)}, false)
	}
	return set
}

// wrapper returns a message whose value is payload, which is said to be compressed.
func wrapper(format int8, codec Codec, payload []byte) []byte {
	const attributesAt = magicAt + 1
	m := appendMessage(nil, format, View{Value: payload}, false)
	m[attributesAt] = byte(codec)
	sealMessage(m)
	return m
}

func TestAMessageSetBecomesABatchInItsCodec(t *testing.T) {
	c := NewCodecs()
	for format, times := range [][2]int64{{noTimestamp, noTimestamp}, {now, now + 1}} {
		for codec := None; codec < Zstd; codec++ {
			set := plainSet(int8(format), "a", "b")
			if codec != None {
				set = wrapper(int8(format), codec, compressed(codec, set))
			}
			b := must.Value(c.Check(must.Value(c.FromMessageSet(set)), defaults()))
			want := []Record{{Offset: 0, Timestamp: times[0], Value: []byte("a")}, {Offset: 1, Timestamp: times[1], Value: []byte("b")}}
			if got := collect(t, c, b); !reflect.DeepEqual(got, want) || b.Codec() != codec {
				t.Errorf("format %d, %v: got %v in %v", format, codec, got, b.Codec())
			}
		}
	}
}

func TestFaultyMessageSets(t *testing.T) {
	wrongLZ4 := func(format int8) []byte {
		frame := compressed(LZ4, plainSet(format, "a"))
		frame[len(lz4Magic)+2]++
		return wrapper(format, LZ4, frame)
	}
	one, gzipped := plainSet(1, "a"), wrapper(1, Gzip, compressed(Gzip, plainSet(1, "a")))
	huge := plainSet(1, string(make([]byte, maxMessageSetBytes)))
	for name, tc := range map[string]struct {
		set  []byte
		want error
	}{
		"a second message that is cut off":   {append(plainSet(1, "a"), one[:20]...), nil},
		"lz4's old checksum in format 0":     {wrongLZ4(0), nil},
		"lz4's old checksum in format 1":     {wrongLZ4(1), kerr.UnknownServerError},
		"no whole message":                   {one[:20], kerr.InvalidRecord},
		"a changed value":                    {append(bytes.Clone(one[:len(one)-1]), 'b'), kerr.CorruptMessage},
		"a negative size":                    {bytes.Repeat([]byte{0xff}, 40), kerr.CorruptMessage},
		"a plain message after a wrapper":    {slices.Concat(gzipped, one), kerr.InvalidRecord},
		"a wrapper after a plain message":    {slices.Concat(one, gzipped), kerr.InvalidRecord},
		"a wrapper in a wrapper":             {wrapper(1, Gzip, compressed(Gzip, gzipped)), kerr.InvalidRecord},
		"a wrapper of another format":        {wrapper(0, Gzip, compressed(Gzip, one)), kerr.InvalidRecord},
		"zstd":                               {wrapper(1, Zstd, compressed(Zstd, one)), kerr.UnsupportedCompressionType},
		"too large":                          {huge, kerr.MessageTooLarge},
		"too large once gzip has expanded":   {wrapper(1, Gzip, compressed(Gzip, huge)), kerr.MessageTooLarge},
		"too large once snappy has expanded": {wrapper(1, Snappy, compressed(Snappy, huge)), kerr.MessageTooLarge},
	} {
		if _, err := NewCodecs().FromMessageSet(tc.set); errcode.Of(err) != errcode.Of(tc.want) {
			t.Errorf("%s: got %v, want %v", name, err, tc.want)
		}
	}
}

func TestAMessageSetKeepsToItsLimitButHasOneMessage(t *testing.T) {
	c := NewCodecs()
	var records []Record
	for i, value := range []string{"x", "a", "b"} {
		records = append(records, Record{Offset: Offset(6 + i), Timestamp: now + int64(i-1), Value: []byte(value)})
	}
	both := plainSet(1, "a", "b")
	for limit, want := range map[int][]byte{0: plainSet(1, "a"), len(both) - 1: plainSet(1, "a"), len(both): both} {
		set := MessageSet{Format: 1, From: 7, Limit: limit}
		fitted, err := c.AppendTo(&set, must.Value(c.Build(Plain(Gzip), records)))
		if !bytes.Equal(set.Bytes, want) || fitted != (limit == len(both)) || err != nil {
			t.Errorf("within %d bytes: got %x, %v, %v", limit, set.Bytes, fitted, err)
		}
	}
}

// FuzzMessageSet sends any bytes as a message set, and as what a compressed message holds.
func FuzzMessageSet(f *testing.F) {
	f.Add(plainSet(0, "a", "b"))
	f.Add(plainSet(1, "a"))
	c := NewCodecs()
	f.Fuzz(func(t *testing.T, set []byte) {
		for _, sent := range [][]byte{wrapper(1, Snappy, compressed(Snappy, set)), wrapper(0, LZ4, set), set} {
			b, err := c.FromMessageSet(sent)
			if err != nil && !errors.As(err, new(*kerr.Error)) {
				t.Errorf("the error has no code: %v", err)
			}
			if isConverted := err == nil && !bytes.Equal(b, sent); isConverted && len(collect(t, c, b)) != int(b.Count()) {
				t.Error("the batch does not have the records that it announces")
			}
		}
	})
}
