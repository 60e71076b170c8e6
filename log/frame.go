package log

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/kserve-broker/kserve/base/wire"
)

// frameOverhead is the length and the checksum that precede each piece of kserve's own files.
const frameOverhead = 8

var errBadFrame = errors.New("cut off, or its checksum is wrong")

// checksum covers the length as well as the payload, so that a run of zeros is not a valid frame.
func checksum(frame []byte) uint32 {
	table := crc32.MakeTable(crc32.Castagnoli)
	return crc32.Update(crc32.Checksum(frame[:4], table), table, frame[frameOverhead:])
}

// sealFrame fills in the first frameOverhead bytes of frame.
func sealFrame(frame []byte) {
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-frameOverhead))
	binary.BigEndian.PutUint32(frame[4:], checksum(frame))
}

func encodeFrame(s wire.Struct) []byte {
	frame := wire.Append(make([]byte, frameOverhead), s)
	sealFrame(frame)
	return frame
}

func splitFrame(b []byte) (payload, rest []byte, err error) {
	if len(b) < frameOverhead {
		return nil, nil, errBadFrame
	}
	size := frameOverhead + int64(binary.BigEndian.Uint32(b))
	if size > int64(len(b)) || checksum(b[:size]) != binary.BigEndian.Uint32(b[4:]) {
		return nil, nil, errBadFrame
	}
	return b[frameOverhead:size], b[size:], nil
}

func decodeFrame(b []byte, s wire.Struct) (rest []byte, err error) {
	payload, rest, err := splitFrame(b)
	if err != nil {
		return nil, err
	}
	return rest, wire.Decode(payload, s)
}

// readFull fills p, and unlike ReadAt never reports the end of the file after doing so.
func readFull(r io.ReaderAt, p []byte, pos int64) error {
	if n, err := r.ReadAt(p, pos); n < len(p) {
		return err
	}
	return nil
}
