package group

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/coordinator"
)

// rebalance has the members join again, and forms the next generation if all have.
func (g *classicGroup) rebalance(e *coordinator.Event) {
	if g.state != classicPreparing {
		delay := g.shard.config.Groups.InitialRebalanceDelay
		if g.empty() {
			g.started = e.Now
		}
		g.delaying = g.empty() && delay > 0
		// As in Kafka, an id that was handed out holds up any rebalance but the first. While the group is new,
		// Kafka would still be in its first rebalance, so no id holds it up then either.
		g.awaitsPending = !g.empty() && !g.isNew(e.Now)
		g.interrupted = g.interrupted || g.state == classicCompleting
		g.state, g.since = classicPreparing, e.Now
		for _, m := range g.members {
			m.answerSync(e, Synced{}, kerr.RebalanceInProgress)
		}
		if g.delaying {
			g.delayFirstRebalance(e, delay, g.rebalanceTimeout()-delay)
		} else {
			g.setDeadline(e, g.rebalanceTimeout(), g.completeJoin)
		}
	}
	g.completeIfJoined(e)
}

// delayFirstRebalance delays a group's first generation, and extends the delay while members keep coming and time is left.
func (g *classicGroup) delayFirstRebalance(e *coordinator.Event, delay, left time.Duration) {
	g.joinedDuringDelay = false
	g.setDeadline(e, delay, func(e *coordinator.Event) {
		if g.joinedDuringDelay && left > 0 {
			g.delayFirstRebalance(e, min(delay, left), left-delay)
		} else {
			g.completeJoin(e)
		}
	})
}

func (g *classicGroup) setDeadline(e *coordinator.Event, d time.Duration, then func(*coordinator.Event)) {
	g.deadline.Stop()
	g.deadline = e.After(d, then)
}

// rebalanceTimeout returns the longest of the members' rebalance timeouts.
func (g *classicGroup) rebalanceTimeout() (longest time.Duration) {
	for _, m := range g.members {
		longest = max(longest, m.rebalanceTimeout)
	}
	return longest
}

// completeIfJoined ends the collection of joins if there is nobody left to wait for.
func (g *classicGroup) completeIfJoined(e *coordinator.Event) {
	if g.state != classicPreparing || len(g.members) > 0 && (g.delaying || g.awaitsPending && len(g.pending) > 0) {
		return
	}
	for _, m := range g.members {
		if m.joining == nil {
			return
		}
	}
	g.completeJoin(e)
}

// completeJoin forms the next generation from those who have joined. Static members that have not
// keep their place until their sessions end.
func (g *classicGroup) completeJoin(e *coordinator.Event) {
	g.deadline.Stop()
	g.delaying = false
	for _, m := range g.members {
		if m.joining == nil && m.instanceID == "" {
			g.remove(e, m)
		}
	}
	if len(g.members) == 0 {
		g.becomeEmpty(e)
		return
	}
	if !g.electLeader() {
		g.keepPreparing(e)
		return
	}

	// Kafka stores a generation only with its assignment. Storing it before anyone hears of it means
	// that no later coordinator can give the same number to other members.
	next := *g
	next.state, next.since, next.generation, next.protocol, next.topics = classicCompleting, e.Now, g.generation+1, g.selectProtocol(), nil
	if err := next.store(e); err != nil {
		g.failJoins(e, err)
		return
	}
	*g = next
	for _, m := range g.members {
		m.answerJoin(e, g.joined(m), nil)
		m.isNew, m.unsynced = false, true
	}
	g.setDeadline(e, g.rebalanceTimeout(), g.removeUnsynced)
}

// keepPreparing waits for another round of joins, for at least retryPause, however short the members' timeouts are.
func (g *classicGroup) keepPreparing(e *coordinator.Event) {
	g.setDeadline(e, max(g.rebalanceTimeout(), retryPause), g.completeJoin)
}

// failJoins answers the waiting members with an error when their generation cannot be stored.
func (g *classicGroup) failJoins(e *coordinator.Event, err error) {
	for _, m := range g.members {
		if m.isNew { // It does not know its id, so it will come back as a new member.
			m.answerJoin(e, Joined{}, err)
			g.remove(e, m)
		} else {
			m.answerJoin(e, Joined{MemberID: m.id}, err)
		}
	}
	if len(g.members) == 0 {
		g.becomeEmpty(e)
	} else {
		g.keepPreparing(e)
	}
}

