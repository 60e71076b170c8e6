package protocol

import (
	"bytes"
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestFramesOfAllSizesArriveIntact(t *testing.T) {
	seen := make(chan []byte, 2)
	m := NewMux(APIs())
	Route(m, func(_ context.Context, _ *Call, req *kmsg.ProduceRequest) Reply {
		seen <- bytes.Clone(recordsOf(req))
		return Reply{}
	})
	s := serveTCP(t, ServerOptions{Mux: m})
	overhead := len(frameOf(1, produceOf(pattern(1000)))) - 1000
	for _, size := range []int{
		100, smallBufferBytes - 1, smallBufferBytes, smallBufferBytes + 1,
		firstBufferBytes + sizeBytes, firstBufferBytes + sizeBytes + 1, 1 << 20, 1<<maxBufferBits + 100,
	} {
		records := pattern(size - overhead)
		frame := frameOf(1, produceOf(records))
		s.dial().send(frame, frame)
		if first, second := <-seen, <-seen; !bytes.Equal(first, records) || !bytes.Equal(second, records) {
			t.Errorf("a frame of %d bytes was damaged", size)
		}
	}
}

func TestABufferIsEarnedBySending(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serveMem(t, ServerOptions{Mux: emptyMux()})
		c := s.dial()
		frame := frameOf(1, produceOf(pattern(1_000_000)))
		for _, step := range []struct {
			name string
			send []byte
			held int64
		}{
			{"a stranger announces a frame", frame[:100], 16 << 10},
			{"part of it arrives", frame[100:40_000], 64 << 10},
			{"it is complete", frame[40_000:], 0},
			{"another like it is announced", frame[:100], 1 << 20},
			{"that is complete", frame[100:], 0},
			{"a far larger one is announced", frameOf(1, produceOf(pattern(5<<20)))[:100], 2 << 20},
		} {
			c.send(step.send)
			synctest.Wait()
			if got := s.clients.inUse(); got != step.held {
				t.Errorf("%s: %d bytes are held, want %d", step.name, got, step.held)
			}
		}
	})
}

func TestHalfReadFramesDoNotDeadlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit, frameBuffer = 64 << 10, 256 << 10
		var s *testServer
		m := NewMux(APIs())
		Route(m, func(_ context.Context, _ *Call, req *kmsg.ProduceRequest) Reply {
			time.Sleep(time.Millisecond) // The others take what they can meanwhile.
			if used := s.clients.inUse(); used > limit+frameBuffer {
				t.Errorf("%d bytes are held, above the budget and one frame", used)
			}
			return Reply{Body: req.ResponseKind()}
		})
		s = serveMem(t, ServerOptions{Mux: m, BudgetBytes: limit})
		frame := frameOf(1, produceOf(pattern(200_000)))
		var clients sync.WaitGroup
		for range 10 {
			c := s.dial()
			clients.Go(func() {
				c.send(frame[:20_000])
				time.Sleep(time.Millisecond)
				c.send(frame[20_000:])
				c.receive(1)
			})
		}
		clients.Wait()
	})
}

func TestSlowSenders(t *testing.T) {
	frame := frameOf(1, produceOf(pattern(200_000)))
	for name, tc := range map[string]struct {
		first, perTick int
		wanted         bool
		closedAfter    time.Duration // 0: served
	}{
		"stalled alone":               {first: 100, closedAfter: stallTicks * stallTick},
		"stalled in the size field":   {first: 2, closedAfter: stallTicks * stallTick},
		"trickling alone":             {first: 100, perTick: 1, closedAfter: stallTicks * stallTick},
		"slow but steady alone":       {first: 100, perTick: 1000},
		"stalled while others wait":   {first: 100, wanted: true, closedAfter: stallTicksIfWanted * stallTick},
		"trickling while others wait": {first: 100, perTick: 1000, wanted: true, closedAfter: stallTicksIfWanted * stallTick},
		"steady while others wait":    {first: 100, perTick: minProgressBytes, wanted: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := serveMem(t, ServerOptions{Mux: emptyMux(), BudgetBytes: 1})
				slow, other, start := s.dial(), s.dial(), time.Now()
				slow.send(frame[:tc.first])
				synctest.Wait()

				var background sync.WaitGroup
				defer background.Wait()
				background.Go(func() {
					for rest := frame[tc.first:]; len(rest) > 0 && tc.perTick > 0; {
						time.Sleep(stallTick - time.Millisecond)
						n, err := slow.Write(rest[:min(tc.perTick, len(rest))])
						if err != nil {
							return
						}
						rest = rest[n:]
					}
				})
				if tc.wanted {
					background.Go(func() {
						other.send(frame)
						other.receive(1)
					})
				}

				if tc.closedAfter == 0 {
					slow.receive(1)
					return
				}
				slow.wantClosed()
				if got := time.Since(start); got != tc.closedAfter {
					t.Errorf("closed after %v, want %v", got, tc.closedAfter)
				}
				s.wantLog("stopped sending")
			})
		})
	}
}

func TestIdleConnectionStaysOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := serveMem(t, ServerOptions{Mux: emptyMux()}).dial()
		for id := range int32(2) {
			c.send(frameOf(id, produceOf(pattern(50_000))))
			c.receive(id)
			time.Sleep(2 * time.Minute)
		}
	})
}

func largeFetch(clientID string) []byte {
	return frameFrom(clientID, 1, &kmsg.FetchRequest{Version: 12, Rack: string(pattern(5000))})
}

func TestWhoWaitsForAnExhaustedBudget(t *testing.T) {
	for name, tc := range map[string]struct {
		frame []byte
		waits bool
	}{
		"a small request":              {frameOf(1, metadataOf(0)), false},
		"a follower's fetch":           {largeFetch(PeerClientPrefix + "2"), false},
		"a consumer's fetch":           {largeFetch("consumer-with-a-long-name"), true},
		"a produce in a follower name": {frameFrom(PeerClientPrefix+"2", 1, produceOf(pattern(5000))), true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := serveMem(t, ServerOptions{Mux: emptyMux(), BudgetBytes: 1})
				s.dial().send(frameOf(1, produceOf(pattern(200_000)))[:100])
				synctest.Wait()
				c, start := s.dial(), time.Now()
				c.send(tc.frame)
				c.receive(1)
				if waited := time.Since(start); (waited > 0) != tc.waits {
					t.Errorf("waited for %v", waited)
				}
			})
		})
	}
}

func TestDecodingIsChargedUntilRelease(t *testing.T) {
	frame := frameOf(1, &kmsg.FetchRequest{Version: 12, Rack: string(pattern(5000)), Topics: make([]kmsg.FetchRequestTopic, 300)})
	held := make(chan int64, 2)
	m := NewMux(APIs())
	Route(m, func(_ context.Context, c *Call, _ *kmsg.FetchRequest) Reply {
		held <- c.conn.server.clients.inUse()
		c.Release()
		held <- c.conn.server.clients.inUse()
		return Reply{}
	})
	s := serveTCP(t, ServerOptions{Mux: m})
	s.dial().send(frame)
	want := int64(8<<10 + 300*(entryBytes+fetchedPartitionBytes))
	if before, after := <-held, <-held; before != want || after != 0 {
		t.Errorf("held %d bytes and then %d, want %d and then 0", before, after, want)
	}
}

func TestCloseEndsAWaitForTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serveMem(t, ServerOptions{Mux: emptyMux(), BudgetBytes: 1})
		for range 5 {
			s.dial().send(largeFetch("consumer")[:100])
		}
		synctest.Wait()
		s.Close()
	})
}

func TestSendersThatStallHalfwayDoNotStarveAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const stallers = 200
		s := serveMem(t, ServerOptions{Mux: emptyMux(), BudgetBytes: stallers * firstBufferBytes})
		frame := frameOf(1, produceOf(make([]byte, 1<<20)))
		var conns []rawConn
		for range stallers {
			conns = append(conns, s.dial())
			conns[len(conns)-1].send(frame[:100])
		}
		synctest.Wait()
		for _, c := range conns {
			c.send(frame[100 : 3*firstBufferBytes])
		}
		synctest.Wait()
		healthy, start := s.dial(), time.Now()
		healthy.send(frameOf(2, produceOf(pattern(50_000))))
		healthy.receive(2)
		if waited := time.Since(start); waited > 10*time.Second { // a round of stalls for each doubling of its buffer
			t.Errorf("waited for %v", waited)
		}
	})
}

func TestLongListsWaitNeitherForThemselvesNorAheadOfAProduce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, answer := NewMux(APIs()), make(chan struct{})
		answerEmpty[*kmsg.ProduceRequest](m)
		Route(m, func(_ context.Context, c *Call, req *kmsg.MetadataRequest) Reply {
			c.Release()
			<-answer
			return Reply{Body: req.ResponseKind()}
		})
		s := serveMem(t, ServerOptions{Mux: m, BudgetBytes: 1})
		s.nonParking.limit = 1
		long := &kmsg.MetadataRequest{Version: 9, Topics: make([]kmsg.MetadataRequestTopic, 5000)}
		askers := []rawConn{s.dial(), s.dial(), s.dial()}
		for _, c := range askers {
			c.send(frameOf(1, long))
		}
		synctest.Wait()
		producer := s.dial()
		producer.send(frameOf(2, produceOf(pattern(50_000))))
		producer.receive(2)
		close(answer)
		for _, c := range askers {
			c.receive(1)
		}
	})
}
