package protocol

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/kserve-broker/kserve/base/memnet"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience only ends a test that would otherwise hang.
const patience = 5 * time.Minute

// testServer is a Server with a way to reach it and to read its log.
type testServer struct {
	*Server
	t      testing.TB
	dialer Dialer
	addr   string
	log    *syncBuffer
}

// serveTCP serves on loopback.
func serveTCP(t testing.TB, o ServerOptions) *testServer {
	return serveOn(t, o, listen(t, TCP{}, "127.0.0.1:0"), TCP{})
}

// serveMem serves on a simulated network, for tests inside synctest.
func serveMem(t testing.TB, o ServerOptions) *testServer {
	network := memnet.New()
	return serveOn(t, o, listen(t, network.Host("broker"), "broker:9092"), network.Host("client"))
}

func listen(t testing.TB, n Network, addr string) net.Listener {
	l, err := n.Listen(addr)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func serveOn(t testing.TB, o ServerOptions, l net.Listener, d Dialer) *testServer {
	log := &syncBuffer{}
	o.Logger = slog.New(slog.NewTextHandler(log, nil))
	s := &testServer{NewServer(o), t, d, l.Addr().String(), log}
	s.Serve("PLAINTEXT", l, nil)
	t.Cleanup(func() {
		s.Close()
		if clients, peers := s.clients.inUse(), s.peers.inUse(); clients != 0 || peers != 0 {
			t.Errorf("after Close, the budgets still lend %d and %d bytes", clients, peers)
		}
	})
	return s
}

func (b *budget) inUse() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used
}

func (s *testServer) wantLog(part string) {
	s.t.Helper()
	if log := s.log.String(); !strings.Contains(log, part) {
		s.t.Errorf("the log lacks %q:\n%s", part, log)
	}
}

type syncBuffer struct {
	mu sync.Mutex
	b  bytes.Buffer
}

func (s *syncBuffer) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.b.Write(p)
}

func (s *syncBuffer) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.b.String()
}

// rawConn is a client that works with bytes, independently of Client.
type rawConn struct {
	net.Conn
	t testing.TB
}

func (s *testServer) dial() rawConn {
	c, err := s.dialer.Dial(s.t.Context(), s.addr)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { c.Close() })
	_ = c.SetDeadline(time.Now().Add(patience))
	return rawConn{c, s.t}
}

// send writes all its parts at once.
func (c rawConn) send(parts ...[]byte) {
	c.t.Helper()
	if _, err := c.Write(bytes.Join(parts, nil)); err != nil {
		c.t.Fatal(err)
	}
}

// receive reads a response, checks its correlation id and returns what follows that.
func (c rawConn) receive(correlationID int32) []byte {
	c.t.Helper()
	var size uint32
	if err := binary.Read(c, binary.BigEndian, &size); err != nil {
		c.t.Fatalf("waiting for response %d: %v", correlationID, err)
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(c, frame); err != nil {
		c.t.Fatalf("reading response %d: %v", correlationID, err)
	}
	if got := int32(binary.BigEndian.Uint32(frame)); got != correlationID {
		c.t.Fatalf("got response %d, want %d", got, correlationID)
	}
	return frame[4:]
}

// wantClosed waits for the server to close the connection without sending anything more.
func (c rawConn) wantClosed() {
	c.t.Helper()
	if n, err := c.Read(make([]byte, 1)); n > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatalf("read %d bytes and %v, want a closed connection", n, err)
	}
}

func frameOf(correlationID int32, req kmsg.Request) []byte {
	return frameFrom("test", correlationID, req)
}

func frameFrom(clientID string, correlationID int32, req kmsg.Request) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID)).AppendRequest(nil, req, correlationID)
}

// sized puts a size field in front of its parts.
func sized(parts ...[]byte) []byte {
	rest := bytes.Join(parts, nil)
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(rest))), rest...)
}

func produceOf(records []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: 9, Acks: -1, Topics: []kmsg.ProduceRequestTopic{
		{Topic: "t", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: records}}},
	}}
}

func recordsOf(req *kmsg.ProduceRequest) []byte { return req.Topics[0].Partitions[0].Records }

func metadataOf(version int16) *kmsg.MetadataRequest { return &kmsg.MetadataRequest{Version: version} }

// pattern makes n bytes in which a misplaced piece shows.
func pattern(n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(i ^ i>>8 ^ i>>16)
	}
	return b
}

// answerEmpty routes R to a handler that gives an empty response.
func answerEmpty[R kmsg.Request](m *Mux) {
	Route(m, func(_ context.Context, _ *Call, req R) Reply { return Reply{Body: req.ResponseKind()} })
}

func emptyMux() *Mux {
	m := NewMux(APIs())
	answerEmpty[*kmsg.ProduceRequest](m)
	answerEmpty[*kmsg.FetchRequest](m)
	answerEmpty[*kmsg.MetadataRequest](m)
	answerEmpty[*kmsg.ApiVersionsRequest](m)
	return m
}
