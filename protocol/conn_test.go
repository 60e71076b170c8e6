package protocol

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/memnet"
)

// stage serves requests that behave as told, and reports what happens to them. The records of a
// Produce name its behaviour. A Fetch parks for its MaxWaitMillis.
type stage struct {
	*Mux
	events chan string
	commit chan bool // ends one Await, with this result
}

func newStage() *stage {
	s := &stage{NewMux(APIs()), make(chan string, 1000), make(chan bool)}
	Route(s.Mux, func(_ context.Context, _ *Call, req *kmsg.ProduceRequest) Reply {
		how := string(recordsOf(req))
		s.events <- how
		body := kmsg.NewPtrProduceResponse()
		await := func(ctx context.Context) bool {
			select {
			case keepOpen := <-s.commit:
				body.ThrottleMillis = 42
				return keepOpen
			case <-ctx.Done():
				s.events <- "await cancelled"
				return true
			}
		}
		return map[string]Reply{
			"quick":        {Body: body},
			"waits":        {Body: body, Await: await},
			"silent":       {},
			"silent waits": {Await: await},
			"closes":       {Body: body, Close: true},
		}[how]
	})
	Route(s.Mux, func(ctx context.Context, _ *Call, req *kmsg.MetadataRequest) Reply {
		if ctx.Err() == nil {
			s.events <- "metadata"
		}
		return Reply{Body: req.ResponseKind()}
	})
	Route(s.Mux, func(ctx context.Context, c *Call, req *kmsg.FetchRequest) Reply {
		c.Release()
		c.Release()
		select {
		case <-time.After(time.Duration(req.MaxWaitMillis) * time.Millisecond):
		case <-ctx.Done():
			s.events <- "fetch cancelled"
		}
		return Reply{Body: req.ResponseKind()}
	})
	return s
}

func told(correlationID int32, how string) []byte {
	return frameOf(correlationID, produceOf([]byte(how)))
}

func parkedFetch(correlationID int32, wait time.Duration) []byte {
	return frameOf(correlationID, &kmsg.FetchRequest{Version: 12, MaxWaitMillis: int32(wait.Milliseconds())})
}

// expect waits for the next events.
func (s *stage) expect(t *testing.T, want ...string) {
	t.Helper()
	for _, w := range want {
		select {
		case got := <-s.events:
			if got != w {
				t.Fatalf("got event %q, want %q", got, w)
			}
		case <-time.After(patience):
			t.Fatalf("event %q did not come", w)
		}
	}
}

// settled checks, inside synctest, all the events that come without time passing.
func (s *stage) settled(t *testing.T, want ...string) {
	t.Helper()
	synctest.Wait()
	var got []string
	for len(s.events) > 0 {
		got = append(got, <-s.events)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got events %q, want %q", got, want)
	}
}

func TestProducesPipelineBehindOneThatWaits(t *testing.T) {
	s := newStage()
	c := serveTCP(t, ServerOptions{Mux: s.Mux}).dial()
	c.send(told(1, "quick"), told(2, "waits"), told(3, "quick"), told(4, "silent waits"), told(5, "silent"), told(6, "waits"))
	s.expect(t, "quick", "waits", "quick", "silent waits", "silent", "waits")
	c.receive(1)

	s.commit <- true
	resp := kmsg.ProduceResponse{Version: 9}
	if err := resp.ReadFrom(c.receive(2)[1:]); err != nil || resp.ThrottleMillis != 42 {
		t.Errorf("got %+v, %v; want the body as Await left it", resp, err)
	}
	c.receive(3)
	s.commit <- true
	s.commit <- true
	c.receive(6)
}

func TestOtherRequestsWaitForTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage()
		c := serveMem(t, ServerOptions{Mux: s.Mux}).dial()
		c.send(told(1, "waits"), frameOf(2, metadataOf(0)), told(3, "quick"))
		time.Sleep(time.Minute)
		s.settled(t, "waits")
		s.commit <- true
		s.settled(t, "metadata", "quick")
		c.receive(1)
		c.receive(2)
		c.receive(3)
	})
}

