package protocol

import (
	"iter"
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Message is a request or a response of kmsg.
type Message interface{ Key() int16 }

// AsSent returns what a client would decode of a response: a copy without the fields that its version lacks.
func AsSent(resp kmsg.Response) kmsg.Response {
	decoded := kmsg.Key(resp.Key()).Response()
	decoded.SetVersion(resp.GetVersion())
	_ = decoded.ReadFrom(resp.AppendTo(nil)) // kmsg can read whatever it writes.
	return decoded
}

func structOf(m Message) reflect.Value {
	if wrapped, ok := m.(oldestAPIVersions); ok {
		m = wrapped.ApiVersionsResponse
	}
	return reflect.ValueOf(m).Elem()
}

func listsStructs(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct
}

// lists yields the fields of a structure that are lists of structures or of strings.
func lists(v reflect.Value) iter.Seq2[string, reflect.Value] {
	return func(yield func(string, reflect.Value) bool) {
		for i := range v.NumField() {
			f := v.Field(i)
			if (listsStructs(f.Type()) || f.Type() == reflect.TypeFor[[]string]()) && !yield(v.Type().Field(i).Name, f) {
				return
			}
		}
	}
}

// textOf reads a string or a nullable one. It is empty for null, and for a field that does not exist.
func textOf(v reflect.Value) string {
	v = reflect.Indirect(v)
	if v.Kind() != reflect.String {
		return ""
	}
	return v.String()
}

// SetDefaults gives the fields of one of kmsg's structures their default values. The structure must be addressable.
func SetDefaults(v reflect.Value) {
	if d, ok := v.Addr().Interface().(interface{ Default() }); ok {
		d.Default()
	}
}
