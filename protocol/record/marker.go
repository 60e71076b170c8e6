package record

import "encoding/binary"

const (
	// The types of control record that end a transaction.
	abortMarker, commitMarker = 0, 1
	// A marker's key is a version and the type; its value is a version and the coordinator's epoch.
	markerKeySize, markerValueSize = 2 + 2, 2 + 4
)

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
	key, value := make([]byte, markerKeySize), make([]byte, markerValueSize) // both versions are 0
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

// Marker returns the marker that a batch holds, and reports false for any other batch. It needs the
// whole batch, ignores what follows it, and allocates nothing.
func (b Batch) Marker() (Marker, bool) {
	if !b.Control() || b.Count() != 1 || b.Codec() != None || b.Size() < HeaderSize || b.Size() > len(b) {
		return Marker{}, false
	}
	body, _ := cutField(b[HeaderSize:b.Size()])
	if len(body) == 0 {
		return Marker{}, false
	}
	rest := body[1:] // past the attributes
	for range 2 {    // and past the deltas of time and offset
		_, n := binary.Varint(rest)
		if n <= 0 {
			return Marker{}, false
		}
		rest = rest[n:]
	}
	key, rest := cutField(rest)
	value, _ := cutField(rest)
	if len(key) < markerKeySize || len(value) < markerValueSize { // a later version may be longer
		return Marker{}, false
	}
	kind := binary.BigEndian.Uint16(key[2:])
	if kind != commitMarker && kind != abortMarker {
		return Marker{}, false
	}
	return Marker{b.ProducerID(), b.ProducerEpoch(), kind == commitMarker, int32(binary.BigEndian.Uint32(value[2:]))}, true
}

// cutField splits off the bytes behind a length. It returns nothing if they are null or cut off.
func cutField(b []byte) (content, rest []byte) {
	length, n := binary.Varint(b)
	if n <= 0 || length < 0 || length > int64(len(b)-n) {
		return nil, nil
	}
	return b[n:][:length], b[n:][length:]
}
