package group

import (
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// Kafka's default initial rebalance delay hides some faults of clients. The rules in this file keep
// those faults away without that delay. docs/groups.md lists them.

const (
	// kafkaInitialDelay is Kafka's default for group.initial.rebalance.delay.ms.
	kafkaInitialDelay = 3 * time.Second
	// ReassignPause is how long [ErrAssignedNothing] is to be held back. kafka-python asks for its
	// topics 100 ms after it has asked for the brokers, and it repeats a join without a pause of its own.
	ReassignPause = 110 * time.Millisecond
)

// ErrAssignedNothing tells a leader to assign again, in the same generation.
var ErrAssignedNothing = errcode.New(kerr.RebalanceInProgress, "The leader has assigned no partition.")

// isNew reports whether Kafka, on its defaults, would still be gathering the group's first generation.
// No group is new on a broker whose delay is set.
func (g *classicGroup) isNew(now time.Time) bool {
	return !g.shard.config.Groups.InitialRebalanceDelaySet && now.Before(g.started.Add(kafkaInitialDelay))
}

// askToRejoinOnce answers a kafka-python member's first attempt to join again with MEMBER_ID_REQUIRED and the id
// that the member already has. It reports whether it has answered.
//
// When kafka-python 3 joins because its topics or its subscription have changed, it notes the change as
// dealt with before the join has ended. If poll times out in between, the client never takes up its
// assignment and sends no more heartbeats. MEMBER_ID_REQUIRED sets its flag rejoin_needed, which
// only a finished join clears.
func (m *classicMember) askToRejoinOnce(e *coordinator.Event, req JoinRequest, reply *coordinator.Reply[Joined]) bool {
	if !req.KafkaPython || m.askedToRejoin {
		return false
	}
	m.askedToRejoin, m.lastHeard = true, e.Now
	reply.Send(e, Joined{MemberID: m.id}, kerr.MemberIDRequired)
	return true
}

// checkFirstAssignment refuses the assignment of a kafka-python leader that has yet to learn of its
// topics. That client does not wait for them, and would tell its application that it has no partitions.
func (g *classicGroup) checkFirstAssignment(e *coordinator.Event, leader *classicMember, req SyncRequest) error {
	if !req.KafkaPython || !g.isNew(e.Now) || g.protocolType != consumerProtocolType || !assignsNothing(req.Assignments) {
		return nil
	}
	leader.lastHeard = e.Now
	g.setDeadline(e, ReassignPause+g.rebalanceTimeout(), g.removeUnsynced)
	return ErrAssignedNothing
}

// assignsNothing reports whether all assignments are those of consumers, and none has a partition.
func assignsNothing(assignments map[string][]byte) bool {
	for _, encoded := range assignments {
		r := kbin.Reader{Src: encoded}
		r.Int16() // the version
		for range r.ArrayLen() {
			r.UnsafeString() // a topic
			partitions := r.ArrayLen()
			if partitions > 0 || !r.Ok() {
				return false
			}
		}
		if !r.Ok() {
			return false
		}
	}
	return true
}
