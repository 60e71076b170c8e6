package quorum

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol"
)

const (
	// The pause between dials doubles between these bounds. Both are short, because starting a
	// cluster and replacing a dead leader wait for them.
	minRedial = 2 * time.Millisecond
	maxRedial = 250 * time.Millisecond
	// maxAccepted bounds the connections to a voter, of which each node needs one. Any more are
	// closed at once.
	maxAccepted = 4096
)

// listen starts to accept links.
func (l *loop) listen() {
	if n := l.node; n.opts.Listener != nil {
		n.wg.Go(n.accept)
	}
}

// connect keeps one dialer for each voter in the roster but this node. It is first called after the node has applied its
// own log, which may show that the settings are out of date.
func (l *loop) connect() {
	l.askBootstrapServers()
	if !l.redial {
		return
	}
	l.redial = false
	n, voters := l.node, l.roster.toDial()
	for id, d := range l.peers.dialers {
		if !slices.Contains(voters, d.voter) {
			d.retired.Store(true)
			delete(l.peers.dialers, id)
			delete(l.peers.otherCluster, id)
		}
	}
	for _, v := range voters {
		if v.ID != n.opts.NodeID && l.peers.dialers[v.ID] == nil {
			d := &dialer{voter: v, now: make(chan struct{}, 1)}
			l.peers.dialers[v.ID] = d
			n.wg.Go(func() { n.dial(d) })
		}
	}
}

func (n *Node) accept() {
	slots := make(chan struct{}, maxAccepted)
	for {
		conn, err := n.opts.Listener.Accept()
		if err != nil {
			if errors.Is(err, net.ErrClosed) || !n.sleep(maxRedial, nil) {
				return
			}
			continue
		}
		select {
		case slots <- struct{}{}:
			n.wg.Go(func() {
				n.serveConn(conn)
				<-slots
			})
		default:
			conn.Close()
		}
	}
}

func (n *Node) serveConn(conn net.Conn) {
	defer conn.Close()
	k := newLink(conn, notDialled)
	if n.opts.Admit != nil && !n.authenticate(k) {
		return
	}
	n.runLink(k)
}

// dialer keeps one link to a voter.
type dialer struct {
	voter config.Voter
	now   chan struct{} // ends the pause: the voter has shown that it is up
	// retired ends the dialling. A link that is open stays so, because a voter that has just been removed may be needed
	// to elect the leader that tells the others.
	retired atomic.Bool
}

func (n *Node) dial(d *dialer) {
	downSince := time.Now()
	for pause := minRedial; !d.retired.Load(); pause = min(2*pause, maxRedial) {
		ctx, cancel := context.WithTimeout(n.ctx, silentTimeouts*n.opts.ElectionTimeout)
		conn, err := n.opts.Dialer.Dial(ctx, d.voter.Addr)
		cancel()
		switch {
		case err != nil:
			down := time.Since(downSince)
			_ = n.post(n.ctx, func(l *loop) { l.dialFailed(d.voter, down, err) }) // the sleep notices a stop
		case n.runLink(newLink(conn, d.voter.ID)):
			pause, downSince = minRedial, time.Now()
		}
		if !n.sleep(pause, d.now) {
			return
		}
	}
}

func (l *loop) dialFailed(v config.Voter, down time.Duration, err error) {
	if protocol.Refused(err) {
		l.dialRefused(v.ID)
	}
	if errors.As(err, new(protocol.HandshakeError)) {
		l.noteLinkFailure(handshakeFailed, v.ID, err.Error())
	}
	// Voters start and stop in any order, so a brief absence is not worth a warning.
	if down > silentTimeouts*l.opts.ElectionTimeout {
		l.warnAbout(v.ID, "cannot reach a voter of the metadata quorum, and will keep trying", "address", v.Addr, "error", err)
	}
}

// runLink runs a link until it ends, and reports whether the loop had admitted it.
func (n *Node) runLink(k *link) bool {
	var both sync.WaitGroup
	var readErr error
	if n.post(n.ctx, func(l *loop) { l.opened(k) }) == nil {
		both.Go(func() {
			defer k.close()
			k.write(n.opts.ElectionTimeout / 2)
		})
		both.Go(func() {
			defer k.close()
			readErr = k.read(silentTimeouts*n.opts.ElectionTimeout, func(kind frameKind, body []byte) error {
				return n.deliver(k, kind, body)
			})
			if errors.Is(readErr, errBadFrame) {
				_ = n.post(n.ctx, func(l *loop) { l.dropMalformed(k) }) // the link ends either way
			}
		})
		select {
		case <-k.closed:
		case <-n.ctx.Done():
			k.close()
		}
	}
	k.conn.Close()
	both.Wait()
	admitted, _ := runOnLoop(n.ctx, n, func(l *loop, p promise[bool]) {
		if k.dialled() && k.peer == nil && !k.dropped && readErr != nil && !errors.Is(readErr, os.ErrDeadlineExceeded) {
			l.noteLinkFailure(voterHungUp, k.voter, readErr.Error())
		}
		l.drop(k)
		p.resolve(k.peer != nil, nil)
	})
	return admitted
}

// deliver decodes a frame and posts it to the loop.
func (n *Node) deliver(k *link, kind frameKind, body []byte) error {
	var (
		handle func(*loop)
		err    error
	)
	switch kind {
	case kindHello:
		h := new(hello)
		err, handle = wire.Decode(body, h), func(l *loop) { l.handleHello(k, h) }
	case kindRaft:
		m := new(raftpb.Message)
		err, handle = proto.Unmarshal(body, m), func(l *loop) { l.handleRaftMessage(k, m) }
	case kindCall:
		var e envelope
		err, handle = wire.Decode(body, &e), func(l *loop) { l.calls.received(k, e) }
	case kindReply:
		var e envelope
		err, handle = wire.Decode(body, &e), func(l *loop) { l.calls.replied(k, e) }
	case kindQuery:
		var q queryRequest
		err, handle = wire.Decode(body, &q), func(l *loop) { l.handleQuery(k, q) }
	case kindAnswer:
		var e envelope
		err, handle = wire.Decode(body, &e), func(l *loop) { l.queries.answered(k, e) }
	default:
		err = errBadFrame
	}
	if err != nil {
		return errBadFrame
	}
	// A link's first frame is a hello, which either admits it or drops it.
	return n.post(n.ctx, func(l *loop) {
		if !k.dropped {
			handle(l)
		}
	})
}

func (l *loop) handleRaftMessage(k *link, m *raftpb.Message) {
	from := k.peer.raftID()
	if l.raft == nil || !k.peer.cluster.known() {
		return
	}
	if !l.step(from, m) {
		l.dropMalformed(k)
		return
	}
	l.peers.heard(k.peer)
}

func (l *loop) dropMalformed(k *link) {
	l.warn("closing a connection that does not speak the quorum's protocol: "+
		"check that --voters names quorum ports, and that clients use the broker's port", "remote", k.conn.RemoteAddr())
	l.drop(k)
}
