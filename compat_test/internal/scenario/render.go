package scenario

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// renderer writes a response as text. It leaves out a field that has its default, which is also
// what a field has that the version lacks.
type renderer struct {
	*names
	// asked is the request, as the script has it.
	asked string
	// wholeCluster keeps the brokers other than self, which scenarios for one broker do not see.
	wholeCluster bool
}

func (r renderer) response(resp kmsg.Response) string {
	if fetched, ok := resp.(*kmsg.FetchResponse); ok {
		resp = byTopic(*fetched)
	}
	return cmp.Or(r.fields(reflect.ValueOf(resp).Elem()), "ok")
}

// byTopic gathers each topic's partitions. A Fetch response starts a new entry wherever the topic
// changes, so its entries follow from the order of the partitions, which is not compared.
func byTopic(resp kmsg.FetchResponse) *kmsg.FetchResponse {
	entries := resp.Topics
	resp.Topics = nil
	for _, e := range entries {
		if i := slices.IndexFunc(resp.Topics, func(t kmsg.FetchResponseTopic) bool { return t.Topic == e.Topic && t.TopicID == e.TopicID }); i >= 0 {
			resp.Topics[i].Partitions = slices.Concat(resp.Topics[i].Partitions, e.Partitions)
		} else {
			resp.Topics = append(resp.Topics, e)
		}
	}
	return &resp
}

func (r renderer) fields(v reflect.Value) string {
	usual := reflect.New(v.Type())
	if d, ok := usual.Interface().(defaulter); ok {
		d.Default()
	}
	if id, name := v.FieldByName("TopicID"), reflect.Indirect(v.FieldByName("Topic")); id.IsValid() && name.IsValid() && name.String() != "" {
		r.learnTopic(name.String(), id.Interface().([16]byte))
	}
	if dir, ok := v.Interface().(kmsg.DescribeLogDirsResponseDir); ok {
		r.bind("dir", dir.Dir, "#dir")
	}
	var parts []string
	for i := range v.NumField() {
		name, field := v.Type().Field(i).Name, v.Field(i)
		at := place{v.Type().Name(), name}
		if at.in(leftOut) || name == "Version" && strings.HasSuffix(at.owner, "Response") || reflect.DeepEqual(field.Interface(), usual.Elem().Field(i).Interface()) {
			continue
		}
		if text := r.value(at, field); text != "" {
			parts = append(parts, name+"="+text)
		}
	}
	return strings.Join(parts, " ")
}

func (r renderer) value(at place, v reflect.Value) string {
	switch kind := v.Kind(); {
	case (kind == reflect.Pointer || kind == reflect.Slice) && v.IsNil():
		return "null"
	case kind == reflect.Pointer:
		return r.value(at, v.Elem())
	case kind == reflect.Struct:
		return "{" + r.fields(v) + "}"
	case v.Type() == reflect.TypeFor[[]byte]():
		return r.bytes(at, v.Bytes())
	case kind == reflect.Slice:
		return r.list(at, v)
	case at.in(anyValue) && !v.IsZero() && (!v.CanInt() || v.Int() > 0):
		return "*"
	case kind == reflect.Array:
		id := v.Interface().([16]byte)
		return r.label("id", string(id[:]))
	case kind == reflect.String:
		return r.string(at, v.String())
	case v.CanInt():
		return r.int(at, v)
	}
	return fmt.Sprint(v.Interface())
}

func (r renderer) list(at place, v reflect.Value) string {
	var items []string
	for i := range v.Len() {
		item := v.Index(i)
		if at.in(sharedLists) && !r.concerns(item) || at.field == "Brokers" && !r.wholeCluster && item.FieldByName("NodeID").Int() != int64(r.self) {
			continue
		}
		items = append(items, r.value(at, item))
	}
	if len(items) == 0 && v.Len() > 0 {
		return "" // as if nobody else used the broker
	}
	if !at.in(orderedLists) {
		slices.Sort(items)
	}
	return "[" + strings.Join(items, " ") + "]"
}

