package scenario

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"reflect"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// This file has the message sets of formats 0 and 1, which Kafka serves until 4.0.

// These are the positions in a message of its size, its CRC and its format.
const sizeAt, crcAt, formatAt = 8, 12, 16

// messageOptions are what messages(...) takes besides values.
type messageOptions struct {
	Format int8
	Codec  string
	BadCRC bool
}

// messages encodes messages(...): values, and options.
func (f filler) messages(terms []term) (set []byte, _ error) {
	var options messageOptions
	var values []string
	for _, t := range terms {
		if t.name == "" {
			values = append(values, t.text)
		} else if err := f.fields(reflect.ValueOf(&options).Elem(), []term{t}); err != nil {
			return nil, err
		}
	}
	for i, value := range values {
		set = appendMessage(set, kmsg.MessageV1{Offset: int64(i), Magic: options.Format, Timestamp: f.epoch, Value: []byte(value)})
	}
	if options.Codec != "" {
		wrapped := kmsg.RecordBatch{Records: set}
		if err := compress(&wrapped, options.Codec); err != nil {
			return nil, err
		}
		set = appendMessage(nil, kmsg.MessageV1{
			Offset: int64(len(values) - 1), Magic: options.Format, Attributes: int8(wrapped.Attributes), Timestamp: f.epoch, Value: wrapped.Records,
		})
	}
	if options.BadCRC {
		set[crcAt] ^= 1
	}
	return set, nil
}

func appendMessage(set []byte, m kmsg.MessageV1) []byte {
	data := m.AppendTo(nil)
	if m.Magic == 0 {
		data = (&kmsg.MessageV0{Offset: m.Offset, Attributes: m.Attributes, Value: m.Value}).AppendTo(nil)
	}
	binary.BigEndian.PutUint32(data[sizeAt:], uint32(len(data)-crcAt))
	binary.BigEndian.PutUint32(data[crcAt:], crc32.ChecksumIEEE(data[formatAt:]))
	return append(set, data...)
}

// isMessageSet reports whether the records of a Fetch response are in format 0 or 1.
func isMessageSet(data []byte) bool { return len(data) > formatAt && data[formatAt] < 2 }

// messageSet writes a set of whole messages.
func (r renderer) messageSet(data []byte) string {
	var parts []string
	for len(data) > 0 {
		one := data[:crcAt+binary.BigEndian.Uint32(data[sizeAt:])]
		data = data[len(one):]
		var m kmsg.MessageV1
		var err error
		if one[formatAt] == 0 {
			var old kmsg.MessageV0
			err = old.ReadFrom(one)
			m = kmsg.MessageV1{Offset: old.Offset, CRC: old.CRC, Attributes: old.Attributes, Key: old.Key, Value: old.Value}
		} else {
			err = m.ReadFrom(one)
		}
		if err != nil || uint32(m.CRC) != crc32.ChecksumIEEE(one[formatAt:]) {
			return "damaged"
		}
		if m.Attributes&codecBits != 0 {
			m.Value = []byte("compressed")
		}
		content := r.fields(reflect.ValueOf(record{Key: m.Key, Value: m.Value, Time: m.Timestamp}))
		parts = append(parts, fmt.Sprintf("{Offset=%d Format=%d Attributes=%d %s}", m.Offset, m.Magic, m.Attributes, content))
	}
	return "messages(" + strings.Join(parts, " ") + ")"
}
