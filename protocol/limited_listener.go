package protocol

import (
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
)

// Limited returns a listener that keeps at most that many connections open, for a port that no [Server] serves. At the limit,
// a new connection replaces the oldest one that has sent nothing. If all have sent something, the new one is refused.
// Both cases are logged with the remedy.
func Limited(l net.Listener, most int, remedy string, logger *slog.Logger) net.Listener {
	return &limitedListener{Listener: l, most: most, remedy: remedy, warnings: Warnings{Logger: logger}}
}

type limitedListener struct {
	net.Listener
	most     int
	remedy   string
	warnings Warnings

	mu   sync.Mutex
	open []*limitedConn // oldest first
}

type limitedConn struct {
	net.Conn
	listener *limitedListener
	heard    atomic.Bool
}

func (l *limitedListener) Accept() (net.Conn, error) {
	for {
		socket, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		c := &limitedConn{Conn: socket, listener: l}
		refused := l.add(c)
		if refused != nil {
			l.warnings.Warn("", "refusing a connection", slog.String("client", refused.RemoteAddr().String()),
				slog.String("cause", fmt.Sprintf("%s has room for %d connections: %s", l.Addr(), l.most, l.remedy)))
			resetOnClose(refused.Conn)
			_ = refused.Close() // Its reader may have closed it already.
		}
		if refused != c {
			return c, nil
		}
	}
}

// add counts a connection, and returns the one that must be closed for it, or nil.
func (l *limitedListener) add(c *limitedConn) (refused *limitedConn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open = append(l.open, c)
	if len(l.open) <= l.most {
		return nil
	}
	return l.open[slices.IndexFunc(l.open, func(c *limitedConn) bool { return !c.heard.Load() })]
}

func (c *limitedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.heard.Store(true)
	}
	return n, err
}

// CloseWrite lets an HTTP server finish its answer to a request that it has not read whole.
func (c *limitedConn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}

func (c *limitedConn) Close() error {
	err := c.Conn.Close()
	l := c.listener
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open = slices.DeleteFunc(l.open, func(other *limitedConn) bool { return other == c })
	return err
}
