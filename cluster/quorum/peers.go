package quorum

import (
	"maps"
	"slices"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
)

// peers is the loop's table of links.
type peers struct {
	dialers map[ids.Node]*dialer
	// byNode has the admitted links, oldest first: at most one dialled and one accepted for each
	// node, and both with the same Raft id.
	byNode       map[ids.Node][]*link
	helloSent    map[*link]bool         // the links that have been sent a hello
	otherCluster map[ids.Node]bool      // the listed voters that last answered for another cluster
	seen         map[uint64]lastContact // by Raft id; only members and linked nodes
	warned       map[warning]time.Time
	answered     map[ids.Node][16]byte   // the run that last answered at each listed voter's address
	logins       map[ids.Node]voterLogin // the controllers that have dialled this node and logged in
	loggingIn    map[ids.Node]bool       // see logInTo
	deferrals    deferrals
	ahead        map[ids.Node]time.Time // when each learner was first refused for a diverged log
}

type lastContact struct {
	Peer
	heard, caughtUp time.Time
}

func newPeers() peers {
	return peers{
		dialers:      make(map[ids.Node]*dialer),
		byNode:       make(map[ids.Node][]*link),
		helloSent:    make(map[*link]bool),
		otherCluster: make(map[ids.Node]bool),
		seen:         make(map[uint64]lastContact),
		answered:     make(map[ids.Node][16]byte),
		logins:       make(map[ids.Node]voterLogin),
		loggingIn:    make(map[ids.Node]bool),
		deferrals:    make(deferrals),
		ahead:        make(map[ids.Node]time.Time),
		warned:       make(map[warning]time.Time),
	}
}

// newest returns the link to send on, or nil. An older link may lead to a process that has ended.
func (p *peers) newest(node ids.Node) *link {
	links := p.byNode[node]
	if len(links) == 0 {
		return nil
	}
	return links[len(links)-1]
}

// linkTo returns the link to a Raft id, or nil.
func (p *peers) linkTo(id uint64) *link {
	if k := p.newest(nodeOf(id)); k != nil && k.peer.raftID() == id {
		return k
	}
	return nil
}

// linkedPeer holds the fields of a peer's hello that change whenever its introduction may have changed.
type linkedPeer struct {
	run          [16]byte
	knowsCluster bool
}

func (p *peers) linked() map[ids.Node]linkedPeer {
	linked := make(map[ids.Node]linkedPeer, len(p.byNode))
	for node := range p.byNode {
		h := p.newest(node).peer
		linked[node] = linkedPeer{h.run, h.cluster.known()}
	}
	return linked
}

func (p *peers) remove(k *link) {
	delete(p.helloSent, k)
	if k.peer == nil {
		return
	}
	node := k.peer.node
	p.byNode[node] = slices.DeleteFunc(p.byNode[node], func(other *link) bool { return other == k })
	if len(p.byNode[node]) == 0 {
		delete(p.byNode, node)
	}
}

func (p *peers) heard(h *hello) {
	id := h.raftID()
	p.seen[id] = lastContact{h.asPeer(), time.Now(), p.seen[id].caughtUp}
}

func (p *peers) prune(m members) {
	maps.DeleteFunc(p.seen, func(id uint64, _ lastContact) bool { return !m.has(id) && p.linkTo(id) == nil })
}
