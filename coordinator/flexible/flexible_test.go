package flexible_test

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/kserve-broker/kserve/coordinator/flexible"
)

type sample struct {
	name, rack string
	numbers    []int32
	extra      int64
}

func (s *sample) fields(c *flexible.Codec) {
	c.String(&s.name)
	c.NullableString(&s.rack)
	flexible.Array(c, &s.numbers, (*flexible.Codec).Int32)
	c.End(flexible.Tag{Number: 3, Omit: s.extra == 0, Code: func(c *flexible.Codec) { c.Int64(&s.extra) }})
}

func TestValuesInBothDirections(t *testing.T) {
	for name, tc := range map[string]struct {
		value    sample
		encoded  []byte
		onlyRead bool
	}{
		"defaults":       {encoded: []byte{0, 0, 1, 0, 1, 0}},
		"every field":    {value: sample{"a", "b", []int32{7}, 9}, encoded: []byte{0, 0, 2, 'a', 2, 'b', 2, 0, 0, 0, 7, 1, 3, 8, 0, 0, 0, 0, 0, 0, 0, 9}},
		"nulls":          {encoded: []byte{0, 0, 0, 0, 0, 0}, onlyRead: true},
		"an unknown tag": {encoded: []byte{0, 0, 1, 0, 1, 1, 4, 2, 0xff, 0xff}, onlyRead: true},
		"a tombstone":    {onlyRead: true},
	} {
		var got sample
		if err := flexible.Decode(tc.encoded, got.fields); err != nil || !reflect.DeepEqual(got, tc.value) {
			t.Errorf("%s: read %+v and %v, want %+v", name, got, err, tc.value)
		}
		if encoded := flexible.Encode(tc.value.fields); !tc.onlyRead && !bytes.Equal(encoded, tc.encoded) {
			t.Errorf("%s: wrote %v, want %v", name, encoded, tc.encoded)
		}
	}
}

func TestMalformedValuesAreRefused(t *testing.T) {
	for name, encoded := range map[string][]byte{
		"no version":                  {},
		"another version":             {0, 1, 1, 0, 1, 0},
		"no end":                      {0, 0, 1, 0, 1},
		"an array beyond the input":   {0, 0, 1, 0, 0xff, 0xff, 0xff, 0xff, 7, 0},
		"a tag beyond the input":      {0, 0, 1, 0, 1, 1, 3, 8, 0},
		"a tag too short for a value": {0, 0, 1, 0, 1, 1, 3, 1, 0},
	} {
		if flexible.Decode(encoded, new(sample).fields) == nil {
			t.Errorf("%s: no error", name)
		}
	}
}
