package zookeeper

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/kserve-broker/kserve/protocol"
)

const (
	// sessionTimeout is the least that a server with the usual tick grants. It also bounds each exchange.
	sessionTimeout = 4 * time.Second
	// closeWait is how long a stop waits for the server to end the session.
	closeWait = 250 * time.Millisecond
	// maxFrameBytes is far more than any answer about a claim takes.
	maxFrameBytes = 64 << 10
)

type operation int32

const opCreate, opGetData, opCloseSession operation = 1, 4, -11

// errorCode is one of ZooKeeper's error codes.
type errorCode int32

const errNoNode, errNodeExists errorCode = -101, -110

func (c errorCode) Error() string { return fmt.Sprintf("ZooKeeper answered with error %d", int32(c)) }

// session is one connection to a ZooKeeper server. Its ephemeral nodes go when it is closed or has timed out.
type session struct {
	conn    net.Conn
	timeout time.Duration // as the server has granted it
	xid     int32
}

func openSession(ctx context.Context, dialer protocol.Dialer, addr string) (*session, error) {
	ctx, cancel := context.WithTimeout(ctx, sessionTimeout)
	defer cancel()
	conn, err := dialer.Dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	request := make([]byte, 4+8) // the protocol's version, and the last change seen
	request = kbin.AppendInt32(request, int32(sessionTimeout.Milliseconds()))
	request = kbin.AppendInt64(request, 0)                // no earlier session
	request = kbin.AppendBytes(request, make([]byte, 16)) // and so no password
	s := &session{conn: conn}
	answer, err := s.exchange(ctx, request)
	if err == nil {
		answer.Int32() // the protocol's version
		s.timeout = time.Duration(answer.Int32()) * time.Millisecond
	}
	if err == nil && s.timeout <= 0 {
		err = fmt.Errorf("%s has granted no session", addr)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return s, nil
}

// exchange sends one frame and reads one.
func (s *session) exchange(ctx context.Context, request []byte) (*kbin.Reader, error) {
	ctx, cancel := context.WithTimeout(ctx, sessionTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { s.conn.Close() })()
	if _, err := s.conn.Write(kbin.AppendBytes(nil, request)); err != nil {
		return nil, err
	}
	var size uint32
	if err := binary.Read(s.conn, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size > maxFrameBytes {
		return nil, fmt.Errorf("%s does not answer as ZooKeeper does", s.conn.RemoteAddr())
	}
	answer := make([]byte, size)
	_, err := io.ReadFull(s.conn, answer)
	return &kbin.Reader{Src: answer}, err
}

// call returns the body of an operation's answer, or an errorCode.
func (s *session) call(ctx context.Context, op operation, body []byte) (*kbin.Reader, error) {
	s.xid++
	header := kbin.AppendInt32(kbin.AppendInt32(nil, s.xid), int32(op))
	answer, err := s.exchange(ctx, append(header, body...))
	if err != nil {
		return nil, err
	}
	answer.Span(4 + 8) // the xid, and the last change
	if code := answer.Int32(); code != 0 {
		return nil, errorCode(code)
	}
	return answer, answer.Complete()
}

// read returns a node's data.
func (s *session) read(ctx context.Context, path string) (string, error) {
	const watch = false
	answer, err := s.call(ctx, opGetData, kbin.AppendBool(kbin.AppendBytes(nil, []byte(path)), watch))
	if err != nil {
		return "", err
	}
	data := answer.NullableBytes()
	return string(data), answer.Complete()
}

// create makes an ephemeral node that anyone may read.
func (s *session) create(ctx context.Context, path, data string) error {
	const mayRead, ephemeral = 1, 1
	body := kbin.AppendBytes(kbin.AppendBytes(nil, []byte(path)), []byte(data))
	body = kbin.AppendInt32(kbin.AppendArrayLen(body, 1), mayRead)
	body = kbin.AppendBytes(kbin.AppendBytes(body, []byte("world")), []byte("anyone"))
	_, err := s.call(ctx, opCreate, kbin.AppendInt32(body, ephemeral))
	return err
}

func (s *session) close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeWait)
	defer cancel()
	_, _ = s.call(ctx, opCloseSession, nil) // if it fails, the session times out
	s.conn.Close()
}
