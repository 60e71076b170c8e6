package record

import (
	"errors"
	"io"
	"math"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// maxEffort is the highest level of any encoder: lz4's.
const maxEffort = 17

var errOverflow = errors.New("the compressed records exceed their limit")

// Compression is a codec with one of Kafka's levels for it. Level 0 is the codec's default.
type Compression struct {
	Codec Codec
	Level int
}

// effort maps the level to the few that the codec's encoder tells apart.
func (c Compression) effort() int {
	switch {
	case c.Codec == Zstd && c.Level == 0:
		return int(zstd.SpeedDefault)
	case c.Codec == Zstd:
		return int(zstd.EncoderLevelFromZstd(c.Level))
	case c.Codec == Gzip, c.Codec == LZ4 && c.Level != lz4FastLevel:
		return min(max(c.Level, 0), maxEffort)
	}
	return 0
}

// An encoder compresses a stream. After Close, it can be Reset to start on another.
type encoder interface {
	io.WriteCloser
	Reset(io.Writer)
}

func newEncoder(c Compression) (encoder, error) {
	switch effort := c.effort(); {
	case c.Codec == Gzip && effort == 0:
		return gzip.NewWriter(nil), nil
	case c.Codec == Gzip:
		return gzip.NewWriterLevel(nil, effort)
	case c.Codec == Snappy:
		return newSnappyEncoder(), nil
	case c.Codec == LZ4:
		return newLZ4Encoder(effort), nil
	default:
		return newZstdEncoder(zstd.EncoderLevel(effort))
	}
}

// encode appends to dst what fill writes, compressed. It stops with errOverflow rather than pass
// limit bytes in all.
func (c *Codecs) encode(to Compression, dst []byte, limit int, fill func(io.Writer) error) ([]byte, error) {
	if !to.Codec.known() {
		return nil, unknownCodec(to.Codec)
	}
	out := &boundedBuffer{dst, limit}
	if to.Codec == None {
		err := fill(out)
		return out.bytes, err
	}
	to = c.limitLevel(to)
	pool := &c.encoders[to.Codec][to.effort()]
	w, ok := pool.Get().(encoder)
	if !ok {
		var err error
		w, err = newEncoder(to)
		if err != nil {
			return nil, err
		}
	}
	defer pool.Put(w)
	w.Reset(out)
	err := fill(w)
	if err == nil {
		err = w.Close()
	}
	dst, out.bytes = out.bytes, nil // The pooled encoder still points to out.
	return dst, err
}

// compress appends src to dst in the given codec.
func (c *Codecs) compress(codec Codec, dst, src []byte) ([]byte, error) {
	return c.encode(Compression{Codec: codec}, dst, math.MaxInt32, func(w io.Writer) error {
		_, err := w.Write(src)
		return err
	})
}

type boundedBuffer struct {
	bytes []byte
	limit int
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if len(p) > b.limit-len(b.bytes) {
		return 0, errOverflow
	}
	b.bytes = append(b.bytes, p...)
	return len(p), nil
}

// blockEncoder is an encoder for a format of independent blocks.
type blockEncoder struct {
	header, trailer string
	blockBytes      int
	appendBlock     func(dst, chunk []byte) ([]byte, error)

	out            io.Writer
	chunk, encoded []byte // not yet compressed, and not yet written
}

func (e *blockEncoder) Reset(out io.Writer) {
	e.out, e.chunk, e.encoded = out, e.chunk[:0], append(e.encoded[:0], e.header...)
}

func (e *blockEncoder) Write(p []byte) (int, error) {
	for done := 0; done < len(p); {
		n := min(len(p)-done, e.blockBytes-len(e.chunk))
		e.chunk, done = append(e.chunk, p[done:done+n]...), done+n
		if len(e.chunk) == e.blockBytes {
			if err := e.flush(""); err != nil {
				return done, err
			}
		}
	}
	return len(p), nil
}

func (e *blockEncoder) Close() error { return e.flush(e.trailer) }

func (e *blockEncoder) flush(trailer string) (err error) {
	if len(e.chunk) > 0 {
		e.encoded, err = e.appendBlock(e.encoded, e.chunk)
		if err != nil {
			return err
		}
	}
	_, err = e.out.Write(append(e.encoded, trailer...))
	e.chunk, e.encoded = e.chunk[:0], e.encoded[:0]
	return err
}
