package quorum

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
)

// Peer is a node as it introduced itself on a link.
type Peer struct {
	NodeID      ids.Node
	DirectoryID [16]byte
	// Introduction is what the peer's Options.Introduce returned. It is empty for a release of format 1.
	Introduction []byte
	// Addr and AddrGuessed are those of the peer's [Options].
	Addr        string
	AddrGuessed bool
}

// LinkRequest is a node that asks for a link.
type LinkRequest struct {
	Peer
	// Listed is true if the peer is one of this node's listed voters.
	Listed bool
	// AtListedAddress is true if the same process has answered a dial to the peer's listed address.
	AtListedAddress bool
}

func (h *hello) asPeer() Peer {
	return Peer{h.node, h.directory, h.introduction, h.addr, h.addrGuessed}
}

func (l *loop) asPeer() Peer {
	return Peer{l.opts.NodeID, l.opts.DirectoryID, l.introduce(), l.opts.Addr, l.opts.AddrGuessed}
}

func (l *loop) isCopy(p Peer) bool { return l.opts.IsCopy != nil && l.opts.IsCopy(p) }

// checkAdmission returns the reason why a link cannot be admitted now, or "". The reason may be temporary: the link
// of a killed process can stay open after its successor has started, and a voter may dial this node before this node
// has reached it.
func (l *loop) checkAdmission(k *link, h *hello) string {
	if k.peer != nil {
		return ""
	}
	// A copy of a data directory has the same Raft id as the original. Of two such processes, the one that answers at
	// the listed address wins, and otherwise the one that was linked first.
	if !k.dialled() && l.isDuplicate(h) {
		return runningAlready(h.node)
	}
	err := cmp.Or(l.checkMutualLogin(k, h), l.checkLearnerAhead(h))
	if err == nil && l.opts.CheckPeer != nil {
		run, answered := l.peers.answered[h.node]
		reached := answered && run == h.run
		err = l.opts.CheckPeer(LinkRequest{h.asPeer(), l.isListed(h.node), reached})
	}
	// A peer that runs on a copy may have diverged by itself, so it is no evidence that this node is behind.
	if errors.Is(err, ErrOtherHistory) && !l.isCopy(h.asPeer()) {
		l.stopIfLearnersAhead(h)
	}
	if err != nil {
		return err.Error()
	}
	return ""
}

// isDuplicate reports whether another process is linked under the sender's node id.
func (l *loop) isDuplicate(h *hello) bool {
	return slices.ContainsFunc(l.peers.byNode[h.node], func(other *link) bool { return other.peer.run != h.run })
}

// runningAlready returns the refusal for a second process with the same node id. The receiver compares the text, so
// the wording is part of the protocol.
func runningAlready(node ids.Node) string {
	return fmt.Sprintf("node %d is running already, and this is a second process with a copy of its data directory: "+
		"stop one of the two, or give the copy --voters of its own", node)
}

// handleRefusal closes a link that the peer has refused. If this node runs on a copy and its original is running, the
// node stops, because it would otherwise replace the original as soon as that paused.
func (l *loop) handleRefusal(k *link, h *hello) {
	l.drop(k)
	if h.refusal == runningAlready(l.opts.NodeID) && l.isCopy(l.asPeer()) {
		l.fail(errors.New(h.refusal))
		return
	}
	if h.refusal == notYet {
		l.noteLinkFailure(deferredByVoter, h.node, h.refusal)
		return
	}
	l.warnAbout(h.node, "a peer refuses this node's link", "remote", k.conn.RemoteAddr(), "reason", h.refusal)
	kind := withdrawnByVoter
	if k.dialled() {
		kind = refusedByVoter
	}
	l.noteLinkFailure(kind, h.node, h.refusal)
}

// notYet is the refusal that asks the peer to dial again. The peer recognizes the text and logs no warning.
const notYet = "the link cannot be admitted yet"

// deferLink closes a link with the refusal notYet, and dials the peer back if it is a listed voter. The refusal
// carries this node's run id. Two voters that each wait to reach the other thus both learn who answers at the listed
// address, and neither waits for ever.
func (l *loop) deferLink(k *link, h *hello) {
	l.unlink(k)
	k.sendLast(l.helloFrame(k, notYet))
	if d := l.peers.dialers[h.node]; d != nil && l.peers.deferrals[processID{h.node, h.run}].times == 1 {
		signal(d.now)
	}
}

// processID identifies one run of a node.
type processID struct {
	node ids.Node
	run  [16]byte
}

// deferrals records, for each process, when and how often its links were deferred.
type deferrals map[processID]deferral

type deferral struct {
	first, last time.Time
	times       int
}

// recordDeferral records that a process's link cannot be admitted. It reports whether that has been so for too long
// to be a race, in which case the caller refuses the link with a warning.
func (l *loop) recordDeferral(h *hello) bool {
	now, patience := time.Now(), silentTimeouts*l.opts.ElectionTimeout
	all, who := l.peers.deferrals, processID{h.node, h.run}
	maps.DeleteFunc(all, func(_ processID, seen deferral) bool {
		return now.Sub(seen.last) > patience+maxRedial
	})
	seen, known := all[who]
	if !known {
		seen.first = now
	}
	seen.last = now
	seen.times++
	if known || len(all) < maxAccepted {
		all[who] = seen
	}
	return now.Sub(seen.first) > patience
}
