package fault

import (
	"context"
	"net"

	"github.com/kserve-broker/kserve/protocol"
)

// View is the network as one run of a node sees it.
type View struct {
	network *Network
	node    int32
	dialer  protocol.Dialer

	listeners []net.Listener
	lingering int
	severed   bool
}

// View returns a new view for a node. The caller must end it with [Network.Sever].
func (n *Network) View(node int32, dialer protocol.Dialer) *View {
	return &View{network: n, node: node, dialer: dialer}
}

// Adopt makes a listener part of the view. The listener still accepts connections while the node is silent, as the
// kernel does for a stopped process.
func (v *View) Adopt(l net.Listener) net.Listener {
	v.network.mu.Lock()
	defer v.network.mu.Unlock()
	v.listeners = append(v.listeners, l)
	return &listener{l, v}
}

type listener struct {
	net.Listener
	view *View
}

func (l *listener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return l.view.wrap(socket, path{node: l.view.node, peer: outsider, inbound: true})
}

// Dial implements [protocol.Dialer]. It blocks for as long as a fault covers the path to addr.
func (v *View) Dial(ctx context.Context, addr string) (net.Conn, error) {
	p := path{node: v.node, follower: ctx.Value(followerKey{}) != nil}
	if err := v.awaitPath(ctx, addr, &p); err != nil {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: err}
	}
	socket, err := v.dialer.Dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	return v.wrap(socket, p)
}

// awaitPath fills in the path's peer, and waits until no fault covers the path.
func (v *View) awaitPath(ctx context.Context, addr string, p *path) error {
	n := v.network
	n.mu.Lock()
	defer n.mu.Unlock()
	p.peer = outsider
	if owner, known := n.owners[addr]; known {
		p.peer = owner
	}
	for !v.severed && ctx.Err() == nil && n.silent(*p) {
		if n.changed == nil {
			n.changed = make(chan struct{})
		}
		changed := n.changed
		n.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		n.mu.Lock()
	}
	if v.severed {
		return net.ErrClosed
	}
	return ctx.Err()
}

func (v *View) wrap(socket net.Conn, p path) (net.Conn, error) {
	c := &conn{Conn: socket, view: v, path: p, route: route{socket.LocalAddr().String(), socket.RemoteAddr().String()}}
	c.changed.L = &v.network.mu
	v.network.mu.Lock()
	defer v.network.mu.Unlock()
	if v.severed {
		reset(socket)
		return nil, net.ErrClosed
	}
	v.network.add(c)
	return c, nil
}

type lingerer interface{ SetLinger(seconds int) error }

// reset closes a socket so that its other end gets an error, and not the end of the stream.
func reset(socket net.Conn) {
	if tcp, ok := socket.(lingerer); ok {
		_ = tcp.SetLinger(0) // It fails only for a socket that is gone.
	}
	socket.Close()
}

// AsFollower returns a dialer whose connections a [Hold] covers. It marks the context, so any number of dialers may lie
// between d and the [View].
func AsFollower(d protocol.Dialer) protocol.Dialer { return followerDialer{d} }

type (
	followerDialer struct{ dialer protocol.Dialer }
	followerKey    struct{}
)

func (d followerDialer) Dial(ctx context.Context, addr string) (net.Conn, error) {
	return d.dialer.Dial(context.WithValue(ctx, followerKey{}, true), addr)
}