// concerns reports whether an element of a listing of the whole broker belongs to this run: it has
// one of the run's names or ids, or a name that the request has.
func (r renderer) concerns(item reflect.Value) bool {
	item = reflect.Indirect(item)
	switch item.Kind() {
	case reflect.String:
		return strings.Contains(item.String(), r.prefix) || r.labels["token"+item.String()] != "" ||
			slices.Contains(strings.FieldsFunc(r.asked, isPunctuation), item.String())
	case reflect.Array:
		id := item.Interface().([16]byte)
		return r.labels["id"+string(id[:])] != "" && !strings.Contains(r.labels["id"+string(id[:])], "__")
	case reflect.Struct:
		for _, name := range naming {
			if field := item.FieldByName(name); field.IsValid() && r.concerns(field) {
				return true
			}
		}
		code := item.FieldByName("ErrorCode")
		return code.IsValid() && code.Int() != 0 && !strings.Contains(r.asked, "null") && strings.Contains(r.asked, "[")
	case reflect.Slice:
		for i := range item.Len() {
			if r.concerns(item.Index(i)) {
				return true
			}
		}
	}
	return false
}

func isPunctuation(c rune) bool { return strings.ContainsRune(punctuation, c) }

func (r renderer) string(at place, s string) string {
	switch {
	case at.in(memberIDs) && s != "" && !strings.HasPrefix(s, r.prefix+"m") && !strings.Contains(r.asked, s):
		return r.label("member", s)
	case at.field == "TokenID":
		return r.label("token", s)
	case at.field == "ResourceName" && s == strconv.Itoa(int(r.self)):
		return "self"
	}
	return r.showText(s)
}

func (r renderer) int(at place, v reflect.Value) string {
	n := v.Int()
	switch enum, isEnum := v.Interface().(fmt.Stringer); {
	case isEnum && enum.String() != "UNKNOWN":
		return enum.String()
	case strings.HasSuffix(at.field, "ErrorCode"):
		if e := kerr.TypedErrorForCode(int16(n)); e != nil && int64(e.Code) == n {
			return e.Message
		}
	case at.field == "ProducerID":
		return r.producerID(n)
	case at.in(tokenTimes) && time.Until(time.UnixMilli(n)) > time.Hour/2:
		return fmt.Sprintf("now+%.0fh", time.Until(time.UnixMilli(n)).Hours())
	case at.field == "SessionID":
		return r.label("session", strconv.FormatInt(n, 10))
	case at.field == "SubscriptionID":
		return r.label("subscription", strconv.FormatInt(n, 10))
	case at.in(brokerIDs) && n == int64(r.self) && !r.wholeCluster:
		return "self"
	}
	return r.showTime(n)
}

// producerID labels an id that the broker chose. Scripts make up ids from madeUpProducerIDs on.
func (r renderer) producerID(id int64) string {
	const madeUpProducerIDs = 9_000_000_000
	if id < 0 || id >= madeUpProducerIDs {
		return strconv.FormatInt(id, 10)
	}
	return r.label("pid", strconv.FormatInt(id, 10))
}

func (r renderer) bytes(at place, data []byte) string {
	if at.field == "RecordBatches" || at.field == "Records" {
		return r.batches(data)
	}
	if at.field == "HMAC" && len(data) > 0 {
		return r.label("hmac", string(data))
	}
	// The consumer protocol's structures hold names, which differ from run to run.
	if bytes.Contains(data, []byte(r.prefix)) {
		var s kmsg.ConsumerMemberMetadata
		var a kmsg.ConsumerMemberAssignment
		switch {
		case at.field == "ProtocolMetadata" && s.ReadFrom(data) == nil:
			return "subscription(" + r.fields(reflect.ValueOf(s)) + ")"
		case at.field == "MemberAssignment" && a.ReadFrom(data) == nil:
			return "assignment(" + r.fields(reflect.ValueOf(a)) + ")"
		}
	}
	if bytes.ContainsFunc(data, func(c rune) bool { return c > unicode.MaxASCII || !unicode.IsPrint(c) }) {
		return "hex(" + hex.EncodeToString(data) + ")"
	}
	return r.showText(string(data))
}
