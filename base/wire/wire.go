// Package wire encodes kserve's own structures: metadata records, snapshots and the messages between nodes. It is
// internal to the broker, but what it writes is stored, so the encoding never changes.
//
// A type lists its fields once, in a Fields method that both encodes and decodes. To "code" a value means to do either,
// depending on the [Codec]. Integers are varints. Strings, lists and nested structures are preceded by their length. A
// structure may gain fields at its end: a reader leaves the fields that the input lacks at their zero value, and skips
// the fields that it does not know.
package wire

import (
	"encoding/binary"
	"errors"
	"slices"
)

// ErrMalformed reports input that no encoder wrote.
var ErrMalformed = errors.New("malformed encoding")

// Struct is a type that can be encoded.
type Struct interface {
	// Fields passes each field to the codec, always in the same order.
	Fields(c *Codec)
}

// Codec either writes the fields that it is given or fills them in.
type Codec struct {
	buf     []byte // the output so far, or the input that remains
	reading bool
	bad     bool
}

// Append appends the encoding of s to dst.
func Append(dst []byte, s Struct) []byte {
	c := Codec{buf: dst}
	s.Fields(&c)
	return c.buf
}

// Decode fills in s from src. Only fields read with [Codec.Bytes] alias src.
func Decode(src []byte, s Struct) error {
	c := Codec{buf: src, reading: true}
	s.Fields(&c)
	if c.bad {
		return ErrMalformed
	}
	return nil
}

// Reading reports whether the codec is decoding.
func (c *Codec) Reading() bool { return c.reading }

// Fail marks the input as malformed.
func (c *Codec) Fail() { c.bad, c.buf = true, nil }

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

// Int codes an integer as a zigzag varint.
func Int[T integer](c *Codec, v *T) {
	if !c.reading {
		c.buf = binary.AppendVarint(c.buf, int64(*v))
		return
	}
	if len(c.buf) == 0 {
		return
	}
	n, size := binary.Varint(c.buf)
	if size <= 0 || int64(T(n)) != n {
		c.Fail()
		return
	}
	*v, c.buf = T(n), c.buf[size:]
}

// Bool codes a boolean as the integer 0 or 1.
func (c *Codec) Bool(v *bool) {
	var n int8
	if *v {
		n = 1
	}
	Int(c, &n)
	if c.reading {
		*v = n != 0
	}
}

// length codes the size of what follows. Every element takes a byte or more, so a length beyond
// the remaining input is refused before anything is allocated for it.
func (c *Codec) length(n int) int {
	Int(c, &n)
	if c.reading && (n < 0 || n > len(c.buf)) {
		c.Fail()
		return 0
	}
	return n
}

// Bytes codes a byte string. When read, it aliases the input.
func (c *Codec) Bytes(v *[]byte) {
	if !c.reading {
		c.length(len(*v))
		c.buf = append(c.buf, *v...)
		return
	}
	n := c.length(0)
	*v, c.buf = c.buf[:n:n], c.buf[n:]
}

// String codes a string.
func (c *Codec) String(v *string) {
	if !c.reading {
		c.length(len(*v))
		c.buf = append(c.buf, *v...)
		return
	}
	var b []byte
	c.Bytes(&b)
	*v = string(b)
}

// UUID codes sixteen bytes as they are.
func UUID[T ~[16]byte](c *Codec, v *T) {
	switch {
	case !c.reading:
		id := [16]byte(*v)
		c.buf = append(c.buf, id[:]...)
	case len(c.buf) >= 16:
		*v, c.buf = T(c.buf[:16]), c.buf[16:]
	case len(c.buf) > 0:
		c.Fail()
	}
}

// Nested codes a structure preceded by its length, so that the nested structure can gain fields too.
func (c *Codec) Nested(s Struct) {
	if !c.reading {
		start := len(c.buf)
		s.Fields(c)
		var size [binary.MaxVarintLen64]byte
		c.buf = slices.Insert(c.buf, start, size[:binary.PutVarint(size[:], int64(len(c.buf)-start))]...)
		return
	}
	n := c.length(0)
	rest := c.buf[n:]
	c.buf = c.buf[:n]
	s.Fields(c)
	if !c.bad {
		c.buf = rest
	}
}

// List codes a slice, each element by the given function. An empty list is read as nil.
func List[T any](c *Codec, v *[]T, each func(*Codec, *T)) {
	if !c.reading {
		c.length(len(*v))
		for i := range *v {
			each(c, &(*v)[i])
		}
		return
	}
	*v = nil
	for i := range c.length(0) {
		if len(c.buf) == 0 {
			c.Fail()
			return
		}
		var zero T
		*v = append(*v, zero)
		each(c, &(*v)[i])
	}
}

// Ints codes a slice of integers.
func Ints[T integer](c *Codec, v *[]T) { List(c, v, Int[T]) }

// Structs codes a slice of nested structures.
func Structs[T any, P interface {
	*T
	Struct
}](c *Codec, v *[]T) {
	List(c, v, func(c *Codec, e *T) { c.Nested(P(e)) })
}
