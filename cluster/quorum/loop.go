package quorum

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"go.etcd.io/raft/v3"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
)

const (
	// The election timeout and the time between heartbeats, in ticks. Heartbeats are most of what an
	// idle cluster costs, and five to a timeout are enough.
	electionTicks  = 10
	heartbeatTicks = 2

	// Flow control for one follower, well below what its link will queue.
	maxAppendBytes   = 1 << 20
	maxInflight      = 256
	maxInflightBytes = 8 << 20
)

// loop is the state that only the quorum's one goroutine touches.
type loop struct {
	node   *Node
	opts   *Options
	log    *slog.Logger
	self   uint64     // Raft id
	listed []ids.Node // the voters of roster.own, ascending; itself if alone
	err    error      // ends the loop

	roster           roster
	redial           bool // the roster has changed since the dialers were last set up
	asking           bool // see askBootstrapServers
	bootstrapDelayed bool // see awaitLearners

	cluster clusterIdentity
	raft    *raft.RawNode // nil until the cluster identity is durable
	store   *store
	disk    disk

	ticker   *time.Ticker
	ticking  bool
	election election

	peers      peers
	proposals  proposals
	calls      calls
	queries    queries
	catchUps   map[string]*catchUp // by the id that Raft hands back
	changeTerm uint64              // the term of this leader's unapplied membership change, if there is one
}

func newLoop(n *Node, file *logFile) *loop {
	l := &loop{
		node: n, opts: &n.opts, log: n.opts.Logger,
		self:      raftID(n.opts.NodeID, n.opts.DirectoryID),
		store:     &store{MemoryStorage: raft.NewMemoryStorage(), machine: n.opts.Machine},
		disk:      disk{file: file, checkpoint: checkpointFile{fs: file.fs, dir: file.dir}, retry: time.NewTimer(time.Hour)},
		ticker:    time.NewTicker(time.Hour),
		election:  election{timer: time.NewTimer(time.Hour)},
		peers:     newPeers(),
		roster:    roster{located: make(map[ids.Node]string)},
		proposals: proposals{appended: make(map[uint64]proposal)},
		calls:     calls{sent: make(map[uint64]outboundCall)},
		catchUps:  make(map[string]*catchUp),
		queries:   queries{sent: make(map[uint64]query), working: make(chan struct{}, maxQueries)},
	}
	l.ticker.Stop()
	l.election.timer.Stop()
	l.disk.retry.Stop()
	return l
}

func (l *loop) run(stored *contents) {
	defer l.stop()
	defer func() {
		switch r := recover().(type) {
		case nil:
		case raftPanic:
			l.fail(fmt.Errorf("%s contradicts what this node has told its peers (%s): if the data directory was "+
				"copied or restored, run `%s --refetch-metadata`", l.disk.file.path, r, config.RepairLine(filepath.Dir(l.opts.Dir))))
		default:
			panic(r)
		}
	}()
	l.listen()
	if stored == nil && l.opts.AwaitLearners {
		l.awaitLearners()
	}
	if stored != nil && l.retryWrite(l.disk.file.syncRecovered) {
		l.startRaft(stored)
	}
	for l.err == nil {
		l.advance()
		l.handleEvents()
	}
}

// fail ends the loop, unless err is nil. It reports whether the loop is ending.
func (l *loop) fail(err error) bool {
	if l.err == nil {
		l.err = err
	}
	return l.err != nil
}

func (l *loop) stop() {
	status, _ := l.node.Status()
	status.Leader, status.Leading = NoLeader, false
	if l.node.ctx.Err() == nil {
		status.Err = l.err
	}
	l.node.publish(status, nil)
	l.node.cancel()
	if l.opts.Listener != nil {
		l.opts.Listener.Close()
	}
	l.ticker.Stop()
	l.election.timer.Stop()
	l.disk.retry.Stop()
	l.disk.file.close()
	l.disk.checkpoint.close()
}

// handleEvents handles the next event, and those that have queued up behind it.
func (l *loop) handleEvents() {
	if l.err != nil {
		return
	}
	select {
	case <-l.node.ctx.Done():
		l.fail(errStopped)
	case <-l.ticker.C:
		l.raft.Tick()
		l.repeatCatchUps()
	case <-l.election.timer.C:
		l.campaign()
	case <-l.disk.retry.C:
		l.disk.reserveShort = false
	case event := <-l.node.events:
		event(l)
		// The reserve has room for the entries of only one message, so events are not batched while the disk is full.
		for i := len(l.node.events); i > 0 && l.err == nil && !l.disk.reserveShort; i-- {
			(<-l.node.events)(l)
		}
	}
}

