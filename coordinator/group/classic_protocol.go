package group

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/coordinator"
)

// maxProtocols bounds the protocols of one member, because choosing among them takes quadratic time. Clients have a handful.
// A member with more gets INCONSISTENT_GROUP_PROTOCOL.
const maxProtocols = 64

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
	// KafkaPython is set if the request is from that client, whose faults classic_pacing.go works around.
	KafkaPython bool
}

// Joined is a member's place in a generation. With an error, only MemberID is meaningful.
type Joined struct {
	MemberID                       string
	Generation                     int32
	ProtocolType, Protocol, Leader string
	// Members is for the leader alone.
	Members []JoinedMember
	// SkipAssignment tells a static leader that has come back that the assignment stays valid (KIP-814).
	SkipAssignment bool
}

// JoinedMember is what a leader learns of a member.
type JoinedMember struct {
	ID, InstanceID string
	Metadata       []byte
}

// SyncRequest asks for a member's assignment. The leader's request carries the assignments of all members.
type SyncRequest struct {
	Identity
	// ProtocolType and Protocol are checked unless they are nil.
	ProtocolType, Protocol *string
	Assignments            map[string][]byte
	// KafkaPython is set if the request is from that client, whose faults classic_pacing.go works around.
	KafkaPython bool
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

// classicProtocolGroup is a group that serves the four requests of the classic protocol. To these requests, a group
// of any other type looks as it does in Kafka: it cannot be joined, and it knows no member.
type classicProtocolGroup interface {
	// join and sync either send or keep the reply, or return an error for the caller to send.
	join(e *coordinator.Event, req JoinRequest, reply *coordinator.Reply[Joined]) error
	sync(e *coordinator.Event, req SyncRequest, reply *coordinator.Reply[Synced]) error
	heartbeat(e *coordinator.Event, who Identity) error
	// leave returns an error, or nil, for each leaver, unless it fails as a whole.
	leave(e *coordinator.Event, leavers []Leaver) ([]error, error)
}

// Join answers once the group's next generation is formed, or at once if the present one stays valid.
// The coordinator keeps the request's byte slices.
func (c *Coordinator) Join(ctx context.Context, req JoinRequest) (Joined, error) {
	refused := Joined{MemberID: req.MemberID}
	switch limits := c.Config.Groups; {
	case req.Group == "":
		return refused, kerr.InvalidGroupID
	case req.SessionTimeout < limits.MinSessionTimeout || req.SessionTimeout > limits.MaxSessionTimeout:
		return refused, kerr.InvalidSessionTimeout
	case len(req.Protocols) > maxProtocols:
		return refused, kerr.InconsistentGroupProtocol
	case max(len(req.InstanceID), len(req.ProtocolType)) > maxString,
		slices.ContainsFunc(req.Protocols, func(p Protocol) bool { return len(p.Name) > maxString }):
		return refused, kerr.InvalidRequest
	}
	return coordinator.Park(ctx, c.Runtime, c.ShardOf(req.Group), func(s *shard, e *coordinator.Event, reply *coordinator.Reply[Joined]) {
		err := s.join(e, req, reply)
		if errors.Is(err, kerr.GroupMaxSizeReached) {
			reply.Send(e, Joined{}, err) // Whatever id the member had is void.
		} else if err != nil {
			reply.Send(e, refused, err)
		}
	})
}

func (s *shard) join(e *coordinator.Event, req JoinRequest, reply *coordinator.Reply[Joined]) error {
	g := s.groups[req.Group]
	if g == nil || g.yieldsToClassic() {
		return s.joinNewClassicGroup(e, req, reply)
	}
	if g, ok := g.(classicProtocolGroup); ok {
		return g.join(e, req, reply)
	}
	reply.Send(e, Joined{}, kerr.InconsistentGroupProtocol)
	return nil
}

// Sync answers once the leader's assignment is stored. The coordinator keeps the request's byte slices.
func (c *Coordinator) Sync(ctx context.Context, req SyncRequest) (Synced, error) {
	if req.Group == "" {
		return Synced{}, kerr.InvalidGroupID
	}
	return coordinator.Park(ctx, c.Runtime, c.ShardOf(req.Group), func(s *shard, e *coordinator.Event, reply *coordinator.Reply[Synced]) {
		g, ok := s.groups[req.Group].(classicProtocolGroup)
		if !ok {
			reply.Send(e, Synced{}, kerr.UnknownMemberID)
		} else if err := g.sync(e, req, reply); err != nil {
			reply.Send(e, Synced{}, err)
		}
	})
}

// Heartbeat keeps a member's session alive. REBALANCE_IN_PROGRESS tells it to join again.
func (c *Coordinator) Heartbeat(ctx context.Context, who Identity) error {
	if who.Group == "" {
		return kerr.InvalidGroupID
	}
	_, err := run(ctx, c, who.Group, func(s *shard, e *coordinator.Event) (none struct{}, _ error) {
		if g, ok := s.groups[who.Group].(classicProtocolGroup); ok {
			return none, g.heartbeat(e, who)
		}
		return none, kerr.UnknownMemberID
	})
	return err
}

// Leave removes members. Unless it fails as a whole, it returns an error, or nil, for each.
func (c *Coordinator) Leave(ctx context.Context, groupID string, leavers []Leaver) ([]error, error) {
	if groupID == "" {
		return nil, kerr.InvalidGroupID
	}
	return run(ctx, c, groupID, func(s *shard, e *coordinator.Event) ([]error, error) {
		if g, ok := s.groups[groupID].(classicProtocolGroup); ok {
			return g.leave(e, leavers)
		}
		return slices.Repeat([]error{kerr.UnknownMemberID}, len(leavers)), nil
	})
}
