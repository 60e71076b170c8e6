package record

import "encoding/binary"

// The types of control record that end a transaction.
const abortMarker, commitMarker = 0, 1

// Marker ends a producer's transaction in one partition.
type Marker struct {
	ProducerID    int64
	ProducerEpoch int16
	Commit        bool
	// CoordinatorEpoch lets a partition refuse the markers of a deposed coordinator.
	CoordinatorEpoch int32
}

// BuildMarker returns the control batch that stores a marker. It takes one offset.
func BuildMarker(m Marker, timestamp int64) Batch {
	key, value := make([]byte, 4), make([]byte, 6) // each starts with its version, 0
	if m.Commit {
		binary.BigEndian.PutUint16(key[2:], commitMarker)
	}
	binary.BigEndian.PutUint32(value[2:], uint32(m.CoordinatorEpoch))
	header := BatchHeader{ProducerID: m.ProducerID, ProducerEpoch: m.ProducerEpoch, BaseSequence: -1, Transactional: true, Control: true}
	b, err := new(Codecs).Build(header, []Record{{Timestamp: timestamp, Key: key, Value: value}})
	if err != nil {
		panic("record: " + err.Error()) // one small record, uncompressed
	}
	return b
}

// Marker returns the marker that a whole batch holds. It reports false for any other batch, and
// for one whose marker compaction has removed.
func (b Batch) Marker() (Marker, bool) {
	if !b.Control() || b.Count() != 1 || b.Codec() != None {
		return Marker{}, false
	}
	size, n := binary.Varint(b[HeaderSize:])
	if n <= 0 || size != int64(len(b)-HeaderSize-n) {
		return Marker{}, false
	}
	// The body is attributes, two deltas, and then the key and the value behind their lengths.
	rest := b[min(HeaderSize+n+1, len(b)):]
	var fields [4][]byte
	for i := range fields {
		length, n := binary.Varint(rest)
		if i < 2 {
			length = 0
		}
		if n <= 0 || length < 0 || length > int64(len(rest)-n) {
			return Marker{}, false
		}
		fields[i], rest = rest[n:n+int(length)], rest[n+int(length):]
	}
	key, value := fields[2], fields[3]
	if len(key) < 4 || len(value) < 6 {
		return Marker{}, false
	}
	kind := binary.BigEndian.Uint16(key[2:])
	return Marker{b.ProducerID(), b.ProducerEpoch(), kind == commitMarker, int32(binary.BigEndian.Uint32(value[2:]))},
		kind == commitMarker || kind == abortMarker
}
