package quorum

// This file detects that a sole voter has lost metadata. Learners get all their entries from the voter, so a learner
// that is ahead shows that the voter's directory was lost or replaced by an older copy. The voter never links with
// such a learner, because it would overwrite what may be the last copy of the metadata.

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/config"
)

// learnerDialTime is the time within which every running learner has dialled a voter that has come up.
const learnerDialTime = 2 * maxRedial

// ErrOtherHistory is wrapped by an error of Options.CheckPeer if the logs of the two nodes have diverged.
var ErrOtherHistory = errors.New("different histories")

// soleVoterLog is the part of a hello that names the sender's only voter and the end of the sender's log. It is zero
// if the cluster has several voters.
type soleVoterLog struct {
	voter uint64 // Raft id
	end   position
}

func (f *soleVoterLog) Fields(w *wire.Codec) {
	wire.Int(w, &f.voter)
	w.Nested(&f.end)
}

func (l *loop) soleVoterLog() soleVoterLog {
	m := l.store.members
	if len(m.voters) != 1 || m.joint() {
		return soleVoterLog{}
	}
	// The entries after a change of members may come from another voter, and may have been replaced since.
	for _, e := range l.store.since(l.store.applied + 1) {
		if changesMembers(e) {
			return soleVoterLog{m.voters[0], position{e.GetTerm(), e.GetIndex()}}
		}
	}
	return soleVoterLog{m.voters[0], l.store.end()}
}

// isSoleVoterOf reports whether this node is the only voter, according to both its own list and the peer's log.
func (l *loop) isSoleVoterOf(h *hello) bool {
	self := l.opts.NodeID
	return h.soleVoterLog.voter != 0 && nodeOf(h.soleVoterLog.voter) == self && h.node != self && len(l.listed) == 1 && l.listed[0] == self
}

// awaitLearners delays the bootstrap until the learners of an earlier cluster have had time to dial this node.
func (l *loop) awaitLearners() {
	n := l.node
	l.bootstrapDelayed = true
	n.wg.Go(func() {
		if n.sleep(learnerDialTime, nil) {
			_ = n.post(n.ctx, func(l *loop) { l.bootstrapDelayed = false }) // it fails only at a stop
		}
	})
}

// awaitsBootstrapServers reports whether it is too early to believe a peer that has this node as its only voter. The
// peer may have missed a change of voters, which the bootstrap servers will then know of.
func (l *loop) awaitsBootstrapServers(h *hello) bool {
	return l.bootstrapDelayed && len(l.opts.Bootstrap) > 0 && !l.cluster.known() && l.isSoleVoterOf(h)
}

// stopIfLogLost stops a sole voter that is dialled by a learner of an earlier cluster, if the voter has no log or
// only that of a new and unused cluster. It reports whether the loop is ending.
func (l *loop) stopIfLogLost(h *hello) bool {
	if !l.isSoleVoterOf(h) || !h.cluster.known() {
		return false
	}
	if l.cluster.known() && (!l.inOtherCluster(h) || !l.inUnusedCluster()) {
		return false
	}
	return l.fail(fmt.Errorf("node %d has this node as the only voter of cluster %s, but %s has lost that cluster's metadata: %s; "+
		"or, to begin a new cluster, give the brokers empty directories", h.node, h.cluster.clusterID, l.opts.Dir, l.rebuildAdvice()))
}

// inUnusedCluster reports whether this node is all of a cluster that nobody would miss.
func (l *loop) inUnusedCluster() bool {
	return l.store.members.role(l.self) == Alone && l.opts.IsUnused != nil && l.opts.IsUnused()
}

// stopIfNoLongerSoleVoter stops a sole voter that is dialled as one of several voters. It has founded a second cluster
// on an empty disk, or its directory is from before the others were added. It reports whether the loop is ending.
func (l *loop) stopIfNoLongerSoleVoter(h *hello) bool {
	self := l.opts.NodeID
	if !l.soleVoter() || h.wants != self || !h.records(self) || len(h.voters.Voters) == 1 {
		return false
	}
	// A copy of the cluster has another address for this node, and must not be able to stop it.
	theirs, _ := h.voters.addrOf(self)
	own, _ := l.roster.own.addrOf(self)
	switch {
	case l.inOtherCluster(h) && l.inUnusedCluster():
		l.fail(fmt.Errorf("this node has founded a new cluster in %s, but node %d has it as one of the voters %v of an older one: "+
			"empty the data directory, and format it with --no-initial-controllers", l.opts.Dir, h.node, h.voters.nodes()))
	case l.missedVoterChange(h) && theirs == own && !l.isCopy(h.asPeer()) && !l.node.EverLinked(h.node):
		l.failForMissedVoterChange(h)
	}
	return l.err != nil
}

// missedVoterChange reports whether a peer knows of a change of voters that this node lacks although, as the only voter,
// it would have had to decide it.
func (l *loop) missedVoterChange(h *hello) bool {
	_, listed := h.voters.addrOf(l.opts.NodeID)
	stillOnlyVoter := listed && len(h.voters.Voters) == 1
	return l.soleVoter() && h.cluster.sameAs(l.cluster) && h.voters.Changes > l.roster.own.Changes && !stillOnlyVoter
}

func (l *loop) failForMissedVoterChange(h *hello) {
	l.fail(fmt.Errorf("%s was put back to an older state: it has this node as the only voter, but node %d knows the later voters %v: "+
		"empty the data directory, and format it with --no-initial-controllers", l.disk.file.path, h.node, h.voters.nodes()))
}

func (l *loop) rebuildAdvice() string {
	return rebuildAdvice(filepath.Dir(l.opts.Dir))
}

func rebuildAdvice(dataDir string) string {
	return "copy a stopped broker's data directory to the voter's host, and run `" +
		config.RepairLine(dataDir) + " --rebuild-voter --from COPY`"
}

// checkLearnerAhead returns an error if a learner's last entry is one that its only voter, this node, does not hold.
func (l *loop) checkLearnerAhead(h *hello) error {
	if !l.isSoleVoterOf(h) || !l.soleVoter() {
		return nil
	}
	end := h.soleVoterLog.end
	term, err := l.store.Term(end.index)
	if end.index <= l.store.last() && (err != nil || term == end.term) {
		return nil // If the entry has been trimmed, Options.CheckPeer compares the histories.
	}
	return fmt.Errorf("the metadata of nodes %d and %d have %w, as the only voter lacks entry %d: if its directory was put back to an "+
		"older state, %s; otherwise run kserve repair --refetch-metadata on node %[1]d",
		h.node, l.opts.NodeID, ErrOtherHistory, end.index, l.rebuildAdvice())
}

// stopIfLearnersAhead records that a learner was refused because its log has diverged, and stops the sole voter once
// that is true of most learners. A learner that has been linked in this run does not count, so that a copy of its
// directory cannot stop the voter.
func (l *loop) stopIfLearnersAhead(h *hello) {
	learners := nodesOf(l.store.members.learners)
	if !l.isSoleVoterOf(h) || !l.soleVoter() {
		return
	}
	ahead := 0
	for _, id := range learners {
		if id == h.node && l.peers.ahead[id].IsZero() {
			l.peers.ahead[id] = time.Now()
		}
		since := l.peers.ahead[id]
		if !since.IsZero() && time.Since(since) >= learnerDialTime && !l.node.EverLinked(id) {
			ahead++
		}
	}
	if 2*ahead > len(learners) {
		l.fail(fmt.Errorf("%s was put back to an older state: this node is the only voter, "+
			"and most brokers have metadata that it lacks: %s",
			l.disk.file.path, l.rebuildAdvice()))
	}
}
