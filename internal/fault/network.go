package fault

import (
	"slices"
	"sync"
)

// outsider stands for a client, or for anything else that is no node of this process.
const outsider int32 = -1

// maxLingering bounds the sockets of one node whose closing a fault holds back. Past it, the other
// end sees the close at once.
const maxLingering = 4096

// Network is the switchboard through which the nodes of one process reach their network. It knows
// who is at each end of a connection, and silences those that a fault covers. Its zero value is
// ready, and it is safe for concurrent use.
type Network struct {
	mu     sync.Mutex // guards the board, and whatever is not atomic in its views and connections
	faults []Fault
	barred bool             // no client gets through to any node
	owners map[string]int32 // of the addresses that nodes dial
	conns  map[*conn]struct{}
	// unpaired holds the connections whose other end has not shown up here.
	unpaired map[route]*conn
	changed  chan struct{} // if not nil, closed at the next change
}

// route names a connection as one of its ends sees it.
type route struct{ local, remote string }

// path is what decides whether a fault covers a connection.
type path struct {
	node, peer int32
	inbound    bool
	follower   bool // the node copies from a leader over it
}

func (p path) fromClient() bool { return p.inbound && p.peer == outsider }

// silences reports whether the fault lets nothing move on the path.
func (f *Fault) silences(p path) bool {
	own := *f.Broker == p.node
	switch f.Kind {
	case Pause:
		return own
	case Hold:
		return own && p.follower
	case CutClients:
		return own && p.fromClient()
	case Cut:
		parts := func(id int32) bool { return len(f.From) == 0 || slices.Contains(f.From, id) }
		return p.peer != outsider && p.peer != p.node && (own && parts(p.peer) || *f.Broker == p.peer && parts(p.node))
	default:
		return false
	}
}

func (b *Network) silent(p path) bool {
	return b.barred && p.fromClient() || slices.ContainsFunc(b.faults, func(f Fault) bool { return f.silences(p) })
}

// Assign says that whoever dials addr reaches the node.
func (b *Network) Assign(addr string, node int32) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.owners == nil {
		b.owners = map[string]int32{}
	}
	b.owners[addr] = node
}

// Set replaces the faults in force. Each must name its node.
func (b *Network) Set(faults []Fault) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.faults = slices.Clone(faults)
	b.reviewAll()
}

// BarClients begins or ends a [CutClients] of all nodes, whatever the faults are.
func (b *Network) BarClients(barred bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.barred = barred
	b.reviewAll()
}

func (b *Network) reviewAll() {
	for c := range b.conns {
		b.review(c)
	}
	b.announce()
}

// Connects reports whether the faults let two nodes hear each other.
func (b *Network) Connects(one, other int32) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return !b.silent(path{node: one, peer: other}) && !b.silent(path{node: other, peer: one})
}

// Sever does to the views what the death of their processes would, and to all at the same instant:
// their listeners close, their connections are reset, and they can open no others.
func (b *Network) Sever(views ...*View) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var doomed []*conn
	for _, v := range views {
		v.severed = true
	}
	for c := range b.conns {
		if c.view.severed {
			doomed = append(doomed, c)
			b.review(c)
		}
	}
	// The listeners go first, so that whoever notices a reset finds the port closed.
	for _, v := range views {
		for _, l := range v.listeners {
			l.Close()
		}
	}
	for _, c := range doomed {
		reset(c.Conn)
		b.forget(c)
	}
	b.announce()
}

func (b *Network) announce() {
	if b.changed != nil {
		close(b.changed)
		b.changed = nil
	}
}

// add takes up a new connection. Its other end, if that is here too, tells it who its peer is.
func (b *Network) add(c *conn) {
	if b.conns == nil {
		b.conns, b.unpaired = map[*conn]struct{}{}, map[route]*conn{}
	}
	b.conns[c] = struct{}{}
	if other := b.unpaired[route{c.route.remote, c.route.local}]; other != nil {
		delete(b.unpaired, other.route)
		c.path.peer, other.path.peer = other.path.node, c.path.node
		b.review(other)
	} else {
		b.unpaired[c.route] = c
	}
	b.review(c)
}

// review brings a connection into line with the faults.
func (b *Network) review(c *conn) {
	silent := c.view.severed || b.silent(c.path)
	if c.closed && !silent {
		c.Conn.Close()
		b.forget(c)
		return
	}
	c.silent.Store(silent)
	c.changed.Broadcast()
}

func (b *Network) forget(c *conn) {
	delete(b.conns, c)
	if b.unpaired[c.route] == c {
		delete(b.unpaired, c.route)
	}
	if c.lingering.Load() {
		c.view.lingering--
	}
}
