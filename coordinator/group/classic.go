package group

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/coordinator"
)

// classicState is where a classic group is in its cycle of rebalances.
type classicState string

const (
	classicEmpty      classicState = "Empty"
	classicPreparing  classicState = "PreparingRebalance"  // collecting joins
	classicCompleting classicState = "CompletingRebalance" // waiting for the leader's assignment
	classicStable     classicState = "Stable"
)

// classicGroup is a group whose members join, elect a leader and receive its assignment.
//
// To turn it into another kind of group, append its tombstones with the new group's records, and
// then retire it. To turn another kind into a classic one, append that group's tombstones and then
// [classicGroup.record] of a value filled in with [classicGroup.add]; replay puts a new group in
// the shard, which is then to be resumed.
type classicGroup struct {
	shard *shard
	id    string
	state classicState
	// since is when the state was entered. It is zero for a group that never had a member.
	since        time.Time
	generation   int32
	protocolType string
	// protocol and leader are those of the generation, and empty if it has no members.
	protocol, leader string
	members          map[string]*classicMember
	// static holds the members that have an instance id, by that id.
	static map[string]*classicMember
	// pending holds the ids that were handed out and have not joined yet, each with its expiry.
	pending map[string]*coordinator.Timer
	// topics caches [classicGroup.subscriptions], and is nil after any change to the members.
	topics map[string]bool
	formerTopics

	// deadline ends the wait for joins or, once there is a generation, for syncs.
	deadline *coordinator.Timer
	// delaying is set during the initial delay, and joinedDuringDelay if a member has come since the delay was last extended.
	delaying, joinedDuringDelay bool
	// awaitsPending is set if the rebalance also waits for the pending ids.
	awaitsPending bool
	// started is when the group last ceased to be empty. It is zero if that happened under another coordinator.
	started time.Time
	// interrupted is set if a generation has ended without an assignment since the members got their assignments.
	interrupted bool
}

// classicMember is a member of a classic group. Its byte slices are replaced, never modified.
type classicMember struct {
	id, instanceID                   string
	client                           Client
	sessionTimeout, rebalanceTimeout time.Duration
	// protocols are in the member's order of preference.
	protocols []Protocol
	// assignment is the last one that was stored, which may be of an earlier generation.
	assignment []byte

	// joining and syncing are the member's waiting requests. A newer one displaces an older.
	joining *coordinator.Reply[Joined]
	syncing *coordinator.Reply[Synced]
	// unsynced is set from the start of a generation until the member asks for its assignment.
	unsynced bool
	// isNew is set until the member has been told its id.
	isNew bool
	// askedToRejoin is set from [classicMember.askToRejoinOnce] until the member gets an assignment.
	askedToRejoin bool
	// lastHeard is the time of the last sign of life. The session timer is not reset for each sign, but checks this when it fires.
	lastHeard time.Time
	session   *coordinator.Timer
}

func newClassicGroup(s *shard, id string) *classicGroup {
	return &classicGroup{
		shard: s, id: id, state: classicEmpty,
		members: map[string]*classicMember{}, static: map[string]*classicMember{}, pending: map[string]*coordinator.Timer{},
	}
}

// add makes m a member.
func (g *classicGroup) add(m *classicMember) {
	g.members[m.id], g.topics = m, nil
	if m.instanceID != "" {
		g.static[m.instanceID] = m
	}
}

// unindex undoes add.
func (g *classicGroup) unindex(m *classicMember) {
	delete(g.members, m.id)
	delete(g.static, m.instanceID)
	g.topics = nil
}

// remove ends a membership. The caller must start the rebalance.
func (g *classicGroup) remove(e *coordinator.Event, m *classicMember) {
	if len(g.members) == 1 {
		g.rememberTopics(e.Image, g.wantedTopics(e.Image))
	}
	g.unindex(m)
	m.dismiss(e, kerr.UnknownMemberID)
}

// member returns the member that a request claims to come from.
func (g *classicGroup) member(id, instanceID string) (*classicMember, error) {
	m := g.members[id]
	if instanceID != "" {
		m = g.static[instanceID]
		if m != nil && m.id != id {
			return nil, kerr.FencedInstanceID
		}
	}
	if m == nil {
		return nil, kerr.UnknownMemberID
	}
	return m, nil
}

// currentMember is [classicGroup.member] for a request that must also be of the present generation.
func (g *classicGroup) currentMember(who Identity) (*classicMember, error) {
	m, err := g.member(who.MemberID, who.InstanceID)
	if err == nil && who.Generation != g.generation {
		return nil, kerr.IllegalGeneration
	}
	return m, err
}

func (g *classicGroup) summary() Summary {
	return Summary{Listing{ID: g.id, ProtocolType: g.protocolType, State: string(g.state), Type: "classic"}, len(g.members)}
}

// yieldsToClassic is false even for an empty group, whose generation must go on counting.
func (g *classicGroup) yieldsToClassic() bool { return false }

func (g *classicGroup) empty() bool { return g.state == classicEmpty }

// retire tells waiting members to join again, which brings them to the group that has replaced this one.
func (g *classicGroup) retire(e *coordinator.Event) {
	g.deadline.Stop()
	for _, expiry := range g.pending {
		expiry.Stop()
	}
	for _, m := range g.members {
		m.dismiss(e, kerr.RebalanceInProgress)
	}
}

// metadata returns what the member sent for a protocol, and whether it supports it.
func (m *classicMember) metadata(protocol string) ([]byte, bool) {
	for _, p := range m.protocols {
		if p.Name == protocol {
			return p.Metadata, true
		}
	}
	return nil, false
}

// answerJoin answers the member's JoinGroup, if one waits. Its session counts from then.
func (m *classicMember) answerJoin(e *coordinator.Event, joined Joined, err error) {
	if m.joining != nil {
		m.joining.Send(e, joined, err)
		m.joining, m.lastHeard = nil, e.Now
	}
}

// answerSync is answerJoin for SyncGroup.
func (m *classicMember) answerSync(e *coordinator.Event, synced Synced, err error) {
	if m.syncing != nil {
		m.syncing.Send(e, synced, err)
		m.syncing, m.lastHeard = nil, e.Now
		m.askedToRejoin = m.askedToRejoin && err != nil
	}
}

// dismiss fails the member's waiting requests and stops its timer.
func (m *classicMember) dismiss(e *coordinator.Event, why error) {
	var refused Joined
	if !errors.Is(why, kerr.UnknownMemberID) {
		refused.MemberID = m.id
	}
	m.answerJoin(e, refused, why)
	m.answerSync(e, Synced{}, why)
	m.session.Stop()
}
