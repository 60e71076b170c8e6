package record

import (
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/protocol/errcode"
)

// Record is one record of a batch. A nil Key or Value is null, which differs from empty.
type Record struct {
	Offset     Offset
	Timestamp  int64 // Unix milliseconds, or -1
	Key, Value []byte
	Headers    []Header
}

// Header is one of a record's headers. Only its Value can be null.
type Header struct {
	Key, Value []byte
}

// Each calls f with b's records, as a consumer would see them, until it returns false. What a
// record points to is valid only during that call. Each holds one whole record at a time, and
// does not check the CRC.
func (c *Codecs) Each(b Batch, f func(Record) bool) error {
	var r Record
	return c.eachBody(b, func(s summary, body []byte) bool {
		r.Offset, r.Timestamp = b.resolve(s)
		r.decode(body)
		return f(r)
	})
}

func (c *Codecs) eachBody(b Batch, f func(s summary, body []byte) bool) error {
	s, err := c.scanStored(b)
	if err != nil {
		return err
	}
	defer c.release(s)
	for range b.Count() {
		body, err := s.body()
		if err != nil || !f(s.summary, body) {
			return err
		}
	}
	return s.finish()
}

// EachTime is Each for offsets and times alone. Its memory does not depend on the records' sizes.
func (c *Codecs) EachTime(b Batch, f func(offset Offset, timestamp int64) bool) error {
	if c.maxUnstreamable > 0 && b.Codec() != None { // Any number of clients may ask at once.
		c.lanes.slow <- struct{}{}
		defer func() { <-c.lanes.slow }()
	}
	s, err := c.scanStored(b)
	if err != nil {
		return err
	}
	defer c.release(s)
	for range b.Count() {
		if err := s.skim(math.MaxInt32); err != nil {
			return err
		}
		if !f(b.resolve(s.summary)) {
			return nil
		}
	}
	return s.finish()
}

func (c *Codecs) scanStored(b Batch) (*scanner, error) {
	if len(b) < HeaderSize || b.Size() != len(b) {
		return nil, errcode.New(kerr.CorruptMessage, "these %d bytes are not one whole record batch", len(b))
	}
	return c.scan(b)
}

// resolve turns a record's deltas into its offset and time.
func (b Batch) resolve(s summary) (Offset, int64) {
	offset := b.BaseOffset() + Offset(s.offsetDelta)
	if b.LogAppendTime() {
		return offset, b.MaxTimestamp()
	}
	return offset, b.BaseTimestamp() + s.timestampDelta
}
