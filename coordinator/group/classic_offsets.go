package group

import (
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/coordinator"
)

// validateCommit counts a member's own commit as a heartbeat.
func (g *classicGroup) validateCommit(e *coordinator.Event, by Committer) (partitionCheck, error) {
	anonymous := by.Generation < 0 && by.MemberID == "" && by.InstanceID == ""
	// Producers did not say which member they commit for until TxnOffsetCommit 3.
	if by.Generation < 0 && g.empty() || anonymous && by.Transactional {
		return nil, nil
	}
	m, err := g.currentMember(by.Identity)
	switch {
	case err != nil || by.Transactional:
		return nil, err
	case g.state == classicCompleting:
		return nil, kerr.RebalanceInProgress
	}
	m.lastHeard = e.Now
	return nil, nil
}

func (g *classicGroup) validateFetch(*string, int32) error { return nil }

func (g *classicGroup) validateOffsetDelete() error {
	if !g.empty() && g.protocolType != consumerProtocolType {
		return kerr.NonEmptyGroup
	}
	return nil
}

func (g *classicGroup) subscribedTo(topic string) bool {
	topics := g.subscriptions()
	return !g.empty() && (topics == nil || topics[topic])
}

// subscriptions returns the topics that the members subscribe to, or nil if their subscriptions cannot be read.
func (g *classicGroup) subscriptions() map[string]bool {
	if g.topics != nil || g.protocolType != consumerProtocolType {
		return g.topics
	}
	topics := map[string]bool{}
	for _, m := range g.members {
		// Every version of a consumer's subscription begins with its number and the topics.
		subscription, _ := m.metadata(g.protocol)
		r := kbin.Reader{Src: subscription}
		r.Int16()
		for n := r.ArrayLen(); n > 0 && r.Ok(); n-- {
			topics[r.String()] = true
		}
		if !r.Ok() {
			return nil
		}
	}
	g.topics = topics
	return topics
}

func (g *classicGroup) retainedFrom(committed time.Time) (time.Time, bool) {
	if g.empty() && g.since.After(committed) {
		return g.since, true
	}
	return committed, g.empty() || g.state == classicStable && g.subscriptions() != nil
}
