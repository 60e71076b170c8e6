package protocol

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"runtime"
	"syscall"
)

// Dialer opens connections to other nodes.
type Dialer interface {
	Dial(ctx context.Context, addr string) (net.Conn, error)
}

// Network is all of a node's access to the network: real TCP, or a simulation.
type Network interface {
	Dialer
	Listen(addr string) (net.Listener, error)
}

// Reserver is a Network that can keep a port without listening on it.
type Reserver interface {
	// Reserve keeps the address of a closed listener from being picked as a free one. Dials to it are
	// refused, and Listen can take it.
	Reserve(addr string) (io.Closer, error)
}

// Gated is a connection that only delays the bytes of another, so that sendfile may go past it.
type Gated interface {
	// Socket returns the other connection.
	Socket() net.Conn
	// AwaitWrite waits until the socket may be written to. It fails as Write does.
	AwaitWrite() error
}

// HostOf returns the IP address of one end of a connection, which is not valid if it has only a name.
func HostOf(a net.Addr) netip.Addr {
	addr, _ := netip.ParseAddrPort(a.String())
	return addr.Addr().Unmap().WithZone("")
}

// TCP is the real Network.
type TCP struct{}

// Dial connects to addr, a host:port.
func (TCP) Dial(ctx context.Context, addr string) (net.Conn, error) {
	var d net.Dialer
	return d.DialContext(ctx, "tcp", addr)
}

// Listen binds addr, a host:port.
func (TCP) Listen(addr string) (net.Listener, error) {
	var c net.ListenConfig
	return c.Listen(context.Background(), "tcp", addr)
}

// wsaConnRefused is Winsock's WSAECONNREFUSED, which package syscall neither
// names nor equates with ECONNREFUSED.
const wsaConnRefused = syscall.Errno(10061)

// Refused reports whether a dial met a closed port: the host is up and the
// process is not.
func Refused(err error) bool {
	return errors.Is(err, syscall.ECONNREFUSED) || runtime.GOOS == "windows" && errors.Is(err, wsaConnRefused)
}
