package protocol

import (
	"math/bits"
	"sync"
)

// Pooled buffers have sizes that are powers of two. Larger ones are rare, and left to the collector.
const (
	minBufferBits = 13 // 8 KiB
	maxBufferBits = 24 // 16 MiB
)

// buffer boxes a slice, so that pooling it allocates nothing.
type buffer struct{ bytes []byte }

// bufferPool lends out buffers, so that an idle connection need not keep any.
type bufferPool struct {
	classes [maxBufferBits - minBufferBits + 1]sync.Pool
}

// bufferSize is the length of the buffer that get(n) returns.
func bufferSize(n int) int {
	if n > 1<<maxBufferBits {
		return n
	}
	return 1 << (minBufferBits + bufferClass(n))
}

func bufferClass(n int) int { return max(0, bits.Len(uint(n-1))-minBufferBits) }

// get returns a buffer of at least n > 0 bytes, with arbitrary contents.
func (p *bufferPool) get(n int) *buffer {
	if class := bufferClass(n); class < len(p.classes) {
		if b, ok := p.classes[class].Get().(*buffer); ok {
			return b
		}
	}
	return &buffer{make([]byte, bufferSize(n))}
}

// put takes back a buffer from get, or nil.
func (p *bufferPool) put(b *buffer) {
	if b == nil {
		return
	}
	if class := bufferClass(len(b.bytes)); class < len(p.classes) {
		p.classes[class].Put(b)
	}
}
