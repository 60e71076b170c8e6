package record

import (
	"errors"
	"io"

	"github.com/klauspost/compress/zstd"
)

const (
	// maxZstdWindowLog bounds a decoder's history at 8 MiB, which RFC 8878 advises encoders to
	// stay within. A batch that refers further back is refused as undecodable.
	maxZstdWindowLog = 23

	// javaZstdWindowLog is the largest window that a Java consumer accepts.
	javaZstdWindowLog = 27

	// A frame starts with the magic, a byte of flags and, unless it is a single segment, a byte
	// that holds the window's logarithm, less 10, in its top five bits.
	zstdMagic         = "\x28\xb5\x2f\xfd"
	zstdFlagsAt       = 4
	zstdWindowAt      = 5
	zstdSingleSegment = 0x20
)

type zstdDecoder struct {
	src    zstdSource
	reader *zstd.Decoder
	window [windowBytes]byte
}

func (d *zstdDecoder) reset(src []byte) (err error) {
	if d.reader == nil {
		d.reader, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(1<<maxZstdWindowLog))
		if err != nil {
			return err
		}
	}
	d.src.reset(src)
	return d.reader.Reset(&d.src)
}

func (d *zstdDecoder) next() ([]byte, error) {
	n, err := d.reader.Read(d.window[:])
	if n > 0 && errors.Is(err, io.EOF) {
		err = nil // The next call meets it again.
	}
	return d.window[:n], err
}

func (d *zstdDecoder) release() { d.src.reset(nil) }

// zstdSource reads a frame with its announced window lowered to ours. At its highest levels Java
// announces up to 128 MiB for the smallest batch, and the decoder would allocate all of that.
type zstdSource struct {
	start      [zstdWindowAt + 1]byte
	head, rest []byte // what is unread of start, and of the frame after it
}

func (s *zstdSource) reset(src []byte) {
	const ours, javas = (maxZstdWindowLog - 10) << 3, (javaZstdWindowLog - 10) << 3
	n := copy(s.start[:], src)
	s.head, s.rest = s.start[:n], src[n:]
	announces := string(s.start[:zstdFlagsAt]) == zstdMagic && s.start[zstdFlagsAt]&zstdSingleSegment == 0
	if window := &s.start[zstdWindowAt]; announces && *window <= javas {
		*window = min(*window, ours)
	}
}

func (s *zstdSource) Read(p []byte) (int, error) {
	if len(s.head)+len(s.rest) == 0 {
		return 0, io.EOF
	}
	n := copy(p, s.head)
	m := copy(p[n:], s.rest)
	s.head, s.rest = s.head[n:], s.rest[m:]
	return n + m, nil
}

func newZstdEncoder(level zstd.EncoderLevel) (encoder, error) {
	const window = 1 << 20 // a whole batch of the default maximum size
	return zstd.NewWriter(nil, zstd.WithEncoderLevel(level), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(window),
		zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true))
}
