package zookeeper

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
)

// server is as much of a ZooKeeper as a claim uses. Its nodes go with their session, a timeout after its connection.
type server struct {
	mu         sync.Mutex
	down, mute bool
	nodes      map[string]string
	sessions   sync.WaitGroup
}

func (s *server) set(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *server) Dial(ctx context.Context, addr string) (net.Conn, error) {
	s.mu.Lock()
	down, mute := s.down, s.mute
	s.mu.Unlock()
	if mute {
		<-ctx.Done()
	}
	if down || mute || addr != "zk:2181" {
		return nil, errors.New("no connection")
	}
	near, far := net.Pipe()
	s.sessions.Go(func() { s.serve(far) })
	return near, nil
}

func (s *server) serve(conn net.Conn) {
	var own string
	defer s.set(func() { delete(s.nodes, own) })
	for first := true; ; first = false {
		var size uint32
		if binary.Read(conn, binary.BigEndian, &size) != nil {
			time.Sleep(sessionTimeout)
			return
		}
		request := kbin.Reader{Src: make([]byte, size)}
		_, _ = io.ReadFull(conn, request.Src)
		if first {
			_, _ = conn.Write(kbin.AppendBytes(nil, kbin.AppendInt32(make([]byte, 4), int32(sessionTimeout.Milliseconds()))))
			continue
		}
		xid, op, path := request.Int32(), operation(request.Int32()), string(request.Bytes())
		var code errorCode
		s.mu.Lock()
		data, exists := s.nodes[path]
		switch {
		case op == opGetData && !exists:
			code = errNoNode
		case op == opCreate && exists:
			code = errNodeExists
		case op == opCreate:
			own, s.nodes[path] = path, string(request.Bytes())
		}
		s.mu.Unlock()
		answer := kbin.AppendInt32(kbin.AppendInt64(kbin.AppendInt32(nil, xid), 0), int32(code))
		_, _ = conn.Write(kbin.AppendBytes(nil, kbin.AppendBytes(answer, []byte(data))))
		if op == opCloseSession {
			return
		}
	}
}

// broker holds a claim.
type broker struct {
	mayStart, ended chan struct{}
	err             error
	stop            func()
}

func (s *server) start(t *testing.T, c Claim) *broker {
	ctx, stop := context.WithCancel(t.Context())
	b := &broker{mayStart: make(chan struct{}), ended: make(chan struct{}), stop: stop}
	c.Dialer = s
	go func() {
		b.err = c.Hold(ctx, b.mayStart)
		close(b.ended)
	}()
	t.Cleanup(func() { <-b.ended })
	return b
}

// is checks what has become of the broker after some more time.
func (b *broker) is(t *testing.T, after time.Duration, want string) {
	t.Helper()
	time.Sleep(after)
	synctest.Wait()
	got := "waiting"
	select {
	case <-b.mayStart:
		got = "started"
	default:
	}
	select {
	case <-b.ended:
		got += fmt.Sprint(", ", b.err)
	default:
	}
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestClaims(t *testing.T) {
	const taken = `this broker is one of several: "one" uses the ZooKeeper at zk:2181 too`
	one, two := Claim{Connect: "zk", Broker: "one"}, Claim{Connect: "gone:1, zk:2181", Broker: "two"}
	doubted := Claim{Connect: "zk", Broker: "two", Doubt: "it is called kafka2"}
	for name, story := range map[string]func(*testing.T, *server){
		"a second broker is refused": func(t *testing.T, s *server) {
			first := s.start(t, one)
			first.is(t, 0, "started")
			s.start(t, two).is(t, time.Minute, "waiting, "+taken)
			first.is(t, 0, "started")
		},
		"another chroot is another cluster": func(t *testing.T, s *server) {
			s.start(t, one).is(t, 0, "started")
			s.start(t, Claim{Connect: "zk/a/b", Broker: "two"}).is(t, time.Minute, "started")
		},
		"a clean stop frees the node": func(t *testing.T, s *server) {
			first := s.start(t, one)
			first.is(t, time.Second/2, "started")
			first.stop()
			first.is(t, 0, "started, <nil>")
			s.start(t, two).is(t, 0, "started")
		},
		"the node of a killed broker is waited out": func(t *testing.T, s *server) {
			s.nodes["/kserve"] = "one"
			b := s.start(t, two)
			b.is(t, sessionTimeout*3/2, "waiting")
			s.set(func() { clear(s.nodes) })
			b.is(t, time.Minute, "started")
		},
		"its own node holds nothing up": func(t *testing.T, s *server) {
			s.nodes["/kserve"] = "one"
			s.start(t, one).is(t, 0, "started")
		},
		"a silent ZooKeeper holds up little": func(t *testing.T, s *server) {
			s.mute = true
			s.start(t, one).is(t, startWait, "started")
		},
		"a ZooKeeper that comes late still tells": func(t *testing.T, s *server) {
			s.down, s.nodes["/kserve"] = true, "one"
			b := s.start(t, two)
			b.is(t, 0, "started")
			s.set(func() { s.down = false })
			b.is(t, time.Minute, "started, "+taken)
		},
		"a doubt refuses without ZooKeeper": func(t *testing.T, s *server) {
			s.down = true
			s.start(t, doubted).is(t, time.Minute,
				"waiting, this broker is one of several, it seems: it is called kafka2, and ZooKeeper cannot be asked (no connection)")
		},
		"ZooKeeper lifts a doubt": func(t *testing.T, s *server) {
			s.down = true
			b := s.start(t, doubted)
			b.is(t, doubtWait/2, "waiting")
			s.set(func() { s.down = false })
			b.is(t, time.Minute, "started")
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &server{nodes: map[string]string{}}
				t.Cleanup(s.sessions.Wait)
				story(t, s)
			})
		})
	}
}
