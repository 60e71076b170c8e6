package group

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/coordinator"
)

const (
	// maxPendingIDs bounds the ids that a group has handed out and not seen again. A client comes back
	// within a round trip, so a further client is told to retry, with COORDINATOR_LOAD_IN_PROGRESS.
	maxPendingIDs = 1000
	// maxClassicBytes bounds what a group's members have sent, with memberBytes added for each, which
	// also keeps a group below 16,384 members. A join beyond it gets GROUP_MAX_SIZE_REACHED.
	maxClassicBytes, memberBytes = 64 << 20, 4 << 10
	// maxIDPrefix bounds the part of a member id that repeats the client or instance id.
	maxIDPrefix = 255
)

// joinNewClassicGroup makes a classic group for its first member. It replaces any group that has the id.
func (s *shard) joinNewClassicGroup(e *coordinator.Event, req JoinRequest, reply *coordinator.Reply[Joined]) error {
	g := newClassicGroup(s, req.Group)
	switch {
	case req.MemberID != "":
		return kerr.UnknownMemberID
	case !g.compatible(req):
		return kerr.InconsistentGroupProtocol
	}
	if err := s.admitGroup(e, g.id); err != nil {
		return err
	}
	if old := s.groups[g.id]; old != nil {
		if err := e.Append(old.tombstones()...); err != nil {
			return err
		}
		old.retire(e)
	}
	s.groups[g.id] = g
	return g.join(e, req, reply)
}

func (g *classicGroup) join(e *coordinator.Event, req JoinRequest, reply *coordinator.Reply[Joined]) error {
	known := g.members[req.MemberID]
	if req.MemberID == "" {
		known = g.static[req.InstanceID]
	}
	switch {
	case !g.hasRoom(known, req):
		if known != nil {
			g.remove(e, known)
			g.rebalance(e)
		}
		return kerr.GroupMaxSizeReached
	case !g.compatible(req):
		return kerr.InconsistentGroupProtocol
	case g.shard.lacksMemoryFor(config.MoreState) && joinGrows(known, req):
		return errShortOfMemory

	case req.MemberID == "" && known != nil:
		return g.replace(e, known, req, reply)
	case req.MemberID == "" && req.InstanceID == "" && req.Version >= 4:
		return g.offerID(e, req, reply)
	case req.MemberID == "":
		m := newClassicMember(req)
		m.isNew = true
		g.addJoiningMember(e, m, req, reply)
	case req.InstanceID == "" && g.dropPending(req.MemberID):
		g.addJoiningMember(e, &classicMember{id: req.MemberID, client: req.Client}, req, reply)
	default:
		return g.rejoin(e, req, reply)
	}
	return nil
}

// hasRoom reports whether the limits allow a join by known, which is nil for a new member.
func (g *classicGroup) hasRoom(known *classicMember, req JoinRequest) bool {
	others, size := 0, memberSize(req.Client, req.InstanceID, req.Protocols)
	for _, m := range g.members {
		if m == known {
			continue
		}
		size += memberSize(m.client, m.instanceID, m.protocols) + len(m.assignment)
		// During a rebalance places go to whoever comes first, so that a group above a lowered limit shrinks.
		if g.state != classicPreparing || m.joining != nil {
			others++
		}
	}
	keepsPlace := known != nil && g.state != classicPreparing
	return size <= maxClassicBytes && (keepsPlace || others < g.shard.config.Groups.MaxSize)
}

func memberSize(client Client, instanceID string, protocols []Protocol) int {
	size := memberBytes + len(client.ID) + len(instanceID)
	for _, p := range protocols {
		size += len(p.Name) + len(p.Metadata)
	}
	return size
}

// compatible reports whether the group would still have a protocol that all its members support.
func (g *classicGroup) compatible(req JoinRequest) bool {
	if req.ProtocolType == "" || !g.empty() && req.ProtocolType != g.protocolType {
		return false
	}
	return slices.ContainsFunc(req.Protocols, func(p Protocol) bool { return g.allSupport(p.Name) })
}

func newClassicMember(req JoinRequest) *classicMember {
	prefix := cmp.Or(req.InstanceID, req.Client.ID)
	prefix = strings.ToValidUTF8(prefix[:min(len(prefix), maxIDPrefix)], "")
	u := metadata.NewUUID()
	id := fmt.Sprintf("%s-%x-%x-%x-%x-%x", prefix, u[:4], u[4:6], u[6:8], u[8:10], u[10:])
	return &classicMember{id: id, instanceID: req.InstanceID, client: req.Client}
}