func TestFullQueueStopsReading(t *testing.T) {
	wide := produceOf([]byte("waits"))
	wide.Topics[0].Partitions = append(wide.Topics[0].Partitions, make([]kmsg.ProduceRequestTopicPartition, maxQueuedEntries)...)
	for name, tc := range map[string]struct {
		frame []byte
		fit   int
	}{
		"many replies":   {told(1, "waits"), maxQueuedReplies},
		"one wide reply": {frameOf(1, wide), 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newStage()
				server := serveMem(t, ServerOptions{Mux: s.Mux})
				server.dial().send(bytes.Repeat(tc.frame, tc.fit), told(2, "quick"))
				s.settled(t, slices.Repeat([]string{"waits"}, tc.fit)...)
				if used := server.clients.inUse(); used != 0 {
					t.Errorf("queued replies hold %d bytes of the budget", used)
				}
				s.commit <- true
				s.settled(t, "quick")
			})
		})
	}
}

func TestRepliesGatherOnlyWhileProducesAreBuffered(t *testing.T) {
	s := NewServer(ServerOptions{Mux: newStage().Mux})
	defer s.Close()
	stream := slices.Concat(bytes.Repeat(told(1, "quick"), 20), frameOf(2, metadataOf(0)))
	socket := &scriptedSocket{input: bytes.NewReader(stream)}
	newConn(s, "", &acceptedConn{Conn: socket}).serve(nil)
	if socket.writes != 2 {
		t.Errorf("made %d writes, want one for the produces and one for the metadata", socket.writes)
	}
}

func TestRepliesAreFlushedBeforeAnIncompleteFrame(t *testing.T) {
	for _, size := range []int{100, 100_000} {
		c := serveTCP(t, ServerOptions{Mux: emptyMux()}).dial()
		next := frameOf(2, produceOf(pattern(size)))
		c.send(told(1, "quick"), next[:50])
		c.receive(1)
		c.send(next[50:])
		c.receive(2)
	}
}

func TestReplyClosesTheConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage()
		c := serveMem(t, ServerOptions{Mux: s.Mux}).dial()
		c.send(told(1, "waits"), told(2, "closes"), told(3, "quick"))
		s.commit <- true
		c.receive(1)
		c.receive(2)
		c.wantClosed()
		s.settled(t, "waits", "closes")
	})
}

func TestAwaitClosesTheConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage()
		c := serveMem(t, ServerOptions{Mux: s.Mux}).dial()
		c.send(told(1, "silent waits"), told(2, "waits"), frameOf(3, metadataOf(0)))
		s.settled(t, "silent waits", "waits")
		s.commit <- false
		c.wantClosed()
		s.settled(t, "await cancelled")
	})
}

func TestHalfClosedClientGetsItsAnswers(t *testing.T) {
	s := newStage()
	c := serveTCP(t, ServerOptions{Mux: s.Mux}).dial()
	c.send(frameOf(1, metadataOf(0)), told(2, "quick"))
	if err := c.Conn.(*net.TCPConn).CloseWrite(); err != nil {
		t.Fatal(err)
	}
	c.receive(1)
	c.receive(2)
	c.wantClosed()
}

func TestWhatADepartedClientSentTakesEffect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage()
		c := serveMem(t, ServerOptions{Mux: s.Mux}).dial()
		c.send(parkedFetch(1, time.Hour), frameOf(2, metadataOf(0)), frameOf(3, metadataOf(0)), told(4, "silent"))
		c.Close()
		time.Sleep(watchDelay - 1)
		s.settled(t)
		time.Sleep(time.Nanosecond)
		s.settled(t, "fetch cancelled", "metadata", "metadata", "silent")
	})
}

func TestAcksZeroProducesOutliveTheirConnection(t *testing.T) {
	s := newStage()
	c := serveTCP(t, ServerOptions{Mux: s.Mux}).dial()
	c.send(bytes.Repeat(told(1, "silent"), 500))
	c.Close()
	s.expect(t, slices.Repeat([]string{"silent"}, 500)...)
}

func TestAwaitsEndWhenTheClientLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage()
		c := serveMem(t, ServerOptions{Mux: s.Mux}).dial()
		c.send(told(1, "waits"), told(2, "silent waits"))
		c.Close()
		s.settled(t, "waits", "silent waits")
		time.Sleep(watchDelay)
		s.settled(t, "await cancelled", "await cancelled")
	})
}

