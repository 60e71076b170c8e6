package record

import (
	"runtime"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/protocol/errcode"
)

// Codec is a way to compress a batch's records.
type Codec int8

// The codecs, by their numbers on the wire.
const (
	None Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

// String returns Kafka's name for the codec.
func (c Codec) String() string {
	if !c.known() {
		return "codec " + strconv.Itoa(int(c))
	}
	return [...]string{"none", "gzip", "snappy", "lz4", "zstd"}[c]
}

func (c Codec) known() bool { return c >= None && c <= Zstd }

func unknownCodec(c Codec) error {
	return errcode.New(kerr.UnknownServerError,
		"the record batch is compressed with unknown %s: use gzip, snappy, lz4, zstd or none", c)
}

const (
	// maxExpandedBytes bounds a batch's records once decompressed, and with that the time that
	// one batch can take. Producers limit batches before compression, by default to about 1 MB.
	// A batch above it is INVALID_RECORD.
	maxExpandedBytes = 256 << 20

	// maxPooledBytes is the largest buffer that is kept for the next batch: lz4's largest block.
	maxPooledBytes = 4 << 20

	// windowBytes is how much gzip and zstd hand over at a time. It stays in a core's cache.
	windowBytes = 32 << 10
)

// Codecs owns one node's decoders and encoders. They are made on first use, start no goroutines,
// and are left to the garbage collector when idle. It is safe for concurrent use.
type Codecs struct {
	scanners [Zstd + 1]sync.Pool                // of *scanner
	encoders [Zstd + 1][maxEffort + 1]sync.Pool // of encoder
	lanes    lanes
	// maxUnstreamable, unless it is 0, bounds the parts of a produced batch that must be held in memory whole: a snappy block,
	// and a record of a compacted topic.
	maxUnstreamable int
}

// NewCodecs returns an empty Codecs. It needs no closing.
func NewCodecs() *Codecs { return &Codecs{lanes: newLanes(runtime.GOMAXPROCS(0))} }

// A decoder turns compressed bytes into a series of chunks.
type decoder interface {
	// reset starts on src.
	reset(src []byte) error
	// next returns the next chunk, which may be empty and is valid until the next call, or io.EOF.
	next() ([]byte, error)
	// release lets go of src, and of buffers too large to keep.
	release()
}

func newDecoder(c Codec) decoder {
	switch c {
	case Gzip:
		return new(gzipDecoder)
	case Snappy:
		return new(snappyDecoder)
	case LZ4:
		return new(lz4Decoder)
	case Zstd:
		return new(zstdDecoder)
	}
	return nil
}

// sized returns n bytes of scratch space, in buf if they fit.
func sized(buf []byte, n int) []byte {
	if n <= cap(buf) {
		return buf[:n]
	}
	return make([]byte, n, max(n, min(2*cap(buf), maxPooledBytes)))
}

// poolable returns buf, or nil if it is too large to keep.
func poolable(buf []byte) []byte {
	if cap(buf) > maxPooledBytes {
		return nil
	}
	return buf
}