// advance lets Raft act on the events that were handled, publishes the new status and answers the waiting callers.
func (l *loop) advance() {
	if l.raft == nil {
		l.readVoters()
		l.maybeBootstrap()
	}
	for l.raft != nil && l.processReady() {
		l.readVoters() // before reconcileMembers, which would give a listed learner its vote back
		if l.soleVoter() && !l.isLeader() {
			_ = l.raft.Campaign() // Raft ignores a campaign that it cannot start.
		}
		l.propose()
		l.reconcileMembers()
		if !l.raft.HasReady() {
			break
		}
	}
	if l.err == nil && l.opts.alone() && !l.soleVoter() {
		l.fail(fmt.Errorf("%s belongs to a cluster whose voters are nodes %v, but this node was started alone: "+
			"start it with the --voters or --brokers that the cluster had, or with its bootstrap servers",
			l.opts.Dir, nodesOf(l.store.members.voters)))
	}
	if l.redial {
		l.checkOwnListener()
	}
	if l.err != nil {
		return
	}
	l.connect()
	status := l.status()
	old, _ := l.node.Status()
	if status.Leading && !old.Leading && len(l.listed) > 1 {
		l.log.Info("this node leads the metadata quorum", "term", status.Term)
	}
	if l.isLeader() {
		l.noteInTouch()
	}
	if l.opts.Elected != nil && status.Leader != NoLeader && (status.Leader != old.Leader || status.Term != old.Term) {
		l.opts.Elected(status.Leader, status.Term)
	}
	l.node.publish(status, l.peers.linked())
	l.publishVoterLinks()
	l.abandonProposals(status)
	l.routeCalls(status)
	l.queries.prune()
	l.completeCatchUps()
	l.noteProgress()
	l.updateTicker()
}

func (l *loop) noteInTouch() {
	if l.opts.InTouch != nil {
		l.opts.InTouch(l.soleVoter())
	}
}

func (l *loop) status() Status {
	if l.raft == nil {
		return Status{Leader: NoLeader}
	}
	s := Status{
		ClusterID: l.cluster.clusterID, Leader: NoLeader, Term: l.store.hard.term,
		Leading: l.leading(), Votes: l.store.members.votes(l.self),
		Listed: l.isListed(l.opts.NodeID) && l.standsForVote(),
	}
	if lead := l.leader(); lead != raft.None {
		s.Leader = nodeOf(lead)
	}
	return s
}

// leader returns the leader's Raft id, or raft.None.
func (l *loop) leader() uint64 {
	if l.raft == nil {
		return raft.None
	}
	return l.raft.BasicStatus().Lead
}

func (l *loop) isLeader() bool { return l.leader() == l.self }

// leading reports whether this node is the leader and has applied an entry of its own term. It is valid only after
// processReady, when the store's term equals Raft's.
func (l *loop) leading() bool { return l.isLeader() && l.store.appliedTerm == l.store.hard.term }

// transferring reports whether Raft refuses proposals, because it is passing leadership on.
func (l *loop) transferring() bool { return l.raft.BasicStatus().LeadTransferee != raft.None }

func (l *loop) soleVoter() bool {
	m := l.store.members
	return len(m.voters) == 1 && m.voters[0] == l.self && !m.joint()
}

// updateTicker starts or stops Raft's ticks. A sole voter without links needs neither heartbeats nor an election
// timeout, so an idle single node does not wake up.
func (l *loop) updateTicker() {
	needed := l.raft != nil && (!l.soleVoter() || len(l.peers.byNode) > 0)
	switch {
	case needed && !l.ticking:
		l.ticker.Reset(max(l.opts.ElectionTimeout/electionTicks, time.Millisecond))
	case !needed && l.ticking:
		l.ticker.Stop()
	}
	l.ticking = needed
}

// maybeBootstrap creates the cluster if this node is the listed voter with the lowest id, has a link with every other
// listed voter, and none of them knows of a cluster.
//
// Only links that this node has dialled count. On those, the peer sent its hello after it had admitted this node's
// Raft id. So an identity that this node announced from an earlier disk cannot still be on its way to the peer.
func (l *loop) maybeBootstrap() {
	if l.opts.Joining || l.bootstrapDelayed || l.roster.heardCluster.known() || l.listed[0] != l.opts.NodeID {
		return
	}
	voters := []uint64{l.self}
	for _, id := range l.listed[1:] {
		i := slices.IndexFunc(l.peers.byNode[id], (*link).dialled)
		if i < 0 {
			return
		}
		voters = append(voters, l.peers.byNode[id][i].peer.raftID())
	}
	l.createLog(newClusterIdentity(l.opts.NewClusterID, voters))
}

// createLog writes this node's initial log for the given cluster, and starts Raft on it.
func (l *loop) createLog(cluster clusterIdentity) {
	first := firstContents(cluster, l.self)
	if l.retryWrite(func() error { return vfs.MkdirDurable(l.opts.FS, l.opts.Dir) }) && l.rewrite(first) {
		l.startRaft(first)
	}
}

// startRaft starts Raft on a log that is durable.
func (l *loop) startRaft(c *contents) {
	if l.opts.ClusterID == "" && !l.retryWrite(func() error { return l.opts.SaveClusterID(c.cluster.clusterID) }) {
		return
	}
	if l.fail(l.store.restore(c.snapshot)) || l.fail(l.store.Append(c.update.entries)) {
		return
	}
	l.store.hard = c.update.hardState
	l.markSaved()
	node, err := raft.NewRawNode(&raft.Config{
		ID: l.self, Storage: l.store, Applied: c.snapshot.index, Logger: raftLogger{l.log},
		ElectionTick: electionTicks, HeartbeatTick: heartbeatTicks,
		MaxSizePerMsg: maxAppendBytes, MaxInflightMsgs: maxInflight, MaxInflightBytes: maxInflightBytes,
		PreVote: true, CheckQuorum: true, DisableProposalForwarding: true, StepDownOnRemoval: true,
	})
	if l.fail(err) {
		return
	}
	l.raft, l.cluster = node, c.cluster
	if !l.roster.heardCluster.sameAs(l.cluster) {
		l.roster.heard, l.redial = VoterList{}, true
	}
	l.announce()
	l.campaignEarly()
}
