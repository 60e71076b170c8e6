package scenario

import (
	"encoding"
	"encoding/hex"
	"fmt"
	"reflect"
	"strconv"
	"unicode"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// filler sets kmsg's structures from terms.
type filler struct {
	*names
	// byID says that the request has topic ids where the script has names.
	byID bool
}

// defaulter is any of kmsg's structures.
type defaulter interface{ Default() }

// fields sets a structure to its defaults, and then the fields that the terms name.
func (f filler) fields(v reflect.Value, terms []term) error {
	if d, ok := v.Addr().Interface().(defaulter); ok {
		d.Default()
	}
	for _, t := range terms {
		field := v.FieldByName(t.name)
		if !field.IsValid() {
			return fmt.Errorf("%s has no field %q", v.Type().Name(), t.name)
		}
		if err := f.set(field, t); err != nil {
			return fmt.Errorf("%s: %w", t.name, err)
		}
	}
	if id, name := v.FieldByName("TopicID"), v.FieldByName("Topic"); f.byID && id.IsValid() && id.IsZero() && name.String() != "" {
		id.Set(reflect.ValueOf(f.id(f.topicLabel(name.String()))))
	}
	return nil
}

func (f filler) set(v reflect.Value, t term) error {
	switch kind := v.Kind(); {
	case t.is("null"):
		v.SetZero()
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return f.set(v.Elem(), t)
	case kind == reflect.Struct && t.shape == '{':
		return f.fields(v, t.items)
	case kind == reflect.Array:
		v.Set(reflect.ValueOf(f.id(t.text)))
	case v.Type() == reflect.TypeFor[[]byte]():
		data, err := f.bytes(t)
		v.SetBytes(data)
		return err
	case kind == reflect.Slice && t.shape == '[':
		v.Set(reflect.MakeSlice(v.Type(), len(t.items), len(t.items)))
		for i, item := range t.items {
			if err := f.set(v.Index(i), item); err != nil {
				return err
			}
		}
	default:
		return f.scalar(v, t)
	}
	return nil
}

func (f filler) scalar(v reflect.Value, t term) error {
	text, err := f.text(t)
	if err != nil {
		return err
	}
	switch enum, isEnum := v.Addr().Interface().(encoding.TextUnmarshaler); {
	case isEnum && text != "" && unicode.IsLetter(rune(text[0])):
		return enum.UnmarshalText([]byte(text))
	case v.CanInt():
		n, err := f.number(t)
		v.SetInt(n)
		return err
	case v.CanUint():
		n, err := f.number(t)
		v.SetUint(uint64(n))
		return err
	case v.CanFloat():
		x, err := strconv.ParseFloat(text, 64)
		v.SetFloat(x)
		return err
	case v.Kind() == reflect.Bool:
		on, err := strconv.ParseBool(text)
		v.SetBool(on)
		return err
	case v.Kind() == reflect.String:
		v.SetString(text)
		return nil
	}
	return fmt.Errorf("%q is no %v", text, v.Type())
}

// bytes reads text, one of the functions that make bytes, or a list of those to be joined.
func (f filler) bytes(t term) (data []byte, err error) {
	switch {
	case t.shape == '[':
		data = []byte{}
		for _, item := range t.items {
			part, err := f.bytes(item)
			if err != nil {
				return nil, err
			}
			data = append(data, part...)
		}
		return data, nil
	case t.shape != '(':
	case t.text == "batch":
		return f.batch(t.items)
	case t.text == "messages":
		return f.messages(t.items)
	case t.text == "hex" && len(t.items) == 1:
		return hex.DecodeString(t.items[0].text)
	case t.text == "subscription":
		var s kmsg.ConsumerMemberMetadata
		err = f.fields(reflect.ValueOf(&s).Elem(), t.items)
		return s.AppendTo(nil), err
	case t.text == "assignment":
		var a kmsg.ConsumerMemberAssignment
		err = f.fields(reflect.ValueOf(&a).Elem(), t.items)
		return a.AppendTo(nil), err
	}
	text, err := f.text(t)
	return append([]byte{}, text...), err
}
