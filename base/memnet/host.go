package memnet

import (
	"context"
	"errors"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"
)

const (
	// The range of ports that a host picks from, as IANA assigns it.
	firstFreePort = 49152
	freePorts     = 16384

	// maxBacklog is Linux's default limit on connections that wait for Accept. A dial beyond it
	// fails with ETIMEDOUT.
	maxBacklog = 4096
)

// Host is one machine. Its addresses are "name:port"; on the host itself an empty name, localhost
// and the loopback and wildcard addresses also stand for it.
type Host struct {
	network   *Network
	name      string
	loopback  string // the host that those addresses stand for
	links     map[*Host]*link
	listeners map[int]*listener
	conns     []*conn // neither closed nor reset, oldest first
	picked    int     // how many ports pickPort has tried
}

type address struct {
	host string
	port int
}

func (address) Network() string  { return "tcp" }
func (a address) String() string { return net.JoinHostPort(a.host, strconv.Itoa(a.port)) }

func (h *Host) resolve(addr string) (address, error) {
	host, portText, err := net.SplitHostPort(addr)
	if err != nil {
		return address{}, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return address{}, &net.AddrError{Err: "invalid port", Addr: addr}
	}
	switch host {
	case "", "0.0.0.0", "::", "localhost", "127.0.0.1", "::1":
		host = h.loopback
	}
	return address{host, int(port)}, nil
}

// pickPort returns the next port of the range that has no listener. If every port has one, it returns a port that is in
// use.
func (h *Host) pickPort() (port int) {
	for range freePorts {
		port = firstFreePort + h.picked%freePorts
		h.picked++
		if h.listeners[port] == nil {
			break
		}
	}
	return port
}

func (h *Host) linkTo(to *Host) *link {
	l := h.links[to]
	if l == nil {
		l = &link{mu: &h.network.mu}
		h.links[to] = l
		h.network.links = append(h.network.links, l)
	}
	return l
}

// openConns returns a copy, so that the caller may end connections as it goes.
func (h *Host) openConns() []*conn { return slices.Clone(h.conns) }

// Listen binds an address of this host; port 0 picks a free one.
func (h *Host) Listen(addr string) (net.Listener, error) {
	a, err := h.resolve(addr)
	if err != nil {
		return nil, opError("listen", nil, err)
	}
	if a.host != h.name {
		return nil, opError("listen", a, syscall.EADDRNOTAVAIL)
	}
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	if a.port == 0 {
		a.port = h.pickPort()
	}
	if h.listeners[a.port] != nil {
		return nil, opError("listen", a, syscall.EADDRINUSE)
	}
	l := &listener{host: h, addr: a, changed: sync.Cond{L: &h.network.mu}}
	h.listeners[a.port] = l
	return l, nil
}

// Dial connects to an address, which takes one round trip: while either direction is cut, only
// ctx ends it. It fails with ECONNREFUSED if nobody listens.
func (h *Host) Dial(ctx context.Context, addr string) (net.Conn, error) {
	a, err := h.resolve(addr)
	if err != nil {
		return nil, opError("dial", nil, err)
	}
	if err := ctx.Err(); err != nil {
		return nil, opError("dial", a, err)
	}
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	server := h.network.host(a.host)
	c := h.newConn(h.pickPort(), server, a.port)

	var answer error
	answered := false
	c.out.send(func() {
		if c.ended() {
			return
		}
		result := server.admit(c)
		server.linkTo(h).send(func() {
			answer, answered = result, true
			c.changed.Broadcast()
		})
	})
	defer context.AfterFunc(ctx, c.wake)()
	for !answered && !c.reset && ctx.Err() == nil {
		c.changed.Wait()
	}
	switch {
	case answered && answer == nil:
		return c, nil
	case c.reset:
		answer = syscall.ECONNRESET
	case !answered:
		answer = ctx.Err()
	}
	c.abort()
	return nil, opError("dial", a, answer)
}

// admit gives a dialling connection its other end, and queues that for Accept.
func (h *Host) admit(dialler *conn) error {
	l := h.listeners[dialler.remote.port]
	switch {
	case l == nil:
		return syscall.ECONNREFUSED
	case len(l.backlog) == maxBacklog:
		return syscall.ETIMEDOUT
	}
	c := h.newConn(l.addr.port, dialler.host, dialler.local.port)
	c.peer, dialler.peer = dialler, c
	l.backlog = append(l.backlog, c)
	l.changed.Signal()
	return nil
}

// Reset simulates the death of the host's process: its listeners close, and its connections are reset. Their peers
// notice once the link delivers the reset. The host can be used again at once.
func (h *Host) Reset() {
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	for _, port := range slices.Sorted(maps.Keys(h.listeners)) {
		h.listeners[port].closeLocked()
	}
	for _, c := range h.openConns() {
		c.abort()
	}
}

type listener struct {
	host    *Host
	addr    address
	changed sync.Cond
	backlog []*conn
	closed  bool
}

func (l *listener) Addr() net.Addr { return l.addr }

func (l *listener) Accept() (net.Conn, error) {
	l.changed.L.Lock()
	defer l.changed.L.Unlock()
	for len(l.backlog) == 0 {
		if l.closed {
			return nil, opError("accept", l.addr, net.ErrClosed)
		}
		l.changed.Wait()
	}
	c := l.backlog[0]
	l.backlog = slices.Delete(l.backlog, 0, 1)
	return c, nil
}

func (l *listener) Close() error {
	l.changed.L.Lock()
	defer l.changed.L.Unlock()
	if l.closed {
		return opError("close", l.addr, net.ErrClosed)
	}
	l.closeLocked()
	return nil
}

func (l *listener) closeLocked() {
	delete(l.host.listeners, l.addr.port)
	for _, c := range l.backlog {
		c.abort()
	}
	l.backlog, l.closed = nil, true
	l.changed.Broadcast()
}

func opError(op string, addr net.Addr, err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = os.NewSyscallError(op, errno) // as package net does; clients retry by this type
	}
	return &net.OpError{Op: op, Net: "tcp", Addr: addr, Err: err}
}
