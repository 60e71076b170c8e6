package quorum

import (
	"context"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"github.com/kserve-broker/kserve/base/ids"
)

// Raft's own timeouts find a leader in the end. When there is evidence that none exists, voters
// campaign sooner. A pre-vote disturbs no live leader, so wrong evidence costs only messages.
const (
	// campaignStagger separates the voters' campaigns, so that they seldom split the vote.
	campaignStagger = 10 * time.Millisecond
	// firstCampaignTime is the time that the first campaign gets. It doubles with each, for slow disks.
	firstCampaignTime = 25 * time.Millisecond
	// earlyCampaigns take about as long together as a usual election timeout.
	earlyCampaigns = 6
)

// election schedules early campaigns.
type election struct {
	timer      *time.Timer
	left       int       // campaigns
	quietUntil time.Time // an election that this node has voted in is under way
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

// yieldToElection keeps the next campaign from upsetting one that may be about to succeed.
func (l *loop) yieldToElection() {
	e := &l.election
	e.quietUntil = time.Now().Add(firstCampaignTime)
	if e.left > 0 {
		e.timer.Reset(e.roundTime() + l.campaignDelay())
	}
}

// campaignDelay is how long this node lets the linked voters with lower ids go first.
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
	_ = l.raft.Campaign() // Campaign reports nothing but by its effect
	e.left--
	if e.left > 0 {
		e.timer.Reset(e.roundTime() + l.campaignDelay())
	}
}

// forgetLeader ends the old leader's lease here, so that this node grants votes and asks for them.
func (l *loop) forgetLeader() {
	_ = l.raft.ForgetLeader() // it never fails
	l.campaignEarly()
}

// dialRefused learns that nothing listens at a voter's address: its process has ended.
func (l *loop) dialRefused(id ids.Node) {
	if lead := l.leader(); lead != raft.None && nodeOf(lead) == id && l.peers.linkTo(lead) == nil {
		l.forgetLeader()
	}
}

// Handover passes leadership, if this node has it, to the most up-to-date linked voter. It returns
// when that is done or impossible, or when ctx ends.
func (n *Node) Handover(ctx context.Context) {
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

// startTransfer starts the transfer and returns the successor, or NoLeader.
func (l *loop) startTransfer() ids.Node {
	if !l.isLeader() {
		return NoLeader
	}
	var successor, match uint64
	l.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		if l.peers.linkTo(id) == nil || !slices.Contains(l.store.members.voters, id) {
			return
		}
		// Among equals, a voter behind a dead link that has not timed out yet is the last choice.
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
