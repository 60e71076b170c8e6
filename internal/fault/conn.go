package fault

import (
	"bytes"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// conn is a node's end of a connection. While it is silent, reads and writes block, and neither end learns that the
// other has closed. It supports one reader at a time.
type conn struct {
	net.Conn
	view  *View
	route route

	silent                      atomic.Bool
	readDeadline, writeDeadline deadline
	waiters                     atomic.Int32
	lingering                   atomic.Bool // Close was called, but the socket is still open

	// held is the data that a Read in progress received after the connection became silent. Only the reader uses it.
	held    []byte
	heldErr error

	changed sync.Cond // on Network.mu, which also guards the fields below
	path    path
	closed  bool
}

// deadline is in Unix nanoseconds, or 0 for none.
type deadline struct{ atomic.Int64 }

func (c *conn) Read(p []byte) (int, error) {
	if err := c.await("read", &c.readDeadline); err != nil {
		return 0, err
	}
	if len(c.held) > 0 {
		n := copy(p, c.held)
		c.held = c.held[n:]
		return n, nil
	}
	if err := c.heldErr; err != nil {
		c.heldErr = nil
		return 0, err
	}
	n, err := c.Conn.Read(p)
	if !c.silent.Load() || len(p) == 0 {
		return n, err
	}
	c.held = bytes.Clone(p[:n])
	if !os.IsTimeout(err) {
		c.heldErr = err
	}
	return c.Read(p)
}

// Write blocks while the connection is silent. A write that has begun is completed, as if its bytes were already in the
// kernel's buffers.
func (c *conn) Write(p []byte) (int, error) {
	if err := c.AwaitWrite(); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// Socket and AwaitWrite implement protocol.Gated.
func (c *conn) Socket() net.Conn  { return c.Conn }
func (c *conn) AwaitWrite() error { return c.await("write", &c.writeDeadline) }

func (c *conn) await(op string, by *deadline) error {
	if !c.silent.Load() {
		return nil
	}
	if err := c.waitWhileSilent(by); err != nil {
		return &net.OpError{Op: op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
	}
	return nil
}

// waitWhileSilent blocks until the connection is no longer silent, is closed, or the deadline passes.
func (c *conn) waitWhileSilent(by *deadline) error {
	c.waiters.Add(1)
	defer c.waiters.Add(-1)
	c.changed.L.Lock()
	defer c.changed.L.Unlock()
	for {
		at := by.Load()
		switch left := time.Until(time.Unix(0, at)); {
		case c.closed || c.view.severed:
			return net.ErrClosed
		case !c.silent.Load():
			return nil
		case at == 0:
			c.changed.Wait()
		case left <= 0:
			return os.ErrDeadlineExceeded
		default:
			timer := time.AfterFunc(left, c.wake)
			c.changed.Wait()
			timer.Stop()
		}
	}
}

func (c *conn) wake() {
	c.changed.L.Lock()
	defer c.changed.L.Unlock()
	c.changed.Broadcast()
}

// SetLinger calls SetLinger on the socket, if the socket has that method.
func (c *conn) SetLinger(seconds int) error {
	if tcp, ok := c.Conn.(lingerer); ok {
		return tcp.SetLinger(seconds)
	}
	return nil
}

func (c *conn) SetDeadline(t time.Time) error {
	c.storeDeadline(&c.readDeadline, t)
	c.storeDeadline(&c.writeDeadline, t)
	return c.keepInterrupted(c.Conn.SetDeadline(t))
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.storeDeadline(&c.readDeadline, t)
	return c.keepInterrupted(c.Conn.SetReadDeadline(t))
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	c.storeDeadline(&c.writeDeadline, t)
	return c.keepInterrupted(c.Conn.SetWriteDeadline(t))
}

// keepInterrupted must follow each change of the socket's deadlines. It restores the expired deadline of a lingering
// connection, which the change would otherwise undo.
func (c *conn) keepInterrupted(err error) error {
	if c.lingering.Load() {
		return c.interrupt()
	}
	return err
}

// interrupt ends the reads and writes in progress on the socket, by setting a deadline in the past.
func (c *conn) interrupt() error { return c.Conn.SetDeadline(time.Unix(1, 0)) }

func (c *conn) storeDeadline(by *deadline, t time.Time) {
	if t.IsZero() {
		by.Store(0)
	} else {
		by.Store(max(t.UnixNano(), 1))
	}
	if c.waiters.Load() > 0 {
		c.wake()
	}
}

// Close returns at once. A silent connection keeps its socket open until it is no longer silent. Otherwise the other
// end would see that the node's timers still run.
func (c *conn) Close() error {
	v := c.view
	v.network.mu.Lock()
	if c.closed || v.severed {
		v.network.mu.Unlock()
		return net.ErrClosed
	}
	c.closed = true
	c.changed.Broadcast()
	if c.silent.Load() && v.lingering < maxLingering {
		defer v.network.mu.Unlock()
		c.lingering.Store(true)
		v.lingering++
		return c.interrupt()
	}
	v.network.forget(c)
	v.network.mu.Unlock()
	return c.Conn.Close()
}