func TestWatcherKeepsWhatArrivesDuringALongPoll(t *testing.T) {
	for _, size := range []int{10, 3 * smallBufferBytes} {
		synctest.Test(t, func(t *testing.T) {
			s := newStage()
			c := serveMem(t, ServerOptions{Mux: s.Mux}).dial()
			records := string(pattern(size))
			c.send(parkedFetch(1, 5*watchDelay))
			time.Sleep(2 * watchDelay)
			c.send(told(2, records), parkedFetch(3, 5*watchDelay))
			s.settled(t)
			c.receive(1)
			c.receive(3)
			s.settled(t, records)
		})
	}
}

func TestCloseEndsWhateverWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage()
		server := serveMem(t, ServerOptions{Mux: s.Mux})
		idle, fetching, producing := server.dial(), server.dial(), server.dial()
		fetching.send(parkedFetch(1, time.Hour))
		producing.send(told(1, "waits"))
		s.settled(t, "waits")

		start := time.Now()
		server.Close()
		if len(s.events) != 2 || time.Since(start) != 0 {
			t.Errorf("Close returned after %v with %d of 2 waits ended", time.Since(start), len(s.events))
		}
		idle.wantClosed()
		fetching.wantClosed()
		producing.wantClosed()
	})
}

// censusListener counts, when it is first closed, the connections that it accepted and that are still open.
type censusListener struct {
	net.Listener
	accepted []net.Conn
	once     sync.Once
	open     int
}

func (l *censusListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err == nil {
		l.accepted = append(l.accepted, c)
	}
	return c, err
}

func (l *censusListener) Close() error {
	l.once.Do(func() {
		for _, c := range l.accepted {
			if _, err := c.Write([]byte{0}); err == nil {
				l.open++
			}
		}
	})
	return l.Listener.Close()
}

func TestCloseEndsTheListenerBeforeItsConnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const clients = 500
		network := memnet.New()
		l := &censusListener{Listener: listen(t, network.Host("broker"), "broker:9092")}
		server := serveOn(t, ServerOptions{Mux: NewMux(APIs())}, l, network.Host("client"))
		for range clients {
			server.dial()
		}
		synctest.Wait()
		server.Close()
		if l.open != clients {
			t.Errorf("only %d of %d connections outlasted the listener", l.open, clients)
		}
	})
}

func TestCloseResetsOnlyTheConnectionsThatWereNeverServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage()
		answerEmpty[*kmsg.ApiVersionsRequest](s.Mux)
		server := serveMem(t, ServerOptions{Mux: s.Mux})
		silent, greeted, waiting, served := server.dial(), server.dial(), server.dial(), server.dial()
		greeted.send(frameOf(1, kmsg.NewPtrApiVersionsRequest()))
		greeted.receive(1)
		waiting.send(parkedFetch(1, time.Hour))
		served.send(parkedFetch(1, time.Second))
		served.receive(1)
		synctest.Wait()
		server.Close()
		for name, c := range map[string]rawConn{"silent": silent, "greeted": greeted, "waiting": waiting} {
			if _, err := c.Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNRESET) {
				t.Errorf("the %s connection got %v, want a reset", name, err)
			}
		}
		if _, err := served.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("the served connection got %v, want an orderly close", err)
		}
	})
}

func TestServeAfterCloseClosesTheListener(t *testing.T) {
	s := NewServer(ServerOptions{Mux: NewMux(APIs())})
	s.Close()
	l := listen(t, TCP{}, "127.0.0.1:0")
	s.Serve("", l, nil)
	if l.Close() == nil {
		t.Error("the listener was left open")
	}
}

// exhaustedListener fails as a process without free file descriptors does, a number of times.
type exhaustedListener struct {
	net.Listener
	failures atomic.Int32
}

func (l *exhaustedListener) Accept() (net.Conn, error) {
	if l.failures.Add(-1) >= 0 {
		return nil, syscall.EMFILE
	}
	return l.Listener.Accept()
}

func TestAcceptOutlastsErrors(t *testing.T) {
	l := &exhaustedListener{Listener: listen(t, TCP{}, "127.0.0.1:0")}
	l.failures.Store(3)
	s := serveOn(t, ServerOptions{Mux: emptyMux()}, l, TCP{})
	c := s.dial()
	c.send(frameOf(1, metadataOf(0)))
	c.receive(1)
	s.wantLog("cannot accept a connection")
}
