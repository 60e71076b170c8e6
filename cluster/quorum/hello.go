package quorum

import (
	"fmt"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/config"
)

// protocolVersion rises only with a change that an older node cannot ignore.
const protocolVersion = 1

// hello is the first message in each direction of a link. The dialling side sends it first, and the other side
// answers once it has admitted or refused the link. Each side sends it again when it learns the cluster identity
// or other voters.
type hello struct {
	version   int
	node      ids.Node
	directory [16]byte
	listed    bool            // the sender's own settings let it vote
	cluster   clusterIdentity // if known
	wants     ids.Node        // whom the sender dialled, notDialled or anyNode
	refusal   string          // why the sender is closing the link, or ""
	// A release of format 1 does not send the fields below.
	run          [16]byte // random for each process, and never stored
	introduction []byte   // from Options.Introduce
	soleVoterLog soleVoterLog
	voters       VoterList // the sender's listed voters, or none
	addr         string    // Options.Addr
	addrGuessed  bool
}

func (h *hello) Fields(w *wire.Codec) {
	wire.Int(w, &h.version)
	wire.Int(w, &h.node)
	wire.UUID(w, &h.directory)
	w.Bool(&h.listed)
	w.Nested(&h.cluster)
	wire.Int(w, &h.wants)
	w.String(&h.refusal)
	wire.UUID(w, &h.run)
	w.Bytes(&h.introduction)
	w.Nested(&h.soleVoterLog)
	w.Nested(&h.voters)
	w.String(&h.addr)
	w.Bool(&h.addrGuessed)
}

func (h *hello) valid() bool {
	return h.node >= 0 && (!h.cluster.known() || h.cluster.valid()) &&
		!slices.ContainsFunc(h.voters.Voters, func(v config.Voter) bool { return v.ID < 0 })
}

// records reports whether the sender's Machine has the node as a voter.
func (h *hello) records(voter ids.Node) bool {
	_, listed := h.voters.addrOf(voter)
	return listed && h.voters.Epoch > 0
}

func (h *hello) raftID() uint64 { return raftID(h.node, h.directory) }

func (l *loop) helloFrame(k *link, refusal string) []byte {
	return wire.Append(newFrame(kindHello), &hello{
		protocolVersion, l.opts.NodeID, l.opts.DirectoryID, l.standsForVote(), l.cluster, k.voter, refusal,
		l.node.runID, l.introduce(), l.soleVoterLog(), l.roster.toTell(), l.opts.Addr, l.opts.AddrGuessed,
	})
}

func (l *loop) introduce() []byte {
	if l.opts.Introduce == nil {
		return nil
	}
	return l.opts.Introduce()
}

func (l *loop) opened(k *link) {
	if k.dialled() {
		l.sendHello(k)
	}
}

func (l *loop) sendHello(k *link) {
	l.peers.helloSent[k] = true
	k.send(l.helloFrame(k, ""))
}

// announce sends a new hello on every link once this node knows the cluster identity, or other voters. It drops the
// peers of another cluster, which are told the reason when the link is dialled again.
func (l *loop) announce() {
	for k := range l.peers.helloSent {
		if k.peer != nil && l.inOtherCluster(k.peer) {
			l.drop(k)
		} else {
			l.sendHello(k)
		}
	}
}

// inOtherCluster reports whether both nodes know their cluster, and the two differ.
func (l *loop) inOtherCluster(h *hello) bool {
	return l.cluster.known() && h.cluster.known() && !h.cluster.sameAs(l.cluster)
}

// handleHello admits, defers or refuses a link, or updates what is known of the peer of an admitted one.
func (l *loop) handleHello(k *link, h *hello) {
	if !h.valid() || k.peer != nil && k.peer.raftID() != h.raftID() {
		l.dropMalformed(k)
		return
	}
	if !l.authorizeHello(k, h) {
		return
	}
	if h.wants == anyNode {
		l.unlink(k)
		k.sendLast(l.helloFrame(k, probeAnswered))
		return
	}
	if l.awaitsBootstrapServers(h) {
		l.drop(k)
		return
	}
	if l.stopIfLogLost(h) || l.stopIfNoLongerSoleVoter(h) {
		return
	}
	if k.voter == h.node {
		l.peers.answered[h.node] = h.run
		l.noteCluster(h)
	}
	reason := l.checkHello(k, h)
	if reason == "" && h.refusal == "" {
		reason = l.checkAdmission(k, h)
		if reason != "" && !l.recordDeferral(h) {
			l.deferLink(k, h)
			l.noteLinkFailure(refusedByThisNode, h.node, reason)
			return
		}
	}
	if reason != "" {
		l.warnAbout(h.node, "refusing a link of the metadata quorum", "remote", k.conn.RemoteAddr(), "reason", reason)
		l.unlink(k)
		l.noteLinkFailure(refusedByThisNode, h.node, reason)
		k.sendLast(l.helloFrame(k, reason))
		return
	}
	if h.refusal != "" {
		l.handleRefusal(k, h)
		return
	}
	first := k.peer == nil
	k.peer = h
	if first {
		l.admit(k)
	}
	l.peers.heard(h)
	l.hearVoters(h)
	if !l.cluster.known() && h.cluster.known() && (l.opts.Joining || l.isListed(h.node) || k.dialled() || h.records(l.opts.NodeID)) {
		l.createLog(h.cluster)
	}
	l.resume(h.node)
}