// offerID tells a new member to join again with the id that it is given. A member that gives up waiting and retries is then
// not counted twice (KIP-394).
func (g *classicGroup) offerID(e *coordinator.Event, req JoinRequest, reply *coordinator.Reply[Joined]) error {
	if len(g.pending) >= maxPendingIDs {
		return kerr.CoordinatorLoadInProgress
	}
	id := newClassicMember(req).id
	g.pending[id] = e.After(req.SessionTimeout, func(e *coordinator.Event) {
		g.dropPending(id)
		g.completeIfJoined(e)
	})
	reply.Send(e, Joined{MemberID: id}, kerr.MemberIDRequired)
	return nil
}

// dropPending forgets an id that was handed out, and reports whether the id was pending.
func (g *classicGroup) dropPending(id string) bool {
	expiry, ok := g.pending[id]
	expiry.Stop()
	delete(g.pending, id)
	return ok
}

// addJoiningMember adds a new member, which waits for the next generation.
func (g *classicGroup) addJoiningMember(e *coordinator.Event, m *classicMember, req JoinRequest, reply *coordinator.Reply[Joined]) {
	g.protocolType, g.joinedDuringDelay = req.ProtocolType, true
	if len(g.members) == 0 {
		g.leader = m.id
	}
	g.add(m)
	g.awaitGeneration(e, m, req, reply)
}

// awaitGeneration has a member wait for the next generation.
func (g *classicGroup) awaitGeneration(e *coordinator.Event, m *classicMember, req JoinRequest, reply *coordinator.Reply[Joined]) {
	m.answerJoin(e, Joined{MemberID: m.id}, kerr.RebalanceInProgress)
	m.update(req)
	m.joining, g.topics = reply, nil
	g.startSession(e, m)
	g.rebalance(e)
}

func (m *classicMember) update(req JoinRequest) {
	m.protocols, m.sessionTimeout, m.rebalanceTimeout = req.Protocols, req.SessionTimeout, req.RebalanceTimeout
}

// rejoin serves a member that knows its id. If its protocols are unchanged, it has only missed its answer, and gets that
// again. The leader of a stable group is the exception: it joins when the topics call for a new assignment.
func (g *classicGroup) rejoin(e *coordinator.Event, req JoinRequest, reply *coordinator.Reply[Joined]) error {
	m, err := g.member(req.MemberID, req.InstanceID)
	if err != nil {
		return err
	}
	sentBack := m.askToRejoinOnce(e, req, reply)
	if sentBack {
		return nil
	}
	unchanged := slices.EqualFunc(m.protocols, req.Protocols, func(a, b Protocol) bool {
		return a.Name == b.Name && bytes.Equal(a.Metadata, b.Metadata)
	})
	if unchanged && (g.state == classicCompleting || g.state == classicStable && m.id != g.leader) {
		m.lastHeard = e.Now
		reply.Send(e, g.joined(m), nil)
	} else {
		g.awaitGeneration(e, m, req, reply)
	}
	return nil
}

// replace gives a static member's place to its new incarnation, and fences the old one (KIP-345).
func (g *classicGroup) replace(e *coordinator.Event, old *classicMember, req JoinRequest, reply *coordinator.Reply[Joined]) error {
	m, leader := newClassicMember(req), g.leader
	m.update(req)
	m.assignment = old.assignment
	g.swap(old, m)
	// A leader that is assigning knows only the old id, so any state but stable needs a rebalance.
	if g.state != classicStable || g.selectProtocol() != g.protocol {
		old.dismiss(e, kerr.FencedInstanceID)
		g.awaitGeneration(e, m, req, reply)
		return nil
	}
	if err := g.store(e); err != nil {
		g.swap(m, old)
		return err
	}
	old.dismiss(e, kerr.FencedInstanceID)
	g.startSession(e, m)

	joined := g.joined(m)
	if req.Version >= 9 {
		joined.SkipAssignment = m.id == g.leader
	} else {
		joined.Leader, joined.Members = leader, nil // A client that saw itself as the leader would assign in vain.
	}
	reply.Send(e, joined, nil)
	return nil
}

func (g *classicGroup) swap(out, in *classicMember) {
	g.unindex(out)
	g.add(in)
	if g.leader == out.id {
		g.leader = in.id
	}
}

// joined returns a member's place in the present generation.
func (g *classicGroup) joined(m *classicMember) Joined {
	joined := Joined{MemberID: m.id, Generation: g.generation, ProtocolType: g.protocolType, Protocol: g.protocol, Leader: g.leader}
	if m.id == g.leader {
		for _, m := range sortedValues(g.members) {
			subscription, _ := m.metadata(g.protocol)
			joined.Members = append(joined.Members, JoinedMember{m.id, m.instanceID, subscription})
		}
	}
	return joined
}
