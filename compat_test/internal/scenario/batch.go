package scenario

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/compat_test/internal/raw"
)

// The bits of a batch's attributes.
const codecBits, appendTimeBit, transactionalBit, controlBit = 0x07, 0x08, 0x10, 0x20

var codecNames = []string{"none", "gzip", "snappy", "lz4", "zstd"}

// record is a record as scripts write it.
type record struct {
	Key, Value  []byte
	Time        int64 // 0 means T
	OffsetDelta *int32
	Headers     []kmsg.Header
}

// batchOptions are what batch(...) takes besides records and the fields of kmsg.RecordBatch.
type batchOptions struct {
	Codec         string
	Transactional bool
	BadCRC        bool
	Cut           int // bytes to drop from the end
}

// batch encodes batch(...): values or {records}, options, and fields that replace the true ones.
func (f filler) batch(terms []term) ([]byte, error) {
	b := raw.NewBatch()
	b.FirstTimestamp, b.MaxTimestamp = f.epoch, f.epoch
	var options batchOptions
	var overrides []term
	for _, t := range terms {
		var err error
		switch option := reflect.ValueOf(&options).Elem().FieldByName(t.name); {
		case t.name == "":
			err = f.addRecord(&b, t)
		case option.IsValid():
			err = f.set(option, t)
		default:
			overrides = append(overrides, t)
		}
		if err != nil {
			return nil, err
		}
	}
	if options.Transactional {
		b.Attributes |= transactionalBit
	}
	if err := compress(&b, options.Codec); err != nil {
		return nil, err
	}
	for _, t := range overrides {
		field := reflect.ValueOf(&b).Elem().FieldByName(t.name)
		if !field.IsValid() {
			return nil, fmt.Errorf("a batch has no field %q", t.name)
		}
		if err := f.set(field, t); err != nil {
			return nil, err
		}
	}
	data := raw.Seal(b)
	if options.BadCRC {
		data[len(data)-1] ^= 1
	}
	return data[:max(0, len(data)-options.Cut)], nil
}

func (f filler) addRecord(b *kmsg.RecordBatch, t term) error {
	var r record
	into := reflect.ValueOf(&r).Elem()
	if t.shape != '{' {
		into = into.FieldByName("Value")
	}
	if err := f.set(into, t); err != nil {
		return err
	}
	if r.Time == 0 {
		r.Time = f.epoch
	}
	if b.NumRecords == 0 {
		b.FirstTimestamp, b.MaxTimestamp = r.Time, r.Time
	}
	if r.OffsetDelta == nil {
		r.OffsetDelta = new(b.NumRecords)
	}
	b.Records = raw.AppendRecord(b.Records, kmsg.Record{
		TimestampDelta64: r.Time - b.FirstTimestamp, OffsetDelta: *r.OffsetDelta, Key: r.Key, Value: r.Value, Headers: r.Headers,
	})
	b.MaxTimestamp, b.LastOffsetDelta, b.NumRecords = max(b.MaxTimestamp, r.Time), b.NumRecords, b.NumRecords+1
	return nil
}

func compress(b *kmsg.RecordBatch, name string) error {
	if name == "" || name == "none" {
		return nil
	}
	codec, ok := map[string]kgo.CompressionCodec{
		"gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}[name]
	if !ok {
		return fmt.Errorf("the codec %q is none of %v", name, codecNames)
	}
	compressor, err := kgo.DefaultCompressor(codec)
	if err == nil {
		b.Records, _ = compressor.Compress(new(bytes.Buffer), b.Records)
		b.Attributes |= int16(slices.Index(codecNames, name))
	}
	return err
}

// batches writes the records of a Fetch response. A last batch that is cut short, which clients
// drop, is left out.
func (r renderer) batches(data []byte) string {
	const lengthEnd = 12
	whole := 0
	for len(data)-whole >= lengthEnd {
		size := lengthEnd + int(binary.BigEndian.Uint32(data[whole+lengthEnd-4:]))
		if whole+size > len(data) {
			break
		}
		whole += size
	}
	if isMessageSet(data[:whole]) {
		return r.messageSet(data[:whole])
	}
	batches, err := raw.Batches(data[:whole])
	if err != nil {
		return fmt.Sprintf("damaged(%q)", err)
	}
	var parts []string
	for _, b := range batches {
		parts = append(parts, r.batch(b))
	}
	return "[" + strings.Join(parts, " ") + "]"
}

func (r renderer) batch(b kmsg.RecordBatch) string {
	parts := []string{fmt.Sprint("FirstOffset=", b.FirstOffset)}
	note := func(worth bool, format string, values ...any) {
		if worth {
			parts = append(parts, fmt.Sprintf(format, values...))
		}
	}
	codec := int(b.Attributes & codecBits)
	note(b.PartitionLeaderEpoch != 0, "PartitionLeaderEpoch=%d", b.PartitionLeaderEpoch)
	note(codec != 0, "Codec=%s", codecNames[min(codec, len(codecNames)-1)])
	note(b.Attributes&transactionalBit != 0, "Transactional=true")
	note(b.Attributes&^(codecBits|transactionalBit) != 0, "Attributes=%#x", b.Attributes)
	note(b.LastOffsetDelta != b.NumRecords-1, "LastOffsetDelta=%d", b.LastOffsetDelta)
	note(b.MaxTimestamp != r.epoch, "MaxTimestamp=%s", r.showTime(b.MaxTimestamp))
	note(b.ProducerID != -1, "ProducerID=%s", r.producerID(b.ProducerID))
	note(b.ProducerEpoch != -1, "ProducerEpoch=%d", b.ProducerEpoch)
	note(b.FirstSequence != -1, "FirstSequence=%d", b.FirstSequence)

	data, err := kgo.DefaultDecompressor().Decompress(b.Records, kgo.CompressionCodecType(codec))
	for i := int32(0); err == nil && i < b.NumRecords; i++ {
		var in kmsg.Record
		if err = in.ReadFrom(data); err != nil {
			break
		}
		_, width := binary.Varint(data)
		data = data[min(len(data), width+int(in.Length)):]
		out := record{Key: in.Key, Value: in.Value, Time: b.FirstTimestamp + in.TimestampDelta64, Headers: in.Headers}
		if out.Time == r.epoch || b.Attributes&appendTimeBit != 0 { // which gives every record the batch's time
			out.Time = 0
		}
		if in.OffsetDelta != i {
			out.OffsetDelta = &in.OffsetDelta
		}
		if b.Attributes&controlBit != 0 && len(in.Value) == 6 {
			out.Value = in.Value[:2] // the rest is the coordinator's epoch, which tells of the cluster's past
		}
		text := r.fields(reflect.ValueOf(out))
		if value, plain := strings.CutPrefix(text, "Value="); plain && !strings.Contains(value, "=") {
			parts = append(parts, value)
		} else {
			parts = append(parts, "{"+text+"}")
		}
	}
	note(err != nil, "damaged(%q)", fmt.Sprint(err))
	return "batch(" + strings.Join(parts, " ") + ")"
}
