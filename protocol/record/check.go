package record

import (
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/protocol/errcode"
)

// Rules is what a topic and a request allow in a produced batch. A limit of zero means zero,
// and not unlimited.
type Rules struct {
	MaxBytes             int  // of the batch as stored
	MaxDecompressedBytes int  // of each record in a compressed batch
	RequireKeys          bool // the topic is compacted
	LogAppendTime        bool // Now replaces the producer's times
	AllowZstd            bool // the request is of version 7 or later
	Now                  int64
	BeforeMaxMs          int64 // how far before Now a record's time may lie
	AfterMaxMs           int64 // and how far after
	Recompress           bool  // a batch in another codec is stored with Compression
	Compression          Compression
}

// Check validates one partition's bytes of a Produce request and returns the batch to append.
// That is normally records itself, with its greatest time and CRC corrected in place. The size
// limit holds both for what was sent and for what is to be stored.
//
// An error carries the code that Kafka answers with, also where several things are wrong at once.
// One that is about single records is a [*RecordErrors].
func (c *Codecs) Check(records []byte, r Rules) (Batch, error) {
	b, err := Sole(records, r.AllowZstd)
	if err != nil {
		return nil, err
	}
	if err := r.checkHeader(b); err != nil {
		return nil, err
	}
	if err := c.checkUnstreamable(b, &r); err != nil {
		return nil, err
	}
	if b.Codec() == None && !r.Recompress {
		return c.checkContents(b, &r, maxExpandedBytes)
	}
	var checked Batch
	err = c.lanes.run(b, func(limit int) (err error) {
		checked, err = c.checkContents(b, &r, limit)
		return err
	})
	return checked, err
}

// checkContents is the part of Check that may decompress, up to the limit.
func (c *Codecs) checkContents(b Batch, r *Rules, limit int) (Batch, error) {
	maxTimestamp, numbered, err := c.checkRecords(b, r, limit)
	if err != nil {
		return nil, err
	}
	if !numbered {
		b, err = renumber(b)
		if err != nil {
			return nil, err
		}
		if err := r.checkSize(b); err != nil {
			return nil, err
		}
	}
	if r.Recompress && b.Codec() != r.Compression.Codec {
		b, err = c.recompress(b, r)
		if err != nil {
			return nil, err
		}
	}
	if r.LogAppendTime {
		maxTimestamp = r.Now
	}
	b.setTime(maxTimestamp, r.LogAppendTime) // Not every client sends the greatest time.
	return b, nil
}

// Sole returns the one batch in a partition's bytes, still unchecked. It fails only for the faults that any
// broker can find without knowing the topic. As in Kafka, a cut-off second batch is dropped.
func Sole(records []byte, allowZstd bool) (Batch, error) {
	size, err := wholeSize(records)
	if err != nil {
		return nil, err
	}
	b := Batch(records[:size:size])
	switch {
	case size == 0:
		return nil, errcode.New(kerr.InvalidRecord, "the partition's %d bytes hold no whole record batch", len(records))
	case b.Magic() != magic:
		return nil, errcode.New(kerr.InvalidRecord,
			"the records are of format %d, and only %d is served: use a client for Kafka 0.11 or later", b.Magic(), magic)
	case b.Codec() == Zstd && !allowZstd:
		return nil, errcode.New(kerr.UnsupportedCompressionType, "zstd needs Produce version 7 or later")
	case !b.Codec().known() && !allowZstd:
		return nil, unknownCodec(b.Codec())
	}
	second, err := wholeSize(records[size:])
	if second > 0 {
		err = errcode.New(kerr.InvalidRecord, "a Produce request may hold only one record batch per partition")
	}
	return b, err
}

// wholeSize returns the size of the batch, of any format, that b starts with, or 0 if b ends
// inside it.
func wholeSize(b Batch) (int, error) {
	const smallest = 26 // an empty message of format 0
	switch {
	case len(b) < leaderEpochAt:
		return 0, nil
	case b.Size() < smallest:
		return 0, errcode.New(kerr.CorruptMessage, "a record batch cannot have %d bytes", b.Size())
	case len(b) > magicAt && b[magicAt] > magic:
		return 0, errcode.New(kerr.CorruptMessage, "the record batch has unknown format %d", b.Magic())
	case b.Size() > len(b):
		return 0, nil
	}
	return b.Size(), nil
}

