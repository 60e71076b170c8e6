package memnet

import (
	"bytes"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

// bufferBytes is how much a connection's peer can leave unread before Write waits: about what
// Linux's socket buffers start with.
const bufferBytes = 256 << 10

// conn is one end of a connection. The methods whose names begin with "on" run when a packet from the peer arrives.
type conn struct {
	host          *Host
	local, remote address
	out           *link
	peer          *conn     // nil until the dial has reached a listener
	changed       sync.Cond // on the network's lock

	received bytes.Buffer
	unread   int  // bytes written here that are under way or in the peer's buffer
	writing  bool // a Write is in progress, and others must not interleave with it

	readDeadline, writeDeadline time.Time

	closed       bool // by its user
	reset        bool
	resetOnClose bool // Close must reset the connection, because of SetLinger(0)
	peerClosed   bool // the peer has closed, and all its bytes are here
	rejected     bool // the peer has dropped bytes from here, because it had closed
}

func (h *Host) newConn(port int, to *Host, toPort int) *conn {
	c := &conn{
		host: h, local: address{h.name, port}, remote: address{to.name, toPort},
		out: h.linkTo(to), changed: sync.Cond{L: &h.network.mu},
	}
	h.conns = append(h.conns, c)
	return c
}

func (c *conn) LocalAddr() net.Addr  { return c.local }
func (c *conn) RemoteAddr() net.Addr { return c.remote }

func (c *conn) Read(p []byte) (int, error) {
	c.changed.L.Lock()
	defer c.changed.L.Unlock()
	for {
		if err := c.failure(c.readDeadline); err != nil {
			return 0, opError("read", c.remote, err)
		}
		if c.received.Len() > 0 || len(p) == 0 {
			n := copy(p, c.received.Next(len(p)))
			c.peer.unread -= n
			if c.peer.writing {
				c.peer.changed.Broadcast()
			}
			return n, nil
		}
		if c.peerClosed {
			return 0, io.EOF
		}
		c.wait(c.readDeadline)
	}
}

// Write succeeds once the bytes are buffered. As with TCP, the first Write after the peer has closed still succeeds.
// Once the peer's rejection of those bytes has arrived, writes fail with EPIPE.
func (c *conn) Write(p []byte) (written int, _ error) {
	c.changed.L.Lock()
	defer c.changed.L.Unlock()
	mine := false // whether this is the Write in progress
	defer func() {
		if mine {
			c.writing = false
			c.changed.Broadcast()
		}
	}()
	for {
		if err := c.failure(c.writeDeadline); err != nil {
			return written, opError("write", c.remote, err)
		}
		if c.rejected {
			return written, opError("write", c.remote, syscall.EPIPE)
		}
		n := 0
		if mine || !c.writing {
			n = min(len(p)-written, bufferBytes-c.unread)
		}
		if n > 0 {
			c.transmit(p[written : written+n])
			written += n
		}
		if written == len(p) {
			return written, nil
		}
		if !c.writing {
			c.writing, mine = true, true
		}
		if n == 0 {
			c.wait(c.writeDeadline)
		}
	}
}

func (c *conn) transmit(data []byte) {
	c.unread += len(data)
	if c.out.instant() {
		c.peer.onData(data)
		return
	}
	held := bytes.Clone(data)
	c.out.send(func() { c.peer.onData(held) })
}

// Close returns at once. What was written before it is still delivered.
func (c *conn) Close() error {
	c.changed.L.Lock()
	defer c.changed.L.Unlock()
	if c.closed {
		return opError("close", c.remote, net.ErrClosed)
	}
	if c.resetOnClose {
		c.abort()
	}
	if !c.reset {
		c.out.send(c.peer.onPeerClose)
		if c.received.Len() > 0 {
			c.out.send(c.peer.onRejected)
		}
	}
	c.closed = true
	c.release()
	return nil
}

// SetLinger with 0 makes Close reset the connection, as it does for TCP.
func (c *conn) SetLinger(seconds int) error {
	c.changed.L.Lock()
	defer c.changed.L.Unlock()
	c.resetOnClose = seconds == 0
	return nil
}

// abort resets this end now, and the other when the link allows.
func (c *conn) abort() {
	if !c.ended() && c.peer != nil {
		c.out.send(c.peer.onReset)
	}
	c.onReset()
}

func (c *conn) onData(data []byte) {
	switch {
	case c.reset:
	case c.closed:
		c.out.send(c.peer.onRejected)
	default:
		c.received.Write(data)
		c.changed.Broadcast()
	}
}

func (c *conn) onPeerClose() {
	c.peerClosed = true
	c.changed.Broadcast()
}

func (c *conn) onRejected() {
	c.rejected = true
	c.changed.Broadcast()
}

func (c *conn) onReset() {
	c.reset = true
	c.release()
}

func (c *conn) ended() bool { return c.closed || c.reset }

// release frees an ended connection's memory and wakes the goroutines that wait on it.
func (c *conn) release() {
	c.host.conns = slices.DeleteFunc(c.host.conns, func(other *conn) bool { return other == c })
	c.received = bytes.Buffer{}
	c.changed.Broadcast()
}

// failure returns the error that ends an operation with the given deadline, or nil if the operation may continue.
func (c *conn) failure(deadline time.Time) error {
	switch {
	case c.closed:
		return net.ErrClosed
	case !deadline.IsZero() && !time.Now().Before(deadline):
		return os.ErrDeadlineExceeded
	case c.reset:
		return syscall.ECONNRESET
	}
	return nil
}

// wait gives up the lock until the connection changes or the deadline passes.
func (c *conn) wait(deadline time.Time) {
	if !deadline.IsZero() {
		defer time.AfterFunc(time.Until(deadline), c.wake).Stop()
	}
	c.changed.Wait()
}

func (c *conn) wake() {
	c.changed.L.Lock()
	defer c.changed.L.Unlock()
	c.changed.Broadcast()
}

func (c *conn) SetDeadline(t time.Time) error {
	return c.setDeadlines(t, &c.readDeadline, &c.writeDeadline)
}
func (c *conn) SetReadDeadline(t time.Time) error  { return c.setDeadlines(t, &c.readDeadline) }
func (c *conn) SetWriteDeadline(t time.Time) error { return c.setDeadlines(t, &c.writeDeadline) }

func (c *conn) setDeadlines(t time.Time, deadlines ...*time.Time) error {
	c.changed.L.Lock()
	defer c.changed.L.Unlock()
	if c.closed {
		return opError("set", c.remote, net.ErrClosed)
	}
	for _, d := range deadlines {
		*d = t
	}
	c.changed.Broadcast()
	return nil
}
