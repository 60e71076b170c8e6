package wire

import (
	"encoding/hex"
	"errors"
	"reflect"
	"testing"
)

type before struct{ Name string }

func (b *before) Fields(c *Codec) { c.String(&b.Name) }

type after struct {
	Name  string
	Ports []uint16
}

func (a *after) Fields(c *Codec) {
	c.String(&a.Name)
	Ints(c, &a.Ports)
}

type outer[T any, P interface {
	*T
	Struct
}] struct {
	Items []T
	ID    [16]byte
	Done  bool
	Count int32
}

func (o *outer[T, P]) Fields(c *Codec) {
	Structs[T, P](c, &o.Items)
	UUID(c, &o.ID)
	c.Bool(&o.Done)
	Int(c, &o.Count)
}

func TestEncodingIsFixed(t *testing.T) {
	in := outer[after, *after]{Items: []after{{"ab", []uint16{1, 300}}}, ID: [16]byte{15: 9}, Done: true, Count: -2}
	got := Append(nil, &in)
	const want = "02" + "0e" + "046162" + "0402d804" + "00000000000000000000000000000009" + "02" + "03"
	if hex.EncodeToString(got) != want {
		t.Fatalf("encoded as %x, want %s", got, want)
	}
	var out outer[after, *after]
	if err := Decode(got, &out); err != nil || !reflect.DeepEqual(in, out) {
		t.Fatalf("decoded %+v, %v", out, err)
	}
}

func TestStructuresCanGainFields(t *testing.T) {
	var newer outer[after, *after]
	err := Decode(Append(nil, &outer[before, *before]{Items: []before{{"a"}}, Count: 7}), &newer)
	if err != nil || !reflect.DeepEqual(newer.Items, []after{{Name: "a"}}) || newer.Count != 7 {
		t.Errorf("old bytes, new reader: %+v, %v", newer, err)
	}
	var older outer[before, *before]
	err = Decode(Append(nil, &outer[after, *after]{Items: []after{{"a", []uint16{1}}}, Count: 7}), &older)
	if err != nil || !reflect.DeepEqual(older.Items, []before{{"a"}}) || older.Count != 7 {
		t.Errorf("new bytes, old reader: %+v, %v", older, err)
	}
}

func TestMalformedInputIsRefused(t *testing.T) {
	for name, input := range map[string]string{
		"string longer than the input": "0a61",
		"negative length":              "01",
		"unfinished varint":            "80",
		"integer out of range":         "0002" + "808008",
		"list shorter than its count":  "0004" + "d804",
	} {
		src, _ := hex.DecodeString(input)
		if err := Decode(src, new(after)); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
