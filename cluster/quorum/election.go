package quorum

import (
	"context"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"github.com/kserve-broker/kserve/base/ids"
)

// Raft's election timeout always leads to a new leader, but slowly. When a voter has evidence that there is no
// leader, it campaigns early. A pre-vote does not disturb a live leader, so wrong evidence costs only messages.
const (
	// campaignStagger separates the voters' campaigns, so that they seldom split the vote.
	campaignStagger = 10 * time.Millisecond
	// firstCampaignTime is the time allowed for the first campaign. It doubles with each one, to suit slow disks.
	firstCampaignTime = 25 * time.Millisecond
	// earlyCampaigns is the number of campaigns in a series. Together they last about one usual election timeout.
	earlyCampaigns = 6
)

// election schedules early campaigns.
type election struct {
	timer      *time.Timer
	left       int       // campaigns left in this series
	quietUntil time.Time // no series starts earlier, because this node has just voted or asked for votes
}

func (e *election) roundTime() time.Duration {
	return firstCampaignTime << max(earlyCampaigns-1-e.left, 0)
}

// campaignEarly starts a series of campaigns, which ends as soon as there is a leader.
func (l *loop) campaignEarly() {
	if l.raft == nil || l.leader() != raft.None || len(l.peers.byNode) == 0 {
		return
	}
	l.election.left = earlyCampaigns
	l.election.timer.Reset(max(time.Until(l.election.quietUntil), 0) + l.campaignDelay())
}

// yieldToElection delays this node's next campaign, so that it does not disrupt an election that is in progress.
func (l *loop) yieldToElection() {
	e := &l.election
	e.quietUntil = time.Now().Add(firstCampaignTime)
	if e.left > 0 {
		e.timer.Reset(e.roundTime() + l.campaignDelay())
	}
}

// campaignDelay returns how long this node waits so that the linked voters with lower ids campaign first.
func (l *loop) campaignDelay() (wait time.Duration) {
	for _, id := range l.store.members.voters {
		if id < l.self && l.peers.linkTo(id) != nil {
			wait += campaignStagger
		}
	}
	return wait
}

func (l *loop) campaign() {
	e := &l.election
	if l.leader() != raft.None || !l.store.members.votes(l.self) {
		e.left = 0
		return
	}
	_ = l.raft.Campaign() // Raft ignores a campaign that it cannot start.
	e.left--
	if e.left > 0 {
		e.timer.Reset(e.roundTime() + l.campaignDelay())
	}
}

// forgetLeader ends the old leader's lease on this node, so that the node grants votes and campaigns at once.
func (l *loop) forgetLeader() {
	_ = l.raft.ForgetLeader() // it never fails
	l.campaignEarly()
}

// dialRefused handles a refused connection to a voter. If that voter was the leader and has no link either, its
// process has ended, and an election can start at once.
func (l *loop) dialRefused(id ids.Node) {
	if lead := l.leader(); lead != raft.None && nodeOf(lead) == id && l.peers.linkTo(lead) == nil {
		l.forgetLeader()
	}
}

// TransferLeadership passes leadership, if this node has it, to the most up-to-date linked voter. It returns
// when that is done or impossible, or when ctx ends.
func (n *Node) TransferLeadership(ctx context.Context) {
	// Raft gives up after one election timeout.
	ctx, cancel := context.WithTimeout(ctx, n.opts.ElectionTimeout)
	defer cancel()
	successor, err := runOnLoop(ctx, n, func(l *loop, p promise[ids.Node]) { p.resolve(l.startTransfer(), nil) })
	if err != nil || successor == NoLeader {
		return
	}
	for {
		status, changed := n.Status()
		if status.Leader != n.opts.NodeID && status.Leader != NoLeader || !n.Linked(successor) {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// startTransfer starts a leadership transfer and returns its target, or NoLeader if there is none.
func (l *loop) startTransfer() ids.Node {
	if !l.isLeader() {
		return NoLeader
	}
	var successor, match uint64
	l.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		if l.peers.linkTo(id) == nil || !slices.Contains(l.store.members.voters, id) {
			return
		}
		// Of two equally complete voters, prefer the one heard from last: the other's link may be dead.
		if successor == raft.None || p.Match > match || p.Match == match && l.peers.seen[id].heard.After(l.peers.seen[successor].heard) {
			successor, match = id, p.Match
		}
	})
	if successor == raft.None {
		return NoLeader
	}
	l.raft.TransferLeader(successor)
	return nodeOf(successor)
}
