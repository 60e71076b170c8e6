package quorum

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/wire"
)

const (
	// MaxQueryBytes bounds a query and its answer, which share their links with Raft's heartbeats.
	MaxQueryBytes = 2 << 20
	// maxQueries bounds the queries that a node serves at once. Further ones are refused.
	maxQueries = 64
	// longestQuery is the time that a query gets if its caller sets no shorter one.
	longestQuery = time.Minute
)

// ErrUnreachable says that no link leads to a node, or that it dropped before the answer.
var ErrUnreachable = errors.New("the node cannot be reached")

// queryRequest is the body of a query's frame. The answer is an envelope. If that is refused, its payload is the
// error's text, or empty if the target cannot be reached.
type queryRequest struct {
	envelope
	to      ids.Node
	timeout time.Duration
}

func (q *queryRequest) Fields(w *wire.Codec) {
	w.Nested(&q.envelope)
	wire.Int(w, &q.to)
	wire.Int(w, &q.timeout)
}

// queries holds the queries that this node has sent, and a semaphore for those that it is serving.
type queries struct {
	sent    map[uint64]query
	lastID  uint64
	working chan struct{}
}

type query struct {
	promise[[]byte]
	link *link
}

// Query sends a request to another node's Options.Answer and returns the answer. It needs no leader. If the two nodes
// have no link with each other, a voter relays the query.
func (n *Node) Query(ctx context.Context, to ids.Node, request []byte) ([]byte, error) {
	return n.query(ctx, to, request, (*loop).linkTowards)
}

func (n *Node) query(ctx context.Context, to ids.Node, request []byte, route func(*loop, ids.Node) *link) ([]byte, error) {
	if len(request) > MaxQueryBytes {
		return nil, fmt.Errorf("a query of %d bytes exceeds the limit of %d", len(request), MaxQueryBytes)
	}
	q := queryRequest{envelope{payload: request}, to, longestQuery}
	if deadline, ok := ctx.Deadline(); ok {
		q.timeout = time.Until(deadline)
	}
	return runOnLoop(ctx, n, func(l *loop, p promise[[]byte]) {
		k := route(l, to)
		if k == nil {
			p.reject(ErrUnreachable)
			return
		}
		l.queries.lastID++
		q.id = l.queries.lastID
		l.queries.sent[q.id] = query{p, k}
		k.send(wire.Append(newFrame(kindQuery), &q))
	})
}

func (l *loop) directLink(to ids.Node) *link { return l.peers.newest(to) }

// linkTowards returns the direct link to a node, or else a link to a relay. The leader is the best relay, because
// every live broker has a link with it.
func (l *loop) linkTowards(to ids.Node) *link {
	if k := l.directLink(to); k != nil {
		return k
	}
	if k := l.peers.linkTo(l.leader()); k != nil {
		return k
	}
	for _, voter := range l.listed {
		if k := l.directLink(voter); k != nil {
			return k
		}
	}
	return nil
}

// handleQuery serves or relays a query in a new goroutine.
func (l *loop) handleQuery(k *link, q queryRequest) {
	reply := func(answer []byte, err error) {
		e := envelope{id: q.id, refused: err != nil, payload: answer}
		if err != nil && !errors.Is(err, ErrUnreachable) {
			e.payload = []byte(err.Error())
		}
		k.send(wire.Append(newFrame(kindAnswer), &e))
	}
	n, working := l.node, l.queries.working
	select {
	case working <- struct{}{}:
		n.wg.Go(func() {
			answer, err := n.serveQuery(q)
			<-working // Free the slot first: the answer may trigger the caller's next query.
			reply(answer, err)
		})
	default:
		reply(nil, fmt.Errorf("node %d is working on %d queries, which is the limit: try again", n.opts.NodeID, maxQueries))
	}
}

func (n *Node) serveQuery(q queryRequest) ([]byte, error) {
	ctx, cancel := context.WithTimeout(n.ctx, min(q.timeout, longestQuery))
	defer cancel()
	if q.to != n.opts.NodeID {
		return n.query(ctx, q.to, q.payload, (*loop).directLink)
	}
	answer, err := n.opts.Answer(ctx, q.payload)
	if len(answer) > MaxQueryBytes {
		return nil, fmt.Errorf("an answer of %d bytes exceeds the limit of %d: ask for less", len(answer), MaxQueryBytes)
	}
	return answer, err
}

func (qs *queries) answered(k *link, e envelope) {
	q, ok := qs.sent[e.id]
	switch {
	case !ok || q.link != k:
		return
	case !e.refused:
		q.resolve(e.payload, nil)
	case len(e.payload) == 0:
		q.reject(ErrUnreachable)
	default:
		q.reject(errors.New(string(e.payload)))
	}
	delete(qs.sent, e.id)
}

// prune fails the queries whose link has dropped or whose caller has given up.
func (qs *queries) prune() {
	for id, q := range qs.sent {
		if q.abandoned() || q.link.dropped {
			q.reject(ErrUnreachable)
			delete(qs.sent, id)
		}
	}
}
