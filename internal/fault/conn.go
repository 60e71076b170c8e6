package fault

import (
	"bytes"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// conn is a node's end of a connection. While it is silent, reads and writes wait, and so does the
// news that either end has closed. It takes one reader at a time.
type conn struct {
	net.Conn
	view  *View
	route route

	silent          atomic.Bool
	readBy, writeBy deadline
	waiters         atomic.Int32
	lingering       atomic.Bool // it is closed, but its socket is not

	// held is what a Read that was under way received after the silence had begun. The reader owns it.
	held    []byte
	heldErr error

	changed sync.Cond // on the board's lock, which guards what follows
	path    path
	closed  bool
}

// deadline is in Unix nanoseconds, or 0 for none.
type deadline struct{ atomic.Int64 }

func (c *conn) Read(p []byte) (int, error) {
	if err := c.await("read", &c.readBy); err != nil {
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

// Write lets through all of what it has begun to write, as if that were in the kernel's buffers.
func (c *conn) Write(p []byte) (int, error) {
	if err := c.AwaitWrite(); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// Socket and AwaitWrite implement protocol.Gated.
func (c *conn) Socket() net.Conn  { return c.Conn }
func (c *conn) AwaitWrite() error { return c.await("write", &c.writeBy) }

func (c *conn) await(op string, by *deadline) error {
	if !c.silent.Load() {
		return nil
	}
	if err := c.sitOut(by); err != nil {
		return &net.OpError{Op: op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
	}
	return nil
}

// sitOut waits until the silence ends, the connection does, or the deadline passes.
func (c *conn) sitOut(by *deadline) error {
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

// SetLinger is that of the socket, if it has one.
func (c *conn) SetLinger(seconds int) error {
	if tcp, ok := c.Conn.(lingerer); ok {
		return tcp.SetLinger(seconds)
	}
	return nil
}

func (c *conn) SetDeadline(t time.Time) error {
	c.note(&c.readBy, t)
	c.note(&c.writeBy, t)
	return c.keepEnded(c.Conn.SetDeadline(t))
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.note(&c.readBy, t)
	return c.keepEnded(c.Conn.SetReadDeadline(t))
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	c.note(&c.writeBy, t)
	return c.keepEnded(c.Conn.SetWriteDeadline(t))
}

// keepEnded follows each change of the socket's deadlines, so that none undoes a lingering Close.
func (c *conn) keepEnded(err error) error {
	if c.lingering.Load() {
		return c.interrupt()
	}
	return err
}

// interrupt ends the calls on the socket that are under way.
func (c *conn) interrupt() error { return c.Conn.SetDeadline(time.Unix(1, 0)) }

func (c *conn) note(by *deadline, t time.Time) {
	if t.IsZero() {
		by.Store(0)
	} else {
		by.Store(max(t.UnixNano(), 1))
	}
	if c.waiters.Load() > 0 {
		c.wake()
	}
}

// Close returns at once. A silent connection keeps its socket until the silence ends, or the other
// end would learn that the node's timers still run.
func (c *conn) Close() error {
	v := c.view
	v.board.mu.Lock()
	if c.closed || v.severed {
		v.board.mu.Unlock()
		return net.ErrClosed
	}
	c.closed = true
	c.changed.Broadcast()
	if c.silent.Load() && v.lingering < maxLingering {
		defer v.board.mu.Unlock()
		c.lingering.Store(true)
		v.lingering++
		return c.interrupt()
	}
	v.board.forget(c)
	v.board.mu.Unlock()
	return c.Conn.Close()
}
