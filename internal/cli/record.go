package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// AnyPartition leaves the choice to the record's key.
	AnyPartition = -1
	timeFormat   = "2006-01-02T15:04:05.000Z07:00"
)

// A jsonRecord is a line that consume --json prints and produce --json reads. Bytes that are not
// UTF-8 go into the _base64 twin of their field. Produce ignores the topic and the offset.
type jsonRecord struct {
	Topic       string          `json:"topic"`
	Partition   *int32          `json:"partition"`
	Offset      int64           `json:"offset"`
	Timestamp   json.RawMessage `json:"timestamp"`
	Key         json.RawMessage `json:"key,omitempty"`
	KeyBase64   []byte          `json:"key_base64,omitempty"`
	Value       json.RawMessage `json:"value,omitempty"`
	ValueBase64 []byte          `json:"value_base64,omitempty"`
	Headers     jsonHeaders     `json:"headers"`
}

type jsonHeader struct {
	Key         string          `json:"key"`
	Value       json.RawMessage `json:"value,omitempty"`
	ValueBase64 []byte          `json:"value_base64,omitempty"`
}

// jsonHeaders is a list, since headers have an order and may repeat. An object is read as well.
type jsonHeaders []jsonHeader

func (h *jsonHeaders) UnmarshalJSON(data []byte) error {
	var object map[string]json.RawMessage
	if json.Unmarshal(data, &object) != nil {
		if decodeStrictly(data, (*[]jsonHeader)(h)) != nil {
			return errors.New(`headers must be like {"name":"text"} or [{"key":"name","value":"text"}]`)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(object)) {
		*h = append(*h, jsonHeader{Key: name, Value: object[name]})
	}
	return nil
}

func decodeStrictly[T any](data []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		return errors.New("text follows the object")
	}
	return nil
}

func encodeBytes(data []byte) (text json.RawMessage, binary []byte) {
	switch {
	case data == nil:
		return json.RawMessage("null"), nil
	case !utf8.Valid(data):
		return nil, data
	}
	var quoted bytes.Buffer
	_ = newEncoder(&quoted).Encode(string(data)) // any string can be encoded
	return quoted.Bytes(), nil
}

// decodeBytes takes a string for its text, and any other JSON but null as it is written.
func decodeBytes(field string, text json.RawMessage, binary []byte) ([]byte, error) {
	switch {
	case text == nil || string(text) == "null":
		return binary, nil
	case binary != nil:
		return nil, fmt.Errorf("both %s and %[1]s_base64 are given: drop one", field)
	case text[0] != '"':
		return text, nil
	}
	var unquoted string
	err := json.Unmarshal(text, &unquoted)
	return []byte(unquoted), err
}

func encodeRecord(r *kgo.Record) jsonRecord {
	j := jsonRecord{Topic: r.Topic, Partition: &r.Partition, Offset: r.Offset, Headers: make(jsonHeaders, len(r.Headers))}
	switch at := r.Timestamp.UTC(); {
	case at.UnixMilli() < 0: // the record has none
	case at.Year() > 9999: // beyond RFC 3339, as when a producer has sent microseconds
		j.Timestamp = json.RawMessage(Number(at.UnixMilli()))
	default:
		j.Timestamp = json.RawMessage(strconv.Quote(at.Format(timeFormat)))
	}
	j.Key, j.KeyBase64 = encodeBytes(r.Key)
	j.Value, j.ValueBase64 = encodeBytes(r.Value)
	for i, h := range r.Headers {
		j.Headers[i].Key = h.Key
		j.Headers[i].Value, j.Headers[i].ValueBase64 = encodeBytes(h.Value)
	}
	return j
}

func decodeRecord(line []byte) (r *kgo.Record, err error) {
	if !utf8.Valid(line) {
		return nil, errors.New("the text is not UTF-8: save it as that, and put other bytes in value_base64")
	}
	if bytes.HasPrefix(bytes.TrimSpace(line), []byte("[")) {
		return nil, errors.New("this is a JSON array: write one object on each line, as jq -c '.[]' does")
	}
	var j jsonRecord
	if err := decodeStrictly(line, &j); err != nil {
		cause := strings.TrimPrefix(err.Error(), "json: ")
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			cause = strings.TrimSpace("unexpected " + wrong.Value + " " + wrong.Field)
		}
		return nil, fmt.Errorf(`%s: write one object like {"key":"k","value":"v"} on each line, or drop --json to send lines as they are`,
			cause)
	}
	if j.Value == nil && j.ValueBase64 == nil {
		return nil, errors.New(`the record has no value: write "value":null for a tombstone`)
	}
	r = &kgo.Record{Partition: AnyPartition}
	if j.Partition != nil {
		r.Partition = *j.Partition
		if r.Partition < 0 {
			return nil, fmt.Errorf("partition %d is negative: leave it out to let the key choose", r.Partition)
		}
	}
	r.Timestamp, err = decodeTimestamp(j.Timestamp)
	if err != nil {
		return nil, err
	}
	r.Key, err = decodeBytes("key", j.Key, j.KeyBase64)
	if err != nil {
		return nil, err
	}
	for _, h := range j.Headers {
		value, err := decodeBytes("a header's value", h.Value, h.ValueBase64)
		if err != nil {
			return nil, err
		}
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: h.Key, Value: value})
	}
	r.Value, err = decodeBytes("value", j.Value, j.ValueBase64)
	return r, err
}

// ParseZonedTime reads RFC 3339, also with a space for its T, and with a zone such as +0100 or +01.
func ParseZonedTime(text string) (at time.Time, err error) {
	for _, zone := range []string{"Z07:00", "Z0700", "Z07"} {
		at, err = time.Parse("2006-01-02T15:04:05"+zone, strings.Replace(text, " ", "T", 1))
		if err == nil {
			break
		}
	}
	return at, err
}

func decodeTimestamp(raw json.RawMessage) (time.Time, error) {
	if raw == nil || string(raw) == "null" {
		return time.Time{}, nil
	}
	text := strings.Trim(string(raw), `"`)
	at, err := ParseZonedTime(text)
	if millis, notNumber := strconv.ParseInt(text, 10, 64); notNumber == nil {
		at, err = time.UnixMilli(millis), nil
	}
	// franz-go counts in nanoseconds, which overflow in 2262.
	if err != nil || at.UnixMilli() < 0 || at.Year() > 2261 {
		return at, fmt.Errorf(`timestamp %.40s must be milliseconds since 1970 (not seconds, microseconds or nanoseconds), `+
			`or like "2026-01-31T12:00:00Z", and before 2262`, raw)
	}
	return at, nil
}
