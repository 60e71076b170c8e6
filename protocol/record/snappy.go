package record

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/klauspost/compress/snappy"
)

// Snappy comes as one raw block (librdkafka, franz-go) or in the framing of Java's xerial library:
// a header, then blocks that each follow their length.
const (
	xerialMagic      = "\x82SNAPPY\x00"
	xerialHeader     = xerialMagic + "\x00\x00\x00\x01\x00\x00\x00\x01" // Python clients compare both versions
	xerialBlockBytes = 32 << 10

	// maxSnappyExpansion follows from the format: at best, 3 bytes stand for 64.
	maxSnappyExpansion = 22

	// maxSnappyBlock bounds the one thing that cannot be streamed. It can only be met on a topic
	// that takes batches above 3 MB; a larger block is refused as undecodable.
	maxSnappyBlock = 64 << 20
)

type snappyDecoder struct {
	src    []byte
	framed bool
	block  []byte
}

func hasXerialHeader(b []byte) bool {
	return len(b) >= len(xerialHeader) && bytes.HasPrefix(b, []byte(xerialMagic))
}

// rawSnappyBytes returns the size that a raw block announces. It is small for anything else.
func rawSnappyBytes(src []byte) int {
	size, _ := snappy.DecodedLen(src)
	return size
}

func (d *snappyDecoder) reset(src []byte) error {
	if len(src) == 0 {
		return io.ErrUnexpectedEOF
	}
	d.src, d.framed = src, hasXerialHeader(src)
	return nil
}

func (d *snappyDecoder) next() ([]byte, error) {
	if !d.framed {
		if len(d.src) == 0 {
			return nil, io.EOF
		}
		block := d.src
		d.src = nil
		return d.decode(block)
	}
	for hasXerialHeader(d.src) { // Streams may be concatenated.
		d.src = d.src[len(xerialHeader):]
	}
	if len(d.src) < 4 {
		return nil, io.EOF
	}
	size, rest := int(binary.BigEndian.Uint32(d.src)), d.src[4:]
	if size > len(rest) {
		return nil, io.ErrUnexpectedEOF
	}
	d.src = rest[size:]
	return d.decode(rest[:size])
}

func (d *snappyDecoder) decode(block []byte) ([]byte, error) {
	size, err := snappy.DecodedLen(block)
	if err != nil {
		return nil, err
	}
	if limit := min(len(block)*maxSnappyExpansion, maxSnappyBlock); size > limit {
		return nil, fmt.Errorf("a block of %d bytes announces %d, above its limit of %d", len(block), size, limit)
	}
	d.block = sized(d.block, size)
	// The faster Decode also takes S2's extensions, on which a consumer would be stuck for good.
	return snappy.DecodeStrict(d.block, block)
}

func (d *snappyDecoder) release() { d.src, d.block = nil, poolable(d.block) }

func newSnappyEncoder() encoder {
	var block []byte
	return &blockEncoder{header: xerialHeader, blockBytes: xerialBlockBytes, appendBlock: func(dst, chunk []byte) ([]byte, error) {
		block = snappy.Encode(block[:cap(block)], chunk)
		return append(binary.BigEndian.AppendUint32(dst, uint32(len(block))), block...), nil
	}}
}
