package memnet

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kserve-broker/kserve/base/must"
)

func errOf[T any](_ T, err error) error { return err }

// pair is a connection from host a to b:9092.
type pair struct {
	*testing.T
	*Network
	listener net.Listener
	a, b     net.Conn
	start    time.Time
}

// run plays a case in a bubble, where a wait that synctest cannot see through would hang.
func run(t *testing.T, play func(p pair)) {
	synctest.Test(t, func(t *testing.T) {
		n := New()
		l := must.Value(n.Host("b").Listen(":9092"))
		a := must.Value(n.Host("a").Dial(t.Context(), "b:9092"))
		play(pair{t, n, l, a, must.Value(l.Accept()), time.Now()})
	})
}

func (p pair) fails(what string, got, want error) {
	p.Helper()
	if !errors.Is(got, want) {
		p.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (p pair) at(want time.Duration) {
	p.Helper()
	if got := time.Since(p.start); got != want {
		p.Errorf("%v have passed, want %v", got, want)
	}
}

func (p pair) reads(c net.Conn, want string) {
	p.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(c, got)
	if string(got) != want {
		p.Errorf("read %q (%v), want %q", got, err, want)
	}
}

func (p pair) dial(addr string) (net.Conn, error) { return p.Host("a").Dial(p.Context(), addr) }

func read(c net.Conn) error            { return errOf(c.Read(make([]byte, 1))) }
func write(c net.Conn, s string) error { return errOf(c.Write([]byte(s))) }
func flood(c net.Conn) error           { return errOf(c.Write(make([]byte, 2*bufferBytes))) }

func TestAddresses(t *testing.T) {
	run(t, func(p pair) {
		if got := p.a.LocalAddr().String() + " " + p.a.RemoteAddr().String(); got != "a:49152 b:9092" || p.b.RemoteAddr() != p.a.LocalAddr() {
			p.Errorf("a is %s, and b sees %s", got, p.b.RemoteAddr())
		}
		b := p.Host("b")
		for _, self := range []string{"b:9092", ":9092", "0.0.0.0:9092", "localhost:9092", "127.0.0.1:9092"} {
			p.fails("listen on "+self, errOf(b.Listen(self)), syscall.EADDRINUSE)
			p.fails("dial "+self, errOf(b.Dial(p.Context(), self)), nil)
		}
		p.fails("another host's loopback", errOf(p.dial("localhost:9092")), syscall.ECONNREFUSED)
		p.fails("another host's name", errOf(b.Listen("a:1")), syscall.EADDRNOTAVAIL)
		if errOf(b.Listen("b")) == nil || errOf(p.dial("b:65536")) == nil {
			p.Error("took a malformed address")
		}
		c := p.Host("c")
		must.Value(c.Listen(":49152"))
		if got := must.Value(c.Listen(":0")).Addr().String(); got != "c:49153" {
			p.Errorf("picked %s", got)
		}
	})
}

func TestClosingAListener(t *testing.T) {
	run(t, func(p pair) {
		queued := must.Value(p.dial("b:9092"))
		p.fails("close", p.listener.Close(), nil)
		p.fails("connection never accepted", read(queued), syscall.ECONNRESET)
		p.fails("dial", errOf(p.dial("b:9092")), syscall.ECONNREFUSED)
		p.fails("accepted connection", write(p.a, "on"), nil)
		p.reads(p.b, "on")

		again := must.Value(p.Host("b").Listen(":9092"))
		p.fails("second close", p.listener.Close(), net.ErrClosed)
		time.AfterFunc(time.Second, func() { again.Close() })
		p.fails("waiting accept", errOf(again.Accept()), net.ErrClosed)
	})
}

func TestBytesArriveInOrderWhateverTheLinkDoes(t *testing.T) {
	run(t, func(p pair) {
		sent := make([]byte, 8*bufferBytes)
		must.Value(rand.NewChaCha8([32]byte{}).Read(sent))
		go func() {
			r := rand.New(rand.NewPCG(1, 2))
			for rest := sent; len(rest) > 0; {
				p.Delay("a", "b", time.Duration(r.IntN(3))*time.Second)
				if r.IntN(4) == 0 {
					p.Cut("a", "b")
					time.AfterFunc(time.Second, p.HealAll)
				}
				rest = rest[must.Value(p.a.Write(rest[:min(len(rest), r.IntN(bufferBytes/4))])):]
			}
			p.a.Close()
		}()
		if got := must.Value(io.ReadAll(p.b)); !bytes.Equal(got, sent) {
			p.Errorf("received %d other bytes", len(got))
		}
	})
}

func TestConcurrentWritesStayWhole(t *testing.T) {
	run(t, func(p pair) {
		const size = 3 * bufferBytes
		var wg sync.WaitGroup
		for i := range byte(4) {
			wg.Go(func() { must.Value(p.a.Write(bytes.Repeat([]byte{i}, size))) })
		}
		for range 4 {
			got := make([]byte, size)
			must.Value(io.ReadFull(p.b, got))
			if bytes.Count(got, got[:1]) != size {
				p.Error("writes were interleaved")
			}
		}
		wg.Wait()
	})
}

func TestDeadlines(t *testing.T) {
	run(t, func(p pair) {
		must.Value(0, p.a.SetDeadline(p.start.Add(time.Second)))
		n, err := p.a.Write(make([]byte, bufferBytes+1))
		if timeout, ok := errors.AsType[net.Error](err); n != bufferBytes || !ok || !timeout.Timeout() {
			p.Errorf("wrote %d to a peer that does not read: %v", n, err)
		}
		p.at(time.Second)

		must.Value(0, write(p.b, "x"))
		p.fails("read after the deadline", read(p.a), os.ErrDeadlineExceeded)
		must.Value(0, p.a.SetReadDeadline(time.Time{}))
		p.reads(p.a, "x")
		p.fails("write keeps its deadline", write(p.a, "x"), os.ErrDeadlineExceeded)

		must.Value(0, p.a.SetReadDeadline(p.start.Add(3*time.Second)))
		time.AfterFunc(time.Second, func() { must.Value(0, p.a.SetReadDeadline(p.start.Add(5*time.Second))) })
		p.fails("read whose deadline moves", read(p.a), os.ErrDeadlineExceeded)
		p.at(5 * time.Second)
	})
}

func TestClose(t *testing.T) {
	run(t, func(p pair) {
		must.Value(0, write(p.a, "last words"))
		must.Value(0, p.a.Close())
		p.fails("first write to a closed peer", write(p.b, "x"), nil)
		p.fails("second write", write(p.b, "x"), syscall.EPIPE)
		p.reads(p.b, "last words")
		p.fails("read", read(p.b), io.EOF)
		for _, err := range []error{read(p.a), write(p.a, "x"), p.a.SetDeadline(p.start), p.a.Close()} {
			p.fails("use after close", err, net.ErrClosed)
		}
	})
}

func TestWaitersWake(t *testing.T) {
	for name, tc := range map[string]struct {
		event       func(pair)
		read, write error
	}{
		"own close":    {func(p pair) { p.a.Close() }, net.ErrClosed, net.ErrClosed},
		"peer's close": {func(p pair) { p.b.Close() }, io.EOF, syscall.EPIPE},
		"own death":    {func(p pair) { p.Host("a").Reset() }, syscall.ECONNRESET, syscall.ECONNRESET},
		"peer's death": {func(p pair) { p.Host("b").Reset() }, syscall.ECONNRESET, syscall.ECONNRESET},
		"reset":        {func(p pair) { p.ResetBetween("b", "a") }, syscall.ECONNRESET, syscall.ECONNRESET},
	} {
		run(t, func(p pair) {
			var wg sync.WaitGroup
			wg.Go(func() { p.fails("read at "+name, read(p.a), tc.read) })
			wg.Go(func() { p.fails("write at "+name, flood(p.a), tc.write) })
			synctest.Wait()
			tc.event(p)
			wg.Wait()
		})
	}
}

func TestCutHoldsOneDirection(t *testing.T) {
	run(t, func(p pair) {
		p.Cut("a", "b")
		time.AfterFunc(time.Minute, func() { p.Heal("a", "b") })
		must.Value(0, write(p.a, "held"))
		must.Value(0, write(p.b, "free"))
		p.reads(p.a, "free")
		must.Value(0, p.a.Close())
		p.at(0)
		p.reads(p.b, "held")
		p.fails("read", read(p.b), io.EOF)
		p.at(time.Minute)
	})
}

func TestDeathBehindACutIsNoticedOnHealing(t *testing.T) {
	run(t, func(p pair) {
		p.Cut("b", "a")
		p.Host("b").Reset()
		p.fails("accept", errOf(p.listener.Accept()), net.ErrClosed)
		must.Value(p.Host("b").Listen(":9092"))
		time.AfterFunc(time.Minute, p.HealAll)
		p.fails("write", write(p.a, "x"), nil)
		p.fails("read", read(p.a), syscall.ECONNRESET)
		p.at(time.Minute)
		must.Value(p.dial("b:9092"))
	})
}

func TestResetBetweenSparesOthers(t *testing.T) {
	run(t, func(p pair) {
		other := must.Value(p.Host("c").Dial(p.Context(), "b:9092"))
		must.Value(0, write(p.a, "lost"))
		p.ResetBetween("a", "b")
		p.fails("read", read(p.b), syscall.ECONNRESET)
		must.Value(0, write(other, "kept"))
		p.reads(must.Value(p.listener.Accept()), "kept")
	})
}

func TestDelay(t *testing.T) {
	run(t, func(p pair) {
		p.Delay("a", "b", 2*time.Second)
		p.Delay("b", "a", 3*time.Second)
		must.Value(0, write(p.a, "1"))
		time.Sleep(time.Second)
		must.Value(0, write(p.a, "2"))
		p.reads(p.b, "1")
		p.at(2 * time.Second)
		p.reads(p.b, "2")
		p.at(3 * time.Second)
		must.Value(p.dial("b:9092"))
		p.at(8 * time.Second)
		p.fails("dial", errOf(p.dial("b:1")), syscall.ECONNREFUSED)
		p.at(13 * time.Second)
	})
}

func TestDialHangsWhileEitherDirectionIsCut(t *testing.T) {
	for _, cut := range [][2]string{{"a", "b"}, {"b", "a"}} {
		for addr, want := range map[string]error{"b:9092": nil, "b:1": syscall.ECONNREFUSED} {
			run(t, func(p pair) {
				p.Cut(cut[0], cut[1])
				ctx, cancel := context.WithTimeout(p.Context(), time.Second)
				defer cancel()
				p.fails("dial with a timeout", errOf(p.Host("a").Dial(ctx, addr)), context.DeadlineExceeded)
				time.AfterFunc(time.Second, p.Host("a").Reset)
				p.fails("dial by a host that dies", errOf(p.dial(addr)), syscall.ECONNRESET)
				time.AfterFunc(time.Second, p.HealAll)
				p.fails("patient dial", errOf(p.dial(addr)), want)
				p.at(3 * time.Second)
			})
		}
	}
}

func TestBacklogIsBounded(t *testing.T) {
	run(t, func(p pair) {
		for range maxBacklog {
			must.Value(p.dial("b:9092"))
		}
		p.fails("one too many", errOf(p.dial("b:9092")), syscall.ETIMEDOUT)
		must.Value(p.listener.Accept())
		must.Value(p.dial("b:9092"))
	})
}
