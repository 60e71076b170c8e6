package record

import "math"

// A record is its size and then that many bytes of body. Every number but the attributes is a
// zigzag varint, and a negative length stands for null:
//
//	attributes  timestamp delta  offset delta  key length, key  value length, value  header count
//	for each header:  key length, key  value length, value

// The longest encodings of a 32-bit and a 64-bit number.
const (
	varintBytes  = 5
	varlongBytes = 10
)

// past is a position beyond any record. Reading from it gives it again, so that a parser may
// check once, at the end.
const past = math.MaxInt / 2

// summary is what checking needs to know of a record.
type summary struct {
	timestampDelta int64
	offsetDelta    int64
	hasKey         bool
}

// varint reads a number of at most maxBytes at b[i:], and returns it with the position after it.
func varint(b []byte, i int, maxBytes uint) (int64, int) {
	var u uint64
	for shift := uint(0); uint(i) < uint(len(b)) && shift < 7*maxBytes; shift += 7 {
		c := b[i]
		i++
		u |= uint64(c&0x7f) << (shift & 63)
		if c < 0x80 {
			return int64(u>>1) ^ -int64(u&1), i
		}
	}
	return 0, past
}

// parse reports whether body is exactly one record's. This is the broker's hottest loop.
func (s *summary) parse(body []byte) bool {
	i := 1 // The attributes are unused.
	s.timestampDelta, i = varint(body, i, varlongBytes)
	s.offsetDelta, i = varint(body, i, varintBytes)
	n, i := varint(body, i, varintBytes)
	s.hasKey = n >= 0
	n, i = varint(body, i+int(max(n, 0)), varintBytes)
	headers, i := varint(body, i+int(max(n, 0)), varintBytes)
	for ; headers > 0 && i < len(body); headers-- {
		n, i = varint(body, i, varintBytes)
		if n < 0 {
			return false
		}
		n, i = varint(body, i+int(n), varintBytes)
		i += int(max(n, 0))
	}
	return headers == 0 && i == len(body)
}

// decode sets the key, value and headers, which alias body. It must have passed parse.
func (r *Record) decode(body []byte) {
	i := keyAt(body)
	r.Key, i = field(body, i)
	r.Value, i = field(body, i)
	headers, i := varint(body, i, varintBytes)
	r.Headers = r.Headers[:0]
	for range headers {
		var h Header
		h.Key, i = field(body, i)
		h.Value, i = field(body, i)
		r.Headers = append(r.Headers, h)
	}
}

// keyAt returns the position of the key's length.
func keyAt(body []byte) int {
	_, i := varint(body, 1, varlongBytes)
	_, i = varint(body, i, varintBytes)
	return i
}

func field(body []byte, i int) ([]byte, int) {
	n, i := varint(body, i, varintBytes)
	if n < 0 {
		return nil, i
	}
	end := i + int(n)
	return body[i:end:end], end
}
