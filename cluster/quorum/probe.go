package quorum

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"go.etcd.io/raft/v3"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/wire"
)

// anyNode is hello.wants in a probe, which asks who listens at an address. The answer is one hello, and no link is made.
const anyNode ids.Node = -2

// probeAnswered is the refusal with which a probe is answered. The prober recognizes the text.
const probeAnswered = "a probe makes no link"

var errProbeDone = errors.New("the probe has its answer")

// probe returns the hello of the node at an address.
func (n *Node) probe(ctx context.Context, addr string) (*hello, error) {
	patience := silentTimeouts * n.opts.ElectionTimeout
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	conn, err := n.opts.Dialer.Dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	frame := wire.Append(newFrame(kindHello), &hello{
		version: protocolVersion, node: n.opts.NodeID, directory: n.opts.DirectoryID,
		listed: n.opts.Listener != nil, wants: anyNode, run: n.runID,
	})
	if _, err := conn.Write(finishFrame(frame)); err != nil {
		return nil, err
	}
	answer := new(hello)
	err = newLink(conn, anyNode).read(patience, func(_ frameKind, body []byte) error {
		if wire.Decode(body, answer) != nil || !answer.valid() {
			return errBadFrame
		}
		return errProbeDone
	})
	switch {
	case !errors.Is(err, errProbeDone):
		return nil, fmt.Errorf("it does not answer as a controller (%w): "+
			"check that this is a controller listener, with the same TLS and login settings", err)
	case answer.refusal != probeAnswered:
		return nil, fmt.Errorf("node %d refuses this node: %s", answer.node, answer.refusal)
	}
	return answer, nil
}

// Probe returns the node that accepts links at an address.
func (n *Node) Probe(ctx context.Context, addr string) (Peer, error) {
	h, err := n.probe(ctx, addr)
	if err != nil {
		return Peer{}, err
	}
	return h.asPeer(), nil
}

// askBootstrapServers starts to probe the bootstrap servers, once. When the Machine has the voters, those that the
// settings list are no more than bootstrap servers.
func (l *loop) askBootstrapServers() {
	addrs := l.opts.Bootstrap
	if l.asking || len(addrs) == 0 && l.roster.own.Epoch == 0 {
		return
	}
	l.asking = true
	if len(addrs) == 0 {
		for _, v := range l.opts.Voters {
			addrs = append(addrs, v.Addr)
		}
	}
	n := l.node
	for _, addr := range addrs {
		if addr != n.opts.Addr {
			n.wg.Go(func() { n.keepAsking(addr) })
		}
	}
}

// keepAsking probes a bootstrap server once, and then again for as long as this node has no link with a leader.
func (n *Node) keepAsking(addr string) {
	for pause := minRedial; n.ctx.Err() == nil; pause = min(2*pause, maxRedial) {
		h, err := n.probe(n.ctx, addr)
		_ = n.post(n.ctx, func(l *loop) { l.bootstrapServerAnswered(addr, h, err) }) // the sleep notices a stop
		for n.sleep(pause, nil) {
			status, changed := n.Status()
			if status.Leader == NoLeader || !n.Linked(status.Leader) {
				break
			}
			pause = minRedial
			select {
			case <-changed:
			case <-n.ctx.Done():
			}
		}
	}
}

func (l *loop) bootstrapServerAnswered(addr string, h *hello, err error) {
	switch {
	case err != nil:
		l.noteBootstrapFailure(bootstrapUnreachable, addr, err.Error())
		return
	case h.run == l.node.runID:
		return
	case l.inOtherCluster(h):
		reason := fmt.Sprintf("node %d belongs to cluster %s, and this node to %s: check the bootstrap servers and --data-dir",
			h.node, h.cluster.clusterID, l.cluster.nameBeside(h.cluster))
		l.warnAbout(h.node, "ignoring a bootstrap server", "address", addr, "reason", reason)
		l.noteBootstrapFailure(bootstrapInOtherCluster, addr, reason)
		return
	case !h.cluster.known():
		l.noteBootstrapFailure(bootstrapInNoCluster, addr, "it belongs to no cluster yet: start all initial controllers, "+
			"which are those that kafka-storage has formatted with --standalone or --initial-controllers")
	case l.missedVoterChange(h):
		l.failForMissedVoterChange(h)
		return
	}
	l.hearVoters(h)
	// The address may be one name for several nodes, so what the node says of itself is better, unless that is a guess.
	if !h.addrGuessed {
		addr = cmp.Or(h.addr, addr)
	}
	l.roster.located[h.node] = addr
	l.redial = true
}

// noteBootstrapFailure records why a bootstrap server was of no use, if that leaves this node nobody to dial.
func (l *loop) noteBootstrapFailure(kind linkFailureKind, addr, reason string) {
	if len(l.peers.dialers) == 0 && l.leader() == raft.None {
		l.node.recordLinkFailure(linkFailureKey{kind, anyNode}, addr+": "+reason)
	}
}
