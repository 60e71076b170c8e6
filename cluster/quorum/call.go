package quorum

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/wire"
)

// maxHeldCalls bounds the calls that wait for a new leader to apply its first entry, which takes
// one round trip. Further callers get ErrNotLeader.
const maxHeldCalls = 1024

// outboundCall is a call that this node makes to the leader.
type outboundCall struct {
	promise[[]byte]
	request []byte // until sent
	leader  uint64
	term    uint64
	link    *link // nil if this node is the leader
}

// inboundCall is a call that this node has received as the leader.
type inboundCall struct {
	from    ids.Node
	request []byte
	reply   func([]byte, error)
}

// calls holds the calls in progress. The inbound ones are held until this node has applied an entry of its term.
type calls struct {
	unsent []outboundCall
	sent   map[uint64]outboundCall
	lastID uint64
	held   []inboundCall
}

// envelope is the body of a call's or a reply's frame.
type envelope struct {
	id      uint64
	refused bool
	payload []byte
}

func (e *envelope) Fields(w *wire.Codec) {
	wire.Int(w, &e.id)
	w.Bool(&e.refused)
	w.Bytes(&e.payload)
}

// Call sends a request to the leader's Options.Serve and returns the response. It waits until there is a linked
// leader, which may be this node, and then makes one attempt. It returns [ErrNotLeader] as soon as the leader changes
// or the link drops.
func (n *Node) Call(ctx context.Context, request []byte) ([]byte, error) {
	if len(request) > maxPayloadBytes {
		return nil, fmt.Errorf("a controller request of %d bytes exceeds the limit of %d", len(request), maxPayloadBytes)
	}
	request = bytes.Clone(request)
	return runOnLoop(ctx, n, func(l *loop, p promise[[]byte]) {
		l.calls.unsent = append(l.calls.unsent, outboundCall{promise: p, request: request})
	})
}

// routeCalls fails the sent calls whose leader or link is gone, and sends the unsent ones if a leader is linked. It
// then serves the inbound calls or, if another node leads, rejects them.
func (l *loop) routeCalls(status Status) {
	cs, leader := &l.calls, l.leader()
	for id, c := range cs.sent {
		if c.abandoned() || c.leader != leader || c.term != status.Term || c.link != nil && c.link.dropped {
			c.reject(ErrNotLeader)
			delete(cs.sent, id)
		}
	}
	cs.unsent = slices.DeleteFunc(cs.unsent, outboundCall.abandoned)
	if k := l.peers.linkTo(leader); k != nil || leader == l.self {
		for _, c := range cs.unsent {
			cs.lastID++
			cs.sent[cs.lastID] = outboundCall{promise: c.promise, leader: leader, term: status.Term, link: k}
			if k != nil {
				k.send(wire.Append(newFrame(kindCall), &envelope{id: cs.lastID, payload: c.request}))
			} else {
				cs.hold(inboundCall{l.opts.NodeID, c.request, c.answered})
			}
		}
		cs.unsent = nil
	}
	if leader == l.self && !status.Leading {
		return
	}
	for _, a := range cs.held {
		if status.Leading {
			l.opts.Serve(a.from, a.request, a.reply)
		} else {
			a.reply(nil, ErrNotLeader)
		}
	}
	cs.held = nil
}

func (c outboundCall) answered(response []byte, err error) {
	if err != nil {
		c.reject(ErrNotLeader)
		return
	}
	c.resolve(response, nil)
}

func (cs *calls) hold(a inboundCall) {
	if len(cs.held) >= maxHeldCalls {
		a.reply(nil, ErrNotLeader)
		return
	}
	cs.held = append(cs.held, a)
}

func (cs *calls) received(k *link, e envelope) {
	id := e.id
	cs.hold(inboundCall{k.peer.node, e.payload, func(response []byte, err error) {
		reply := envelope{id: id, refused: true}
		if err == nil && len(response) <= maxPayloadBytes {
			reply = envelope{id: id, payload: response}
		}
		k.send(wire.Append(newFrame(kindReply), &reply))
	}})
}

func (cs *calls) replied(k *link, e envelope) {
	c, ok := cs.sent[e.id]
	if !ok || c.link != k {
		return
	}
	delete(cs.sent, e.id)
	if e.refused {
		c.reject(ErrNotLeader)
		return
	}
	c.resolve(e.payload, nil)
}