func (r *Rules) checkHeader(b Batch) error {
	if b.BaseOffset() != 0 {
		return errcode.New(kerr.InvalidRecord, "a produced record batch must have base offset 0, not %d", b.BaseOffset())
	}
	if err := r.checkSize(b); err != nil {
		return err
	}
	if err := b.Verify(); err != nil {
		return err
	}
	switch {
	case !b.Codec().known():
		return unknownCodec(b.Codec())
	case b.Count() <= 0 || Offset(b.Count()) != b.NextOffset():
		return errcode.New(kerr.InvalidRecord, "the record batch announces %d records for offsets 0 to %d", b.Count(), b.LastOffset())
	case b.Control():
		return errcode.New(kerr.InvalidRecord, "only the broker may write control records")
	case b.ProducerID() >= 0 && b.BaseSequence() < 0:
		return errcode.New(kerr.InvalidRecord, "the record batch of producer %d has negative sequence %d", b.ProducerID(), b.BaseSequence())
	}
	return nil
}

func (r *Rules) checkSize(b Batch) error {
	if len(b) > r.MaxBytes {
		return errcode.New(kerr.MessageTooLarge,
			"the record batch has %d bytes and the topic takes %d: send smaller batches, or raise max.message.bytes", len(b), r.MaxBytes)
	}
	return nil
}

// checkRecords returns the records' greatest time, and whether their offsets count up from 0.
func (c *Codecs) checkRecords(b Batch, r *Rules, limit int) (maxTimestamp int64, numbered bool, err error) {
	s, err := c.scan(b)
	if err != nil {
		return 0, false, err
	}
	defer c.release(s)
	s.limit = limit
	maxSize := r.MaxDecompressedBytes
	if b.Codec() == None {
		maxSize = math.MaxInt
	}
	var refused *RecordErrors
	base, claimsAppendTime := b.BaseTimestamp(), b.LogAppendTime()
	maxTimestamp, numbered = noTimestamp, true
	for i := range b.Count() {
		if err := s.skim(maxSize); err != nil {
			return 0, false, err
		}
		timestamp := base + s.timestampDelta
		maxTimestamp = max(maxTimestamp, timestamp)
		numbered = numbered && s.offsetDelta == int64(i)
		switch age := r.Now - timestamp; {
		case r.RequireKeys && !s.hasKey:
			refused = refused.missingKey(i)
		case r.LogAppendTime || timestamp == noTimestamp:
			if claimsAppendTime {
				refused = refused.claimedAppendTime(i)
			}
		case age > r.BeforeMaxMs || -age > r.AfterMaxMs:
			refused = refused.outOfRange(i, timestamp, r)
		}
	}
	if err := s.finish(); err != nil {
		return 0, false, err
	}
	if refused != nil {
		return 0, false, refused
	}
	return maxTimestamp, numbered, nil
}

// renumber returns a copy of b whose records' offsets count up from 0. Kafka refuses other offsets
// if they are compressed, and otherwise stores them, which makes consumers skip or repeat records.
func renumber(b Batch) (Batch, error) {
	if b.Codec() != None {
		return nil, errcode.New(kerr.UnknownServerError, "the offset deltas of compressed records must count up from 0")
	}
	fixed := append(make(Batch, 0, len(b)), b[:HeaderSize]...)
	var body, scratch []byte
	at := HeaderSize
	for i := range b.Count() {
		body, at = field(b, at)
		_, deltaAt := varint(body, 1, varlongBytes)
		scratch = binary.AppendVarint(append(scratch[:0], body[:deltaAt]...), int64(i))
		scratch = append(scratch, body[keyAt(body):]...)
		fixed = appendField(fixed, scratch)
	}
	fixed.seal()
	return fixed, nil
}

// recompress returns a copy of b in the topic's codec. It holds a window of the records at a time.
func (c *Codecs) recompress(b Batch, r *Rules) (Batch, error) {
	s, err := c.scan(b)
	if err != nil {
		return nil, err
	}
	defer c.release(s)
	stored := append(make(Batch, 0, len(b)), b[:HeaderSize]...)
	stored, err = c.encode(r.Compression, stored, r.MaxBytes, func(w io.Writer) error {
		for s.more() {
			if _, err := w.Write(s.take(len(s.window))); err != nil {
				return err
			}
		}
		return s.err
	})
	if errors.Is(err, errOverflow) {
		return nil, errcode.New(kerr.MessageTooLarge, "stored with the topic's compression (%s), the record batch exceeds %d bytes: "+
			"send smaller batches, or raise max.message.bytes", r.Compression.Codec, r.MaxBytes)
	} else if err != nil {
		return nil, err
	}
	stored.setCodec(r.Compression.Codec)
	stored.seal()
	return stored, nil
}
