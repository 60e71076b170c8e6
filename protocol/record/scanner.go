package record

import (
	"errors"
	"io"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/protocol/errcode"
)

var (
	errMalformed = errcode.New(kerr.InvalidRecord, "a record's fields do not add up to its size")
	errCutOff    = errcode.New(kerr.InvalidRecord, "the record batch ends before its last record does")
	errSurplus   = errcode.New(kerr.InvalidRecord, "the record batch goes on after as many records as it announces")
	errExpansion = errcode.New(kerr.InvalidRecord,
		"the record batch decompresses to more than %d bytes: send smaller batches", maxExpandedBytes)
)

// scanner walks a batch's records. It sees them through a window, which is all of them if they
// are not compressed, and otherwise the decoder's latest chunk.
type scanner struct {
	summary // of the latest record

	codec   Codec
	decoder decoder // nil for None
	window  []byte
	pos     int    // within window
	passed  int    // the bytes before window
	joined  []byte // a record that spans windows, if it was asked for whole
	limit   int    // of the decompressed bytes
	err     error  // the first failure; nothing is read after it
}

// scan starts on b's records. The caller hands the scanner back with release.
func (c *Codecs) scan(b Batch) (*scanner, error) {
	codec := b.Codec()
	if !codec.known() {
		return nil, unknownCodec(codec)
	}
	s := c.scannerFor(codec)
	s.limit = maxExpandedBytes
	if codec == None {
		s.window = b[HeaderSize:]
	} else if err := s.decoder.reset(b[HeaderSize:]); err != nil {
		c.release(s)
		return nil, undecodable(codec, err)
	}
	return s, nil
}

func (c *Codecs) scannerFor(codec Codec) *scanner {
	if s, ok := c.scanners[codec].Get().(*scanner); ok {
		return s
	}
	return &scanner{codec: codec, decoder: newDecoder(codec)}
}

func (c *Codecs) release(s *scanner) {
	if s.decoder != nil {
		s.decoder.release()
	}
	*s = scanner{codec: s.codec, decoder: s.decoder, joined: poolable(s.joined)}
	c.scanners[s.codec].Put(s)
}

// undecodable has the code that Kafka answers with. CORRUPT_MESSAGE would have the producer
// retry, in vain: the CRC shows that these are the bytes it sent.
func undecodable(codec Codec, cause error) error {
	return errcode.New(kerr.UnknownServerError, "the record batch cannot be decompressed as %s: %v", codec, cause)
}

// skim reads the next record's summary, holding no more than a window of it.
func (s *scanner) skim(maxSize int) error {
	size, start := varint(s.window, s.pos, varintBytes)
	if end := start + int(size); size >= 0 && end <= len(s.window) && int(size) <= maxSize {
		s.pos = end
		if !s.parse(s.window[start:end]) {
			return errMalformed
		}
		return nil
	}
	s.skimAcrossWindows(s.size(maxSize))
	return s.err
}

// skimAcrossWindows is parse for a record that is never in memory as a whole.
func (s *scanner) skimAcrossWindows(size int) {
	end := s.passed + s.pos + size
	s.skip(1)
	s.timestampDelta = s.varint(varlongBytes)
	s.offsetDelta = s.varint(varintBytes)
	s.hasKey = s.skipField()
	s.skipField()
	headers := s.varint(varintBytes)
	for ; headers > 0 && s.err == nil && s.passed+s.pos < end; headers-- {
		if !s.skipField() {
			s.fail(errMalformed)
		}
		s.skipField()
	}
	if headers != 0 || s.passed+s.pos != end {
		s.fail(errMalformed)
	}
}

// body reads the next record's summary and returns its body, valid until the scanner moves on.
func (s *scanner) body() ([]byte, error) {
	size := s.size(math.MaxInt32)
	var body []byte
	if size <= len(s.window)-s.pos {
		body = s.take(size)
	} else {
		// The buffer grows with the bytes that are there, not with the size that is announced.
		for s.joined = s.joined[:0]; len(s.joined) < size && s.need(); {
			s.joined = append(s.joined, s.take(size-len(s.joined))...)
		}
		body = s.joined
	}
	if !s.parse(body) {
		s.fail(errMalformed)
	}
	return body, s.err
}

// finish checks that nothing follows the last record.
func (s *scanner) finish() error {
	if s.more() {
		return errSurplus
	}
	return s.err
}

func (s *scanner) size(limit int) int {
	switch size := int(s.varint(varintBytes)); {
	case size < 0:
		s.fail(errMalformed)
	case size > limit:
		s.fail(errcode.New(kerr.InvalidRecord,
			"a record decompresses to %d bytes, above the limit of %d (see max.decompressed.message.bytes)", size, limit))
	default:
		return size
	}
	return 0
}

func (s *scanner) varint(maxBytes uint) int64 {
	var digits [varlongBytes]byte
	for n := uint(0); n < maxBytes && s.need(); n++ {
		digits[n] = s.take(1)[0]
		if digits[n] < 0x80 {
			v, _ := varint(digits[:], 0, maxBytes)
			return v
		}
	}
	s.fail(errMalformed)
	return 0
}

// skipField passes a key or a value, and reports whether it is other than null.
func (s *scanner) skipField() bool {
	n := s.varint(varintBytes)
	s.skip(int(n))
	return n >= 0
}

func (s *scanner) skip(n int) {
	for n > 0 && s.need() {
		n -= len(s.take(n))
	}
}

// take returns the next n bytes, or as many as the window has.
func (s *scanner) take(n int) []byte {
	start := s.pos
	s.pos = min(start+n, len(s.window))
	return s.window[start:s.pos]
}

// need is like more, but fails the scan if the records end here.
func (s *scanner) need() bool {
	if !s.more() {
		s.fail(errCutOff)
	}
	return s.err == nil
}

// more reports whether there is another byte, moving the window on if it must.
func (s *scanner) more() bool {
	for s.err == nil && s.pos == len(s.window) {
		if s.decoder == nil {
			return false
		}
		chunk, err := s.decoder.next()
		if errors.Is(err, io.EOF) {
			return false
		}
		s.window, s.pos, s.passed = chunk, 0, s.passed+s.pos
		switch expanded := s.passed + len(chunk); {
		case err != nil:
			s.fail(undecodable(s.codec, err))
		case expanded > maxExpandedBytes:
			s.fail(errExpansion)
		case expanded > s.limit:
			s.fail(errNotQuick)
		}
	}
	return s.err == nil
}

func (s *scanner) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}
