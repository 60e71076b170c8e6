package protocol

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// maxResponseBytes is far above any fetch size in use. It is below the size that the first four bytes of
	// an HTTP response would announce, so that such a mistake is noticed. The buffer grows only as bytes arrive.
	maxResponseBytes = 1 << 30
	// minResponseBuffer takes most responses in one read.
	minResponseBuffer = 16 << 10
	// responseBufferLife is how long a larger buffer is kept after a response last needed it.
	responseBufferLife = 10 * time.Second
)

// Client sends requests to one broker, one at a time, over one connection. It dials on demand, and
// again after an error.
type Client struct {
	dialer    Dialer
	addr      string
	formatter *kmsg.RequestFormatter

	correlationID int32
	request       []byte
	response      []byte
	neededAt      time.Time     // when a response last filled a fair part of its buffer
	interrupted   chan struct{} // is signalled once a context's end has interrupted the socket

	mu     sync.Mutex
	socket net.Conn // nil when not connected
}

// NewClientOn returns a Client that uses an open connection, and never dials.
func NewClientOn(socket net.Conn, clientID string) *Client {
	c := NewClient(nil, socket.RemoteAddr().String(), clientID)
	c.socket = socket
	return c
}

// NewClient returns a Client for the broker at addr. It does not connect yet.
func NewClient(d Dialer, addr, clientID string) *Client {
	return &Client{
		dialer:      d,
		addr:        addr,
		formatter:   kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID)),
		interrupted: make(chan struct{}, 1),
	}
}

// Do sends req at the version that it has, and waits for the response or for ctx to end. The
// response's byte fields alias a buffer that the next Do reuses. A Produce with acks=0 has a nil
// response. Calls must not overlap.
func (c *Client) Do(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	resp, err := c.do(ctx, req)
	if err != nil {
		c.Close()
		if ctx.Err() != nil {
			err = ctx.Err()
		}
		return nil, fmt.Errorf("%s request to %s: %w", kmsg.NameForKey(req.Key()), c.addr, err)
	}
	return resp, nil
}

// Close closes the connection, if there is one, and so fails a Do that is using it.
func (c *Client) Close() {
	c.mu.Lock()
	socket := c.socket
	c.socket = nil
	c.mu.Unlock()
	if socket != nil {
		socket.Close()
	}
}

func (c *Client) do(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	socket, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() {
		_ = socket.SetDeadline(longAgo()) // It fails only if the socket is closed, which interrupts too.
		c.interrupted <- struct{}{}
	})
	defer func() {
		if !stop() {
			<-c.interrupted
			c.Close()
		}
	}()

	c.correlationID++
	c.request = c.formatter.AppendRequest(c.request[:0], req, c.correlationID)
	if _, err := socket.Write(c.request); err != nil {
		return nil, err
	}
	if produce, ok := req.(*kmsg.ProduceRequest); ok && produce.Acks == 0 {
		return nil, nil
	}
	frame, err := c.readFrame(socket)
	if err != nil {
		return nil, err
	}
	return c.decode(req, frame)
}

func (c *Client) connect(ctx context.Context) (net.Conn, error) {
	c.mu.Lock()
	socket := c.socket
	c.mu.Unlock()
	if socket != nil {
		return socket, nil
	}
	if c.dialer == nil {
		return nil, net.ErrClosed
	}
	socket, err := c.dialer.Dial(ctx, c.addr)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.socket = socket
	return socket, nil
}

// readFrame returns what follows the next size field. Only one response is ever on its way, so
// each read may take all that the buffer holds.
func (c *Client) readFrame(socket net.Conn) ([]byte, error) {
	now := time.Now()
	if c.response == nil || len(c.response) > minResponseBuffer && now.Sub(c.neededAt) > responseBufferLife {
		c.response = make([]byte, minResponseBuffer)
	}
	have, err := io.ReadAtLeast(socket, c.response, sizeBytes)
	if err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(c.response)
	if size > maxResponseBytes {
		return nil, fmt.Errorf("a response of %d bytes is above the limit of %d: check that the address is a broker's",
			size, maxResponseBytes)
	}
	end := sizeBytes + int(size)
	for have < end {
		if have == len(c.response) {
			// The slack saves growing again for a response that is only a little larger.
			grown := make([]byte, min(8*int64(have), int64(end+end/4)))
			copy(grown, c.response)
			c.response = grown
		}
		n, err := io.ReadAtLeast(socket, c.response[have:], 1)
		if err != nil {
			return nil, err
		}
		have += n
	}
	if have > end {
		return nil, fmt.Errorf("%d bytes follow the response, though no other request was sent", have-end)
	}
	if end > len(c.response)/4 {
		c.neededAt = now
	}
	return c.response[sizeBytes:end], nil
}

func (c *Client) decode(req kmsg.Request, frame []byte) (kmsg.Response, error) {
	resp := req.ResponseKind()
	resp.SetVersion(req.GetVersion())
	r := kbin.Reader{Src: frame}
	if id := r.Int32(); r.Ok() && id != c.correlationID {
		return nil, fmt.Errorf("the response has correlation id %d instead of %d", id, c.correlationID)
	}
	if hasHeaderTags(resp) {
		skipTags(&r)
	}
	// A header that is cut short leaves no bytes for the body.
	if err := resp.ReadFrom(r.Src); err != nil {
		return nil, fmt.Errorf("cannot read the response: %w", err)
	}
	return resp, nil
}
