// Package raw speaks Kafka's protocol over one connection, with none of a client's retries,
// backoff or routing. It shares no code with the broker, so that a mistake there cannot hide itself.
package raw

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// maxResponseBytes is above any reply that the requests of this package can earn.
const maxResponseBytes = 128 << 20

// ErrUnreadable reports a response that came whole, but is not what its version calls for.
var ErrUnreadable = errors.New("cannot read the body")

// A Conn is a connection to one broker, for one goroutine. After an I/O error it can only be closed.
type Conn struct {
	net.Conn
	sent, answered int32 // correlation ids
}

// Frame encodes req, at its version, with its size and header.
func Frame(req kmsg.Request, correlationID int32) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("compat")).AppendRequest(nil, req, correlationID)
}

// Do sends req and waits for its response.
func (c *Conn) Do(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	if err := c.Send(ctx, req); err != nil {
		return nil, err
	}
	return c.Receive(ctx, req)
}

// Send writes req and does not wait for its response.
func (c *Conn) Send(ctx context.Context, req kmsg.Request) error {
	defer c.watch(ctx)()
	id := int32(-1) // for a request that has no answer
	if produce, ok := req.(*kmsg.ProduceRequest); !ok || produce.Acks != 0 {
		c.sent++
		id = c.sent
	}
	_, err := c.Write(Frame(req, id))
	return err
}

// Receive reads the response to req, which is the oldest request still unanswered.
func (c *Conn) Receive(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	defer c.watch(ctx)()
	resp, err := c.receive(req)
	if err != nil {
		return nil, fmt.Errorf("%s response from %s: %w", kmsg.NameForKey(req.Key()), c.RemoteAddr(), err)
	}
	return resp, nil
}

func (c *Conn) receive(req kmsg.Request) (kmsg.Response, error) {
	var prefix [4]byte
	if _, err := io.ReadFull(c, prefix[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(prefix[:])
	if size > maxResponseBytes {
		return nil, fmt.Errorf("impossible size %d", size)
	}
	frame := kbin.Reader{Src: make([]byte, size)}
	if _, err := io.ReadFull(c, frame.Src); err != nil {
		return nil, err
	}
	c.answered++
	if id := frame.Int32(); id != c.answered {
		return nil, fmt.Errorf("correlation id %d, want %d", id, c.answered)
	}
	resp := req.ResponseKind()
	if resp.IsFlexible() && resp.Key() != kmsg.ApiVersions.Int16() {
		kmsg.SkipTags(&frame)
	}
	if peek := frame; resp.Key() == kmsg.ApiVersions.Int16() && peek.Int16() == kerr.UnsupportedVersion.Code {
		resp.SetVersion(0) // the one that every client can read
	}
	if err := resp.ReadFrom(frame.Src); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	return resp, nil
}

// watch makes the end of ctx interrupt I/O, until the returned function is called.
func (c *Conn) watch(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { _ = c.SetDeadline(time.Now()) })
}
