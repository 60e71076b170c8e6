package record

import (
	"encoding/binary"
	"errors"
	"io"
	"math/bits"

	"github.com/pierrec/lz4/v4"
)

// This file parses the frame, and leaves only its blocks to the library. The library's own reader would accept what
// Java consumers cannot read (linked blocks, legacy frames, several frames), and it copies every block.
const (
	lz4Magic = "\x04\x22\x4d\x18"

	// The bits of the descriptor's first byte.
	lz4Required      = 0x60 // version 1, independent blocks
	lz4BlockChecksum = 0x10
	lz4ContentSize   = 0x08
	lz4EndChecksum   = 0x04

	lz4Stored = 1 << 31 // in a block's length: it is not compressed

	// What Build writes: no options, blocks of 64 KiB, and the checksum of those two bytes.
	lz4Header     = lz4Magic + "\x60\x40\x82"
	lz4BlockBytes = 64 << 10
	lz4Trailer    = "\x00\x00\x00\x00"

	// lz4FastLevel is Kafka's default level, at which it uses the fast compressor.
	lz4FastLevel = 9

	// maxLZ4Expansion follows from the format: at best, a byte lengthens a match by 255.
	maxLZ4Expansion = 255
)

var (
	errLZ4Frame    = errors.New("not a version 1 frame of independent blocks")
	errLZ4Checksum = errors.New("wrong checksum")
	errLZ4Block    = errors.New("a block is larger than its frame allows")
)

type lz4Decoder struct {
	src      []byte
	flags    byte
	maxBlock int
	block    []byte
}

func (d *lz4Decoder) reset(src []byte) error {
	if len(src) < len(lz4Header) || string(src[:len(lz4Magic)]) != lz4Magic {
		return errLZ4Frame
	}
	src = src[len(lz4Magic):]
	flags, sizeCode := src[0], src[1]
	if flags&^(lz4BlockChecksum|lz4ContentSize|lz4EndChecksum) != lz4Required || sizeCode&^0x30 != 0x40 {
		return errLZ4Frame
	}
	n := 2
	if flags&lz4ContentSize != 0 {
		n += 8
	}
	if len(src) <= n {
		return io.ErrUnexpectedEOF
	}
	if src[n] != byte(xxh32(src[:n])>>8) {
		return errLZ4Checksum
	}
	d.src, d.flags, d.maxBlock = src[n+1:], flags, 1<<(8+2*(sizeCode>>4))
	return nil
}

func (d *lz4Decoder) next() ([]byte, error) {
	if len(d.src) < 4 {
		return nil, io.ErrUnexpectedEOF
	}
	length, rest := binary.LittleEndian.Uint32(d.src), d.src[4:]
	size := int(length &^ lz4Stored)
	switch {
	case size == 0 && d.flags&lz4EndChecksum != 0 && len(rest) < 4, size > len(rest):
		return nil, io.ErrUnexpectedEOF
	case size == 0:
		return nil, io.EOF // Like Kafka, leave the content's checksum to the batch's CRC.
	case size > d.maxBlock:
		return nil, errLZ4Block
	}
	block, rest := rest[:size], rest[size:]
	if d.flags&lz4BlockChecksum != 0 {
		if len(rest) < 4 || binary.LittleEndian.Uint32(rest) != xxh32(block) {
			return nil, errLZ4Checksum
		}
		rest = rest[4:]
	}
	d.src = rest
	if length&lz4Stored != 0 {
		return block, nil
	}
	d.block = sized(d.block, min(d.maxBlock, size*maxLZ4Expansion))
	n, err := lz4.UncompressBlock(block, d.block)
	if err != nil {
		return nil, err
	}
	return d.block[:n], nil
}

func (d *lz4Decoder) release() { d.src = nil }

// newLZ4Encoder searches 2^effort places for each match, or with effort 0 takes the first.
func newLZ4Encoder(effort int) encoder {
	var compress func(src, dst []byte) (int, error)
	if effort == 0 {
		compress = new(lz4.Compressor).CompressBlock
	} else {
		compress = (&lz4.CompressorHC{Level: 1 << effort}).CompressBlock
	}
	block := make([]byte, lz4.CompressBlockBound(lz4BlockBytes))
	appendBlock := func(dst, chunk []byte) ([]byte, error) {
		n, err := compress(chunk, block)
		if n == 0 || n >= len(chunk) {
			return append(binary.LittleEndian.AppendUint32(dst, uint32(len(chunk))|lz4Stored), chunk...), err
		}
		return append(binary.LittleEndian.AppendUint32(dst, uint32(n)), block[:n]...), err
	}
	return &blockEncoder{header: lz4Header, trailer: lz4Trailer, blockBytes: lz4BlockBytes, appendBlock: appendBlock}
}

// xxh32 is the frame's checksum, xxHash32 with seed 0, which the library does not export.
func xxh32(b []byte) uint32 {
	const p1, p2, p3, p4, p5 = 2654435761, 2246822519, 3266489917, 668265263, 374761393
	h := uint32(len(b))
	if len(b) < 16 {
		h += p5
	} else {
		lanes := [4]uint32{(p1 + p2) % (1 << 32), p2, 0, 1<<32 - p1}
		for ; len(b) >= 16; b = b[16:] {
			for i := range lanes {
				lanes[i] = bits.RotateLeft32(lanes[i]+binary.LittleEndian.Uint32(b[4*i:])*p2, 13) * p1
			}
		}
		for i, turn := range [4]int{1, 7, 12, 18} {
			h += bits.RotateLeft32(lanes[i], turn)
		}
	}
	for ; len(b) >= 4; b = b[4:] {
		h = bits.RotateLeft32(h+binary.LittleEndian.Uint32(b)*p3, 17) * p4
	}
	for _, c := range b {
		h = bits.RotateLeft32(h+uint32(c)*p5, 11) * p1
	}
	h = (h ^ h>>15) * p2
	h = (h ^ h>>13) * p3
	return h ^ h>>16
}