// checkHello returns the reason for refusing a link because of a wrong version or setting, or "".
func (l *loop) checkHello(k *link, h *hello) string {
	const misdialled = "node %d answers at the address that node %d has for voter %d: give all nodes the same --voters"
	self, older := l.opts.NodeID, l.peers.newest(h.node)
	switch {
	case h.version != protocolVersion:
		return fmt.Sprintf("node %d speaks version %d of the quorum's protocol and node %d version %d: run the same release on both",
			h.node, h.version, self, protocolVersion)
	case k.dialled() && h.node != k.voter:
		return fmt.Sprintf(misdialled, h.node, self, k.voter)
	case !k.dialled() && h.wants != self:
		return fmt.Sprintf(misdialled, self, h.node, h.wants)
	case l.inOtherCluster(h) && l.isSoleVoterOf(h):
		return fmt.Sprintf("node %d belongs to cluster %s and its only voter, node %d, to %s: check --voters and --data-dir on both; "+
			"if the voter has lost its directory, %s",
			h.node, h.cluster.clusterID, self, l.cluster.nameBeside(h.cluster), l.rebuildAdvice())
	case l.inOtherCluster(h):
		return fmt.Sprintf("node %d belongs to cluster %s and node %d to %s: check --voters and --data-dir on both",
			h.node, h.cluster.clusterID, self, l.cluster.nameBeside(h.cluster))
	case h.cluster.known() && l.opts.ClusterID != "" && h.cluster.clusterID != l.opts.ClusterID:
		return fmt.Sprintf("node %d belongs to cluster %s and the directory of node %d to cluster %s: "+
			"check --voters and --data-dir on both",
			h.node, h.cluster.clusterID, self, l.opts.ClusterID)
	case h.node == self || older != nil && older.peer.raftID() != h.raftID():
		return fmt.Sprintf("two nodes share the id %d: give each its own --node-id", h.node)
	}
	return ""
}

// noteCluster records whether a listed voter belongs to another cluster. One misconfigured voter must not stop a
// healthy node. If most voters belong to another cluster, this node is the misconfigured one, and it stops.
func (l *loop) noteCluster(h *hello) {
	if !l.inOtherCluster(h) || !l.isListed(h.node) {
		delete(l.peers.otherCluster, h.node)
		return
	}
	l.peers.otherCluster[h.node] = true
	if len(l.peers.otherCluster) > len(l.listed)/2 {
		remedy := "correct --voters, or point --data-dir at an empty directory to join that cluster"
		if len(l.listed) == 1 {
			remedy = "if the voter has lost its directory, keep this one: " + rebuildAdvice("DIR") + "; otherwise " + remedy
		}
		l.fail(fmt.Errorf("%s belongs to cluster %s, but the voters belong to %s: %s",
			l.opts.Dir, l.cluster.clusterID, h.cluster.nameBeside(l.cluster), remedy))
	}
}

// admit adds a link to the table, and closes the links that it replaces.
func (l *loop) admit(k *link) {
	node := k.peer.node
	for l.isDuplicate(k.peer) {
		l.drop(l.peers.newest(node))
	}
	if !k.dialled() {
		// A node dials once at a time, so its earlier connection is dead.
		if i := slices.IndexFunc(l.peers.byNode[node], func(old *link) bool { return !old.dialled() }); i >= 0 {
			l.drop(l.peers.byNode[node][i])
		}
		l.sendHello(k)
		if d := l.peers.dialers[node]; d != nil {
			signal(d.now)
		}
	}
	l.peers.byNode[node] = append(l.peers.byNode[node], k)
	if lead := l.leader(); lead != raft.None && nodeOf(lead) == node && lead != k.peer.raftID() {
		l.forgetLeader() // The leader has restarted with a new disk.
	}
}

// resume restarts Raft's traffic with a node whose link has changed, without waiting for the next tick.
func (l *loop) resume(node ids.Node) {
	k := l.peers.newest(node)
	if l.raft == nil || k == nil || !k.peer.cluster.known() {
		return
	}
	if !l.isLeader() {
		if l.isListed(node) || l.store.members.votes(k.peer.raftID()) {
			l.campaignEarly()
		}
		return
	}
	// Raft probes a follower when that answers a heartbeat. A live link is equally good evidence, so fake an answer.
	id := k.peer.raftID()
	l.raft.ReportUnreachable(id)
	_ = l.raft.Step(&raftpb.Message{Type: raftpb.MsgHeartbeatResp.Enum(), From: &id}) // Step fails if the node is not a member yet.
}

// drop ends a link. Nothing that it has delivered is processed afterwards.
func (l *loop) drop(k *link) {
	k.close()
	l.unlink(k)
}

func (l *loop) unlink(k *link) {
	if k.dropped {
		return
	}
	k.dropped = true
	l.peers.remove(k)
	l.peers.prune(l.store.members)
	if k.peer != nil && l.isLeader() {
		l.resume(k.peer.node)
	}
}
