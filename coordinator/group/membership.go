package group

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/coordinator"
)

// maxProtocols bounds those of one member, since choosing among them is quadratic. Clients have a
// handful. More get INCONSISTENT_GROUP_PROTOCOL.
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
	// KafkaPython is set if the request is from that client, which is paced.
	KafkaPython bool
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
	// KafkaPython is set if the request is from that client, which is paced.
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

// Join answers once the group's next generation is formed, or at once if the present one stands.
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
		g := s.groups[req.Group]
		if _, classic := g.(*classicGroup); g != nil && !classic && !g.empty() {
			joined, err := s.joinConsumerGroup(e, req)
			reply.Send(e, joined, err)
		} else if err := s.joinClassic(e, req, reply); errors.Is(err, kerr.GroupMaxSizeReached) {
			reply.Send(e, Joined{}, err) // whatever id it had is void
		} else if err != nil {
			reply.Send(e, refused, err)
		}
	})
}

// Sync answers once the leader's assignment is stored. The coordinator keeps the request's byte slices.
func (c *Coordinator) Sync(ctx context.Context, req SyncRequest) (Synced, error) {
	if req.Group == "" {
		return Synced{}, kerr.InvalidGroupID
	}
	return coordinator.Park(ctx, c.Runtime, c.ShardOf(req.Group), func(s *shard, e *coordinator.Event, reply *coordinator.Reply[Synced]) {
		switch g := s.groups[req.Group].(type) {
		case nil:
			reply.Send(e, Synced{}, kerr.UnknownMemberID)
		case *classicGroup:
			if err := g.sync(e, req, reply); err != nil {
				reply.Send(e, Synced{}, err)
			}
		default:
			synced, err := s.syncConsumerGroup(e, req)
			reply.Send(e, synced, err)
		}
	})
}

// Heartbeat keeps a member's session alive. REBALANCE_IN_PROGRESS tells it to join again.
func (c *Coordinator) Heartbeat(ctx context.Context, who Identity) error {
	if who.Group == "" {
		return kerr.InvalidGroupID
	}
	_, err := run(ctx, c, who.Group, func(s *shard, e *coordinator.Event) (none struct{}, _ error) {
		switch g := s.groups[who.Group].(type) {
		case nil:
			return none, kerr.UnknownMemberID
		case *classicGroup:
			return none, g.heartbeat(e, who)
		default:
			return none, s.heartbeatConsumerGroup(e, who)
		}
	})
	return err
}

// Leave removes members. Unless it fails as a whole, it returns an error, or nil, for each.
func (c *Coordinator) Leave(ctx context.Context, groupID string, leavers []Leaver) ([]error, error) {
	if groupID == "" {
		return nil, kerr.InvalidGroupID
	}
	return run(ctx, c, groupID, func(s *shard, e *coordinator.Event) ([]error, error) {
		switch g := s.groups[groupID].(type) {
		case nil:
			return slices.Repeat([]error{kerr.UnknownMemberID}, len(leavers)), nil
		case *classicGroup:
			return g.leave(e, leavers), nil
		default:
			return s.leaveConsumerGroup(e, groupID, leavers)
		}
	})
}
