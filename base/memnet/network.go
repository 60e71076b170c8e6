// Package memnet is an in-memory network whose links can be delayed and cut. Its connections behave as TCP's do: they
// are ordered, and have bounded buffers, deadlines and resets. A host is one machine, and a link is one direction
// between two hosts.
//
// The package keeps no goroutines, and blocks only in ways that testing/synctest sees as durable. Make a Network inside
// the bubble that uses it.
//
// It is internal to the broker and may change in any release.
package memnet

import (
	"sync"
	"time"
)

// Network is a set of hosts with a link from each to each. It is safe for concurrent use.
type Network struct {
	mu    sync.Mutex // guards the network and all its hosts, links, listeners and connections
	hosts map[string]*Host
	links []*link // in order of first use
}

// New returns a network on which everything arrives at once.
func New() *Network { return &Network{hosts: map[string]*Host{}} }

// Host returns the host of that name, which exists from its first mention.
func (n *Network) Host(name string) *Host {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.host(name)
}

// Guest returns a new host that dials like a program running on the host named of: its loopback addresses lead to that
// host. It has its own links, which can be cut or delayed separately.
func (n *Network) Guest(name, of string) *Host {
	h := n.Host(name)
	h.loopback = of
	return h
}

func (n *Network) host(name string) *Host {
	h := n.hosts[name]
	if h == nil {
		h = &Host{network: n, name: name, loopback: name, links: map[*Host]*link{}, listeners: map[int]*listener{}}
		n.hosts[name] = h
	}
	return h
}

// Cut stops one direction. Bytes, dials, closes and resets are held, as TCP would retransmit them,
// until the link is healed.
func (n *Network) Cut(from, to string) { n.change(from, to, func(l *link) { l.cut = true }) }

// Heal undoes Cut.
func (n *Network) Heal(from, to string) { n.change(from, to, func(l *link) { l.cut = false }) }

// Delay sets how long one direction takes, also for what is already under way.
func (n *Network) Delay(from, to string, d time.Duration) {
	n.change(from, to, func(l *link) { l.delay = d })
}

func (n *Network) change(from, to string, set func(*link)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	l := n.host(from).linkTo(n.host(to))
	set(l)
	l.flush()
}

// HealAll undoes every Cut. Delays stay.
func (n *Network) HealAll() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, l := range n.links {
		l.cut = false
		l.flush()
	}
}

// ResetBetween resets the open connections between two hosts. Both ends notice at once, whatever
// the state of the links.
func (n *Network) ResetBetween(a, b string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, ends := range [][2]string{{a, b}, {b, a}} {
		for _, c := range n.host(ends[0]).openConns() {
			if c.remote.host == ends[1] && c.peer != nil {
				c.onReset()
			}
		}
	}
}

// link carries packets in one direction, in order. The connections' buffers bound its data.
type link struct {
	mu    *sync.Mutex // the network's
	cut   bool
	delay time.Duration
	queue []packet
	timer *time.Timer // runs while the first packet is only waiting out the delay
}

type packet struct {
	sent   time.Time
	arrive func() // runs with the lock held
}

// instant reports whether a packet would arrive before send returns.
func (l *link) instant() bool { return !l.cut && l.delay <= 0 && len(l.queue) == 0 }

func (l *link) send(arrive func()) {
	l.queue = append(l.queue, packet{time.Now(), arrive})
	if len(l.queue) == 1 {
		l.flush()
	}
}

// flush delivers what is due, and arranges to be called for the rest.
func (l *link) flush() {
	if l.timer != nil {
		l.timer.Stop()
	}
	for !l.cut && len(l.queue) > 0 {
		first := l.queue[0]
		if wait := l.delay - time.Since(first.sent); wait > 0 {
			l.flushAfter(wait)
			return
		}
		l.queue[0] = packet{}
		l.queue = l.queue[1:]
		first.arrive()
	}
}

func (l *link) flushAfter(wait time.Duration) {
	if l.timer != nil {
		l.timer.Reset(wait)
		return
	}
	l.timer = time.AfterFunc(wait, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.flush()
	})
}
