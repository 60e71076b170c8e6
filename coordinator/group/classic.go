package group

import (
	"time"

	"github.com/kserve-broker/kserve/coordinator"
)

// classicState is where a classic group stands in its cycle of rebalances.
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
}

// classicMember is a member of a classic group. Its byte slices are replaced, never modified.
type classicMember struct {
	id, instanceID                   string
	client                           Client
	sessionTimeout, rebalanceTimeout time.Duration
	// protocols are in the member's order of preference.
	protocols  []Protocol
	assignment []byte
}

// Protocol is a way of assigning that a member supports, with what the leader needs to know for it.
type Protocol struct {
	Name     string
	Metadata []byte
}

// JoinRequest asks for a place in a group's next generation. Its Generation is unused.
type JoinRequest struct {
	Identity
	Client                           Client
	SessionTimeout, RebalanceTimeout time.Duration
	ProtocolType                     string
	Protocols                        []Protocol
	// Version is that of the JoinGroup request.
	Version int16
}

// Joined is a member's place in a generation. With an error, only MemberID counts.
type Joined struct {
	MemberID                       string
	Generation                     int32
	ProtocolType, Protocol, Leader string
	// Members is for the leader alone.
	Members []JoinedMember
	// SkipAssignment tells a static leader that has come back that the assignment stands (KIP-814).
	SkipAssignment bool
}

// JoinedMember is what a leader learns of a member.
type JoinedMember struct {
	ID, InstanceID string
	Metadata       []byte
}

// SyncRequest asks for a member's assignment. The leader's brings those of all members.
type SyncRequest struct {
	Identity
	// ProtocolType and Protocol are checked unless they are nil.
	ProtocolType, Protocol *string
	Assignments            map[string][]byte
}

// Synced is a member's assignment.
type Synced struct {
	ProtocolType, Protocol string
	Assignment             []byte
}

// Leaver names a member that leaves or is removed, by either of its ids or both.
type Leaver struct {
	MemberID, InstanceID string
}

func newClassicGroup(s *shard, id string) *classicGroup {
	return &classicGroup{shard: s, id: id, state: classicEmpty, members: map[string]*classicMember{}, static: map[string]*classicMember{}}
}

// add makes m a member.
func (g *classicGroup) add(m *classicMember) {
	g.members[m.id] = m
	if m.instanceID != "" {
		g.static[m.instanceID] = m
	}
}

// record returns the group as it is stored.
func (g *classicGroup) record() coordinator.Record { return coordinator.Record{} }

// resume starts the timers of a group that replay has made.
func (g *classicGroup) resume(*coordinator.Event) {}

// rebalance has the members join again.
func (g *classicGroup) rebalance(*coordinator.Event) {}

func (g *classicGroup) listing() Listing {
	return Listing{g.id, g.protocolType, string(g.state), "classic"}
}
func (g *classicGroup) empty() bool { return g.state == classicEmpty }
func (g *classicGroup) admitCommit(*coordinator.Event, Committer) (partitionCheck, error) {
	return nil, nil
}
func (g *classicGroup) admitFetch(string, int32) error             { return nil }
func (g *classicGroup) admitOffsetDelete() error                   { return nil }
func (g *classicGroup) subscribedTo(string) bool                   { return false }
func (g *classicGroup) retainedFrom(t time.Time) (time.Time, bool) { return t, true }
func (g *classicGroup) tombstones() []coordinator.Record           { return nil }
func (g *classicGroup) retire(*coordinator.Event)                  {}
