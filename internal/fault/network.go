package fault

import (
	"slices"
	"sync"
)

// outsider is the peer id of a client, or of anything else that is not a node of this process.
const outsider int32 = -1

// maxLingering bounds the lingering sockets of one node. Past the limit, the other end sees a close at once.
const maxLingering = 4096

// Network tracks every connection of the nodes in one process. It knows who is at each end of a connection, and
// silences the connections that a fault covers. Its zero value is ready to use, and it is safe for concurrent use.
type Network struct {
	mu     sync.Mutex // guards the Network, and the fields of its views and connections that are not atomic
	faults []Fault
	barred bool             // no client gets through to any node
	owners map[string]int32 // the node behind each address that nodes dial
	conns  map[*conn]struct{}
	// unpaired holds the connections whose other end has not been added to this Network.
	unpaired map[route]*conn
	changed  chan struct{} // if not nil, closed at the next change
}

// route names a connection as one of its ends sees it.
type route struct{ local, remote string }

// path holds the facts that decide whether a fault covers a connection.
type path struct {
	node, peer int32
	inbound    bool
	follower   bool // the node fetches from a leader over this connection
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
		separates := func(id int32) bool { return len(f.From) == 0 || slices.Contains(f.From, id) }
		return p.peer != outsider && p.peer != p.node && (own && separates(p.peer) || *f.Broker == p.peer && separates(p.node))
	default:
		return false
	}
}

func (n *Network) silent(p path) bool {
	return n.barred && p.fromClient() || slices.ContainsFunc(n.faults, func(f Fault) bool { return f.silences(p) })
}

// Assign records that addr is an address of the node.
func (n *Network) Assign(addr string, node int32) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.owners == nil {
		n.owners = map[string]int32{}
	}
	n.owners[addr] = node
}

// Set replaces the faults in force. Each must name its node.
func (n *Network) Set(faults []Fault) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.faults = slices.Clone(faults)
	n.applyFaultsToAll()
}

// BarClients cuts all nodes off from their clients, as [CutClients] does, or undoes that. It is independent of the
// faults in force.
func (n *Network) BarClients(barred bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.barred = barred
	n.applyFaultsToAll()
}

func (n *Network) applyFaultsToAll() {
	for c := range n.conns {
		n.applyFaults(c)
	}
	n.notifyChanged()
}

// Connects reports whether the faults let two nodes hear each other.
func (n *Network) Connects(one, other int32) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return !n.silent(path{node: one, peer: other}) && !n.silent(path{node: other, peer: one})
}

// Sever simulates the death of the views' processes, all at the same instant: their listeners close, their connections
// are reset, and they can open no new ones.
func (n *Network) Sever(views ...*View) {
	n.mu.Lock()
	defer n.mu.Unlock()
	var toReset []*conn
	for _, v := range views {
		v.severed = true
	}
	for c := range n.conns {
		if c.view.severed {
			toReset = append(toReset, c)
			n.applyFaults(c)
		}
	}
	// The listeners are closed first, so that a peer which notices a reset finds the port closed.
	for _, v := range views {
		for _, l := range v.listeners {
			l.Close()
		}
	}
	for _, c := range toReset {
		reset(c.Conn)
		n.forget(c)
	}
	n.notifyChanged()
}

func (n *Network) notifyChanged() {
	if n.changed != nil {
		close(n.changed)
		n.changed = nil
	}
}

// add registers a new connection. If its other end is registered too, each end learns which node its peer is.
func (n *Network) add(c *conn) {
	if n.conns == nil {
		n.conns, n.unpaired = map[*conn]struct{}{}, map[route]*conn{}
	}
	n.conns[c] = struct{}{}
	if other := n.unpaired[route{c.route.remote, c.route.local}]; other != nil {
		delete(n.unpaired, other.route)
		c.path.peer, other.path.peer = other.path.node, c.path.node
		n.applyFaults(other)
	} else {
		n.unpaired[c.route] = c
	}
	n.applyFaults(c)
}

// applyFaults makes a connection silent or not, according to the faults. It closes the socket of a lingering connection
// that is no longer silent.
func (n *Network) applyFaults(c *conn) {
	silent := c.view.severed || n.silent(c.path)
	if c.closed && !silent {
		c.Conn.Close()
		n.forget(c)
		return
	}
	c.silent.Store(silent)
	c.changed.Broadcast()
}

func (n *Network) forget(c *conn) {
	delete(n.conns, c)
	if n.unpaired[c.route] == c {
		delete(n.unpaired, c.route)
	}
	if c.lingering.Load() {
		c.view.lingering--
	}
}
