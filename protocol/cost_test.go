//go:build !race

// The race detector changes what is allocated, and makes pools forget.

package protocol

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// produceRoundTrip returns a function that produces once over loopback. Neither it nor the handler
// allocates, so what is measured is the server.
func produceRoundTrip(t testing.TB, size int, await bool) func() {
	reply := Reply{Body: &kmsg.ProduceResponse{}}
	if await {
		reply.Await = func(context.Context) bool { return true }
	}
	m := NewMux(APIs())
	Route(m, func(context.Context, *Call, *kmsg.ProduceRequest) Reply { return reply })
	c := serveTCP(t, ServerOptions{Mux: m}).dial()
	req := produceOf(pattern(size))
	req.Version = 13
	frame := frameOf(1, req)
	c.send(frame)
	response := make([]byte, 8+len(c.receive(1)))
	return func() {
		if _, err := c.Write(frame); err != nil {
			t.Fatal(err)
		}
		if _, err := io.ReadFull(c.Conn, response); err != nil {
			t.Fatal(err)
		}
	}
}

func TestProduceAllocatesOnlyTheDecodedRequest(t *testing.T) {
	const want = 3 // the request, its topics and their partitions
	for _, size := range []int{100, 100_000} {
		for _, await := range []bool{false, true} {
			if got := testing.AllocsPerRun(200, produceRoundTrip(t, size, await)); got > want {
				t.Errorf("%d bytes, await %t: %v allocations, want %d", size, await, got, want)
			}
		}
	}
}

func TestIdleConnectionIsCheap(t *testing.T) {
	const connections, want = 200, 16 << 10
	inUse := func() int64 {
		runtime.GC()
		runtime.GC() // Pools take two collections to empty.
		var m runtime.MemStats
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc + m.StackInuse)
	}
	s := serveTCP(t, ServerOptions{Mux: emptyMux()})
	before := inUse()
	for range connections {
		c := s.dial()
		c.send(frameOf(1, produceOf(pattern(100_000))))
		c.receive(1)
	}
	each := (inUse() - before) / connections
	t.Logf("%d bytes for both ends of a connection", each)
	if each > want {
		t.Errorf("want at most %d", want)
	}
}

func BenchmarkProduce(b *testing.B) {
	for _, size := range []int{100, 16 << 10, 1 << 20} {
		for _, await := range []bool{false, true} {
			b.Run(fmt.Sprintf("bytes=%d/await=%t", size, await), func(b *testing.B) {
				roundTrip := produceRoundTrip(b, size, await)
				b.SetBytes(int64(size))
				b.ReportAllocs()
				for b.Loop() {
					roundTrip()
				}
			})
		}
	}
}
