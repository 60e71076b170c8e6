package quorum

import (
	"fmt"

	"github.com/kserve-broker/kserve/base/wire"
)

// voterLogin records that a run of a voter has dialled this node and passed Options.Admit.
type voterLogin struct {
	run       [16]byte
	authorize func() error
}

// authenticate takes an accepted link through Options.Admit, and reports whether it has passed.
func (n *Node) authenticate(k *link) bool {
	// Wait for the loop to handle an event. By then it has replayed the log, which holds the credentials and ACLs.
	_, err := runOnLoop(n.ctx, n, func(_ *loop, p promise[struct{}]) { p.resolve(struct{}{}, nil) })
	if err != nil {
		return false
	}
	k.conn, k.authorize = n.opts.Admit(n.ctx, k.conn)
	return k.conn != nil
}

func (k *link) checkAuthorized() error {
	if k.authorize == nil {
		return nil
	}
	return k.authorize()
}

// authorizeHello refuses an accepted link whose peer is not authorized to act as a node, and reports whether the link
// stays open. It must run before any field of the hello is trusted.
func (l *loop) authorizeHello(k *link, h *hello) bool {
	if k.dialled() {
		return true
	}
	err := k.checkAuthorized()
	if err != nil {
		l.warnAbout(h.node, "refusing a link of the metadata quorum", "remote", k.conn.RemoteAddr(), "reason", err)
		l.unlink(k)
		l.noteLinkFailure(voterUnauthorized, h.node, err.Error())
		// This hello gives the peer's operator the reason, and reveals nothing about the cluster.
		refusal := &hello{
			version: protocolVersion, node: l.opts.NodeID, directory: l.opts.DirectoryID,
			wants: k.voter, refusal: err.Error(),
		}
		k.sendLast(wire.Append(newFrame(kindHello), refusal))
		return false
	}
	if l.opts.Mutual && (l.isListed(h.node) || h.listed) {
		l.peers.logins[h.node] = voterLogin{h.run, k.authorize}
		l.logInTo(h)
	}
	return true
}

// logInTo logs in to a controller that has dialled this node, and that this node does not dial because it has no vote.
// The controller may not use its link before that. A probe is enough.
func (l *loop) logInTo(h *hello) {
	if h.addr == "" || l.peers.dialers[h.node] != nil || l.peers.loggingIn[h.node] {
		return
	}
	l.peers.loggingIn[h.node] = true
	n := l.node
	n.wg.Go(func() {
		_, err := n.probe(n.ctx, h.addr)
		_ = n.post(n.ctx, func(l *loop) { // it fails only at a stop
			delete(l.peers.loggingIn, h.node)
			if err != nil {
				l.warnAbout(h.node, "cannot log in to a controller, which therefore cannot join", "address", h.addr, "error", err)
			}
		})
	})
}

// checkMutualLogin returns an error if this voter may not use a link that it has dialled. A link carries the log and
// calls in both directions, but only the dialling side logs in. The peer is therefore authorized by the login that
// the same process made when it dialled this node.
func (l *loop) checkMutualLogin(k *link, h *hello) error {
	if !l.opts.Mutual || !k.dialled() || l.opts.Listener == nil {
		return nil
	}
	shown, found := l.peers.logins[h.node]
	if !found || shown.run != h.run {
		return fmt.Errorf("voter %d has not logged in to node %d with the rights of a node: see the logs of both for the cause",
			h.node, l.opts.NodeID)
	}
	k.authorize = shown.authorize
	return k.checkAuthorized()
}

// dropUnauthorized closes the links of the peers that the latest entries no longer authorize to act as nodes.
func (l *loop) dropUnauthorized() {
	for k := range l.peers.helloSent {
		err := k.checkAuthorized()
		if err != nil && k.peer != nil {
			l.warnAbout(k.peer.node, "closing a link of the metadata quorum", "remote", k.conn.RemoteAddr(), "reason", err)
			l.drop(k)
		}
	}
}
