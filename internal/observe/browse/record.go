package browse

import (
	"bytes"
	"encoding/hex"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/kserve-broker/kserve/protocol/record"
)

// Record is a record as the console shows it. A nil key or value is null, which differs from empty.
type Record struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
	// Timestamp is nil if the record has none, or one that RFC 3339 cannot express.
	Timestamp *time.Time     `json:"timestamp"`
	Key       *RecordBytes   `json:"key"`
	Value     *RecordBytes   `json:"value"`
	Headers   []RecordHeader `json:"headers"`
	// HeaderCount is greater than the length of Headers if some are left out.
	HeaderCount int    `json:"header_count"`
	Transaction string `json:"transaction,omitempty"`
	// Checksum tells the record from another that takes its offset.
	Checksum string `json:"checksum"`
}

// RecordHeader is one of a record's headers.
type RecordHeader struct {
	Key string `json:"key"`
	// KeyHex is the key if it is not UTF-8, as Key then lacks some of its bytes.
	KeyHex string       `json:"key_hex,omitempty"`
	Value  *RecordBytes `json:"value"`
}

// RecordBytes is the start of a key or a value, as either text or hex.
type RecordBytes struct {
	Size      int     `json:"size"`
	Truncated bool    `json:"truncated"`
	Text      *string `json:"text,omitempty"`
	Hex       string  `json:"hex,omitempty"`
}

// detail is how much of a record is shown: bytes of its key, as many of its value, and as many of
// all its headers together.
type detail struct{ bytes, headers int }

func listDetail() detail { return detail{4 << 10, 100} }
func fullDetail() detail { return detail{256 << 10, 1000} }

// excerpt is the part of a record that a leader sends. Its bytes stay raw until they reach the console,
// because JSON can make text six times as long.
type excerpt struct {
	Partition         int32
	Offset, Timestamp int64
	Key, Value        *clip
	Headers           []clippedHeader
	HeaderCount       int
	Transaction       string
	Checksum          string
}

type clippedHeader struct {
	Key   []byte
	Value *clip
}

// clip is a copy of the start of some bytes. Nil stands for null.
type clip struct {
	Size  int
	Start []byte
}

func clipOf(b []byte, most int) *clip {
	if b == nil {
		return nil
	}
	return &clip{len(b), bytes.Clone(b[:min(len(b), most)])}
}

func (c *clip) len() int {
	if c == nil {
		return 0
	}
	return len(c.Start)
}

func (d detail) excerpt(partition int32, v record.View, transaction string) excerpt {
	e := excerpt{
		Partition: partition, Offset: int64(v.Offset), Timestamp: v.Timestamp, Transaction: transaction,
		Key: clipOf(v.Key, d.bytes), Value: clipOf(v.Value, d.bytes), HeaderCount: v.HeaderCount, Checksum: checksumOf(v),
	}
	room := d.bytes
	for h := range v.Headers() {
		room -= len(h.Key)
		if room < 0 || len(e.Headers) == d.headers {
			break
		}
		value := clipOf(h.Value, room)
		room -= value.len()
		e.Headers = append(e.Headers, clippedHeader{bytes.Clone(h.Key), value})
	}
	return e
}

// weight is the bytes that an excerpt holds, with an allowance for the fields around them.
func (e *excerpt) weight() int {
	const perRecord, perHeader = 256, 48
	n := perRecord + e.Key.len() + e.Value.len()
	for _, h := range e.Headers {
		n += perHeader + len(h.Key) + h.Value.len()
	}
	return n
}

func (e *excerpt) show() Record {
	r := Record{
		Partition: e.Partition, Offset: e.Offset, Key: e.Key.show(), Value: e.Value.show(),
		Headers: make([]RecordHeader, len(e.Headers)), HeaderCount: e.HeaderCount, Transaction: e.Transaction, Checksum: e.Checksum,
	}
	if t := time.UnixMilli(e.Timestamp).UTC(); e.Timestamp >= 0 && t.Year() <= 9999 {
		r.Timestamp = &t
	}
	for i, h := range e.Headers {
		r.Headers[i] = RecordHeader{Key: string(h.Key), Value: h.Value.show()}
		if !utf8.Valid(h.Key) {
			r.Headers[i].KeyHex = hex.EncodeToString(h.Key)
		}
	}
	return r
}

func (c *clip) show() *RecordBytes {
	if c == nil {
		return nil
	}
	shown, text := &RecordBytes{Size: c.Size, Truncated: len(c.Start) < c.Size}, c.Start
	if shown.Truncated {
		text = wholeRunes(text)
	}
	isControl := func(r rune) bool { return unicode.IsControl(r) && !strings.ContainsRune("\t\n\r", r) }
	if utf8.Valid(text) && !bytes.ContainsFunc(text, isControl) {
		shown.Text = new(string(text))
	} else {
		shown.Hex = hex.EncodeToString(c.Start)
	}
	return shown
}

// wholeRunes drops a last character that has been cut in two.
func wholeRunes(b []byte) []byte {
	for i := len(b) - 1; i >= max(0, len(b)-utf8.UTFMax); i-- {
		if utf8.RuneStart(b[i]) && !utf8.FullRune(b[i:]) {
			return b[:i]
		}
	}
	return b
}
