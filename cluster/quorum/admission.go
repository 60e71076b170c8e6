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
	// Introduction is what its Options.Introduce returned. An older release sends none.
	Introduction []byte
}

// Applicant is a node that asks for a link.
type Applicant struct {
	Peer
	// Listed says that this node's settings call it a voter.
	Listed bool
	// Reached says that this very process has answered at the address that is listed for it.
	Reached bool
}

func (h *hello) asPeer() Peer { return Peer{h.node, h.directory, h.introduction} }

func (l *loop) asPeer() Peer { return Peer{l.opts.NodeID, l.opts.DirectoryID, l.introduce()} }

func (l *loop) isCopy(p Peer) bool { return l.opts.IsCopy != nil && l.opts.IsCopy(p) }

// checkAdmission returns why a link cannot be admitted for now, or "". Such a reason may pass in a moment: a
// killed process's link can outlast the start of its successor, and a voter may dial before it is dialled.
func (l *loop) checkAdmission(k *link, h *hello) string {
	if k.peer != nil {
		return ""
	}
	// A copy of a data directory has the Raft id of its original. The process that answers at a listed
	// address counts, and otherwise the one that was linked first.
	if !k.dialled() && l.isDuplicate(h) {
		return runningAlready(h.node)
	}
	err := cmp.Or(l.checkMutualLogin(k, h), l.checkLearnerAhead(h))
	if err == nil && l.opts.Vet != nil {
		run, answered := l.peers.answered[h.node]
		reached := answered && run == h.run
		err = l.opts.Vet(Applicant{h.asPeer(), l.isListed(h.node), reached})
	}
	if errors.Is(err, ErrOtherHistory) && !l.isCopy(h.asPeer()) { // what a copy knows says nothing about this node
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

// runningAlready is a refusal that its receiver recognizes, so its words are part of the protocol.
func runningAlready(node ids.Node) string {
	return fmt.Sprintf("node %d is running already, and this is a second process with a copy of its data directory: "+
		"stop one of the two, or give the copy --voters of its own", node)
}

// handleRefusal ends a link that the peer has refused. A copy whose original is running stops, as it would
// otherwise take the original's place at its first pause.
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

// notYet is a refusal that its receiver does not log.
const notYet = "the link cannot be admitted yet"

// deferLink ends a link without a warning, as its sender will dial again. A voter is dialled meanwhile. The
// refusal shows which process answers here, so two voters that each wait to reach the other both go on.
func (l *loop) deferLink(k *link, h *hello) {
	l.unlink(k)
	k.sendLast(l.helloFrame(k, notYet))
	if d := l.peers.dialers[h.node]; d != nil && l.peers.deferrals[processID{h.node, h.run}].times == 1 {
		signal(d.now)
	}
}

// processID is a process whose links are being turned away.
type processID struct {
	node ids.Node
	run  [16]byte
}

// deferrals holds when each process was first and last turned away.
type deferrals map[processID]deferral

type deferral struct {
	first, last time.Time
	times       int
}

// recordDeferral notes that a process is turned away, and reports whether that has gone on for too long to be
// an accident of timing.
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