func (g *classicGroup) becomeEmpty(e *coordinator.Event) {
	g.state, g.since, g.protocol, g.leader = classicEmpty, e.Now, "", ""
	g.generation++
	// Nobody is told of this generation. Should it not be stored, the next coordinator finds the old
	// members, and their sessions end.
	_ = g.store(e)
}

// electLeader keeps the leader if it has joined, and reports false if no member has.
func (g *classicGroup) electLeader() bool {
	if m := g.members[g.leader]; m != nil && m.joining != nil {
		return true
	}
	for _, m := range sortedValues(g.members) {
		if m.joining != nil {
			g.leader = m.id
			return true
		}
	}
	return false
}

func (g *classicGroup) allSupport(protocol string) bool {
	for _, m := range g.members {
		if _, ok := m.metadata(protocol); !ok {
			return false
		}
	}
	return true
}

// selectProtocol returns the protocol that most members prefer among those that all support. The leader's
// preference breaks a tie.
func (g *classicGroup) selectProtocol() (winner string) {
	var candidates []string
	for _, p := range g.members[g.leader].protocols {
		if g.allSupport(p.Name) {
			candidates = append(candidates, p.Name)
		}
	}
	votes := map[string]int{}
	for _, m := range g.members {
		if i := slices.IndexFunc(m.protocols, func(p Protocol) bool { return slices.Contains(candidates, p.Name) }); i >= 0 {
			votes[m.protocols[i].Name]++
		}
	}
	most := 0
	for _, name := range candidates {
		if votes[name] > most {
			winner, most = name, votes[name]
		}
	}
	return winner
}

func (g *classicGroup) sync(e *coordinator.Event, req SyncRequest, reply *coordinator.Reply[Synced]) error {
	m, err := g.currentMember(req.Identity)
	switch {
	case err != nil:
		return err
	case req.ProtocolType != nil && *req.ProtocolType != g.protocolType, req.Protocol != nil && *req.Protocol != g.protocol:
		return kerr.InconsistentGroupProtocol
	case g.state == classicPreparing:
		return kerr.RebalanceInProgress
	case g.shard.lacksMemoryFor(config.MoreState) && g.assignmentsGrow(req.Assignments):
		return kerr.CoordinatorNotAvailable // Clients expect no other retriable error here.
	case g.state == classicCompleting && m.id == g.leader:
		if err := g.checkFirstAssignment(e, m, req); err != nil {
			return err
		}
	}
	m.answerSync(e, Synced{}, kerr.RebalanceInProgress)
	m.syncing, m.unsynced = reply, false
	if g.state == classicStable {
		m.answerSync(e, Synced{g.protocolType, g.protocol, m.assignment}, nil)
	} else if m.id == g.leader {
		g.assign(e, req.Assignments)
	}
	return nil
}

// assign stores the leader's assignment, and hands it to the members that wait for it.
func (g *classicGroup) assign(e *coordinator.Event, assignments map[string][]byte) {
	previous := make(map[string][]byte, len(g.members))
	for id, m := range g.members {
		previous[id], m.assignment = m.assignment, assignments[id]
	}
	g.state, g.since, g.interrupted = classicStable, e.Now, false
	err := g.store(e)
	for id, m := range g.members {
		if err != nil {
			m.assignment = previous[id]
			m.answerSync(e, Synced{}, err)
		} else {
			m.answerSync(e, Synced{g.protocolType, g.protocol, m.assignment}, nil)
		}
	}
	if err != nil {
		g.rebalance(e)
	}
}

// removeUnsynced removes the members that have not asked for their assignment in time. Heartbeats
// alone would otherwise let a leader that never assigns hold up the group for ever.
func (g *classicGroup) removeUnsynced(e *coordinator.Event) {
	before := len(g.members)
	for _, m := range g.members {
		if m.unsynced {
			g.remove(e, m)
		}
	}
	if len(g.members) < before {
		g.rebalance(e)
	}
}
