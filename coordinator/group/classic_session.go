package group

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/coordinator"
)

// resume starts the sessions. It also starts a rebalance if the leader had not assigned yet, or if the group is too large.
func (g *classicGroup) resume(e *coordinator.Event) {
	for _, m := range g.members {
		g.startSession(e, m)
	}
	if g.state == classicCompleting || len(g.members) > g.shard.config.Groups.MaxSize {
		g.rebalance(e)
	}
}

// startSession starts a member's session anew.
func (g *classicGroup) startSession(e *coordinator.Event, m *classicMember) {
	m.lastHeard = e.Now
	g.checkSessionIn(e, m, m.sessionTimeout)
}

func (g *classicGroup) checkSessionIn(e *coordinator.Event, m *classicMember, d time.Duration) {
	m.session.Stop()
	m.session = e.After(d, func(e *coordinator.Event) {
		switch left := m.sessionTimeout - e.Now.Sub(m.lastHeard); {
		case m.joining != nil || m.syncing != nil: // A client cannot send heartbeats while it waits.
			g.checkSessionIn(e, m, max(m.sessionTimeout, retryPause))
		case left > 0:
			g.checkSessionIn(e, m, left)
		default:
			g.shard.logger.Info("a member's session has timed out", "group", g.id, "member", m.id, "timeout", m.sessionTimeout)
			g.remove(e, m)
			g.rebalance(e)
		}
	})
}

func (g *classicGroup) heartbeat(e *coordinator.Event, who Identity) error {
	m, err := g.currentMember(who)
	if err != nil {
		return err
	}
	m.lastHeard = e.Now
	if g.state == classicPreparing {
		return kerr.RebalanceInProgress
	}
	return nil
}

//
//nolint:unparam // classicProtocolGroup sets the signature
func (g *classicGroup) leave(e *coordinator.Event, leavers []Leaver) ([]error, error) {
	errs, before := make([]error, len(leavers)), len(g.members)
	for i, who := range leavers {
		if g.dropPending(who.MemberID) {
			continue
		}
		if m := g.static[who.InstanceID]; m != nil && who.MemberID == "" { // An operator knows only the instance id.
			who.MemberID = m.id
		}
		var m *classicMember
		m, errs[i] = g.member(who.MemberID, who.InstanceID)
		if m != nil {
			g.remove(e, m)
		}
	}
	if len(g.members) < before {
		g.rebalance(e)
	} else {
		g.completeIfJoined(e)
	}
	return errs, nil
}
