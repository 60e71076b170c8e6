// Package flexible reads and writes the values of the coordinators' records that kmsg has no types for.
//
// Such a value is a version, which is always 0, and a struct in Kafka's flexible encoding (KIP-482): strings and arrays have
// compact lengths, and every struct ends with its tagged fields. A type lists its fields once, in a function that serves
// both directions.
//
// It is part of the broker's insides and may change in any release.
package flexible

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
)

// Codec either writes the fields that it is given or fills them in. What it fills in shares no memory with its input.
type Codec struct {
	out []byte
	in  *kbin.Reader // nil when writing
	// tagErr is why a tagged field could not be read.
	tagErr error
}

// Encode returns the value of a record.
func Encode(fields func(*Codec)) []byte {
	c := Codec{out: kbin.AppendInt16(nil, 0)}
	fields(&c)
	return c.out
}

// Decode fills in fields from the value of a record. For a tombstone it leaves them as they are.
func Decode(value []byte, fields func(*Codec)) error {
	if value == nil {
		return nil
	}
	c := Codec{in: &kbin.Reader{Src: value}}
	if version := c.in.Int16(); version != 0 {
		return fmt.Errorf("its value has the unknown version %d", version)
	}
	return c.read(fields)
}

func (c *Codec) read(fields func(*Codec)) error {
	fields(c)
	return errors.Join(c.in.Complete(), c.tagErr)
}

func code[T any](c *Codec, v *T, read func(*kbin.Reader) T, write func([]byte, T) []byte) {
	if c.in != nil {
		*v = read(c.in)
	} else {
		c.out = write(c.out, *v)
	}
}

// Int8 codes an int8.
func (c *Codec) Int8(v *int8) { code(c, v, (*kbin.Reader).Int8, kbin.AppendInt8) }

// Int16 codes an int16.
func (c *Codec) Int16(v *int16) { code(c, v, (*kbin.Reader).Int16, kbin.AppendInt16) }

// Uint16 codes a uint16.
func (c *Codec) Uint16(v *uint16) { code(c, v, (*kbin.Reader).Uint16, kbin.AppendUint16) }

// Int32 codes an int32.
func (c *Codec) Int32(v *int32) { code(c, v, (*kbin.Reader).Int32, kbin.AppendInt32) }

// Int64 codes an int64.
func (c *Codec) Int64(v *int64) { code(c, v, (*kbin.Reader).Int64, kbin.AppendInt64) }

// UUID codes a uuid.
func (c *Codec) UUID(v *[16]byte) { code(c, v, (*kbin.Reader).Uuid, kbin.AppendUuid) }

// Bytes codes a byte string.
func (c *Codec) Bytes(v *[]byte) {
	code(c, v, func(r *kbin.Reader) []byte { return bytes.Clone(r.CompactBytes()) }, kbin.AppendCompactBytes)
}

// String codes a string. It reads null as the empty string.
func (c *Codec) String(v *string) { code(c, v, readString, kbin.AppendCompactString) }

// NullableString is [Codec.String], but writes the empty string as null.
func (c *Codec) NullableString(v *string) {
	if c.in == nil && *v == "" {
		c.out = kbin.AppendCompactNullableString(c.out, nil)
	} else {
		c.String(v)
	}
}

func readString(r *kbin.Reader) string { return string(r.CompactNullableBytes()) }

// Rest codes a string that fills the rest of a tagged field, and so has no length of its own.
func (c *Codec) Rest(v *string) {
	code(c, v, func(r *kbin.Reader) string { return string(r.Src) }, func(b []byte, s string) []byte { return append(b, s...) })
}

// Array codes a slice, each element with the given function. When reading, the slice must be empty.
func Array[T any](c *Codec, v *[]T, each func(*Codec, *T)) {
	if c.in != nil {
		// The reader refuses a length that is greater than the rest of its input.
		*v = append(*v, make([]T, max(c.in.CompactArrayLen(), 0))...)
	} else {
		c.out = kbin.AppendCompactArrayLen(c.out, len(*v))
	}
	for i := range *v {
		each(c, &(*v)[i])
	}
}

// Tag is a tagged field.
type Tag struct {
	Number uint32
	// Omit says that the field has its default value, and so is not written.
	Omit bool
	// Code codes the field's content. When reading, it is called only if the field is present.
	Code func(*Codec)
}

// End codes the tagged fields with which every struct ends. They must be given in ascending order. Reading skips unknown ones.
func (c *Codec) End(tags ...Tag) {
	if c.in != nil {
		c.readTags(tags)
		return
	}
	tags = slices.DeleteFunc(tags, func(t Tag) bool { return t.Omit })
	c.out = kbin.AppendUvarint(c.out, uint32(len(tags)))
	for _, t := range tags {
		field := new(Codec)
		t.Code(field)
		c.out = kbin.AppendUvarint(c.out, t.Number)
		c.out = append(kbin.AppendUvarint(c.out, uint32(len(field.out))), field.out...)
	}
}

func (c *Codec) readTags(known []Tag) {
	for n := c.in.Uvarint(); n > 0 && c.in.Ok(); n-- {
		number := c.in.Uvarint()
		field := Codec{in: &kbin.Reader{Src: c.in.Span(int(c.in.Uvarint()))}}
		for _, t := range known {
			if t.Number == number {
				c.tagErr = errors.Join(c.tagErr, field.read(t.Code))
			}
		}
	}
}
