package group

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
)

// This file serves members of the classic protocol while their group is a consumer group. No member is the
// leader, and none waits for another. A join is one step of the member's reconciliation, a sync fetches the
// result, and a heartbeat says when the next step is due. The generation is the member epoch. The caller has
// checked the request's group id, session timeout and sizes.

// join answers at once. It is not called for an empty group, which a classic group replaces.
//
//nolint:unparam // classicProtocolGroup sets the signature
func (g *consumerGroup) join(e *coordinator.Event, req JoinRequest, reply *coordinator.Reply[Joined]) error {
	joined, err := g.reconcileClassicMember(e, req)
	reply.Send(e, joined, err)
	return nil
}

func (g *consumerGroup) reconcileClassicMember(e *coordinator.Event, req JoinRequest) (Joined, error) {
	p, owned, err := classicSubscription(e.Image, req.Protocols)
	supported := slices.ContainsFunc(req.Protocols, func(p Protocol) bool { return g.protocols[p.Name] == g.classics })
	if err != nil || !supported || req.ProtocolType != consumerProtocolType {
		return Joined{}, kerr.InconsistentGroupProtocol
	}
	p.instanceID, p.client = req.InstanceID, req.Client
	p.rebalanceTimeout, p.classic.sessionTimeout = req.RebalanceTimeout, req.SessionTimeout

	id, old := req.MemberID, g.members[req.MemberID]
	switch {
	case id == "":
		id, old = newClassicMember(req).id, g.static[req.InstanceID]
		if req.InstanceID == "" && req.Version >= 4 {
			return Joined{MemberID: id}, kerr.MemberIDRequired
		}
	case req.InstanceID != "":
		old, err = g.memberOrInstance(id, req.InstanceID)
		if err != nil {
			return Joined{}, err
		}
	case len(id) > maxString:
		return Joined{}, kerr.UnknownMemberID
	}
	m, err := g.updateMember(e, old, id, &p)
	if err == nil {
		_, err = g.reconcile(e, m, owned)
	}
	if err != nil {
		return Joined{}, err
	}
	m.clearDeadline()
	g.setDeadline(e, m) // The member must now sync in time.
	return Joined{MemberID: id, Generation: m.epoch, ProtocolType: consumerProtocolType, Protocol: req.Protocols[0].Name}, nil
}

func (g *consumerGroup) sync(e *coordinator.Event, req SyncRequest, reply *coordinator.Reply[Synced]) error {
	m, err := g.classicMember(req.Identity)
	if err != nil {
		return err
	}
	protocol := m.classic.protocols[0].Name
	switch {
	case req.ProtocolType != nil && *req.ProtocolType != consumerProtocolType, req.Protocol != nil && *req.Protocol != protocol:
		return kerr.InconsistentGroupProtocol
	case m.epoch < g.epoch && m.state != memberUnrevoked: // A member that is revoking must learn what to keep.
		g.setDeadline(e, m)
		return kerr.RebalanceInProgress
	}
	m.clearDeadline()
	g.renewSession(e, m)
	synced := Synced{ProtocolType: consumerProtocolType, Protocol: protocol, Assignment: encodeClassicAssignment(e.Image, m)}
	if g.classics == len(g.members) { // This happens when a static member has come back with the classic protocol.
		_, err = g.downgrade(e, nil)
	}
	reply.Send(e, synced, err)
	return nil
}

func (g *consumerGroup) heartbeat(e *coordinator.Event, who Identity) error {
	m, err := g.classicMember(who)
	if err != nil {
		return err
	}
	g.renewSession(e, m)
	if err := g.updateTarget(e); err != nil {
		return err
	}
	if m.epoch < g.epoch || m.state == memberUnrevoked || m.state == memberUnreleased && g.released(m) {
		g.setDeadline(e, m)
		return kerr.RebalanceInProgress
	}
	return nil
}

// released reports whether the other members have given up all of a member's target.
func (g *consumerGroup) released(m *consumerMember) bool {
	return !slices.ContainsFunc(g.targets[m.id], func(id metadata.PartitionID) bool { return !m.assigned.has(id) && g.owners[id] > 0 })
}

// leave removes members of either protocol, because operators remove both with LeaveGroup.
func (g *consumerGroup) leave(e *coordinator.Event, leavers []Leaver) ([]error, error) {
	errs := make([]error, len(leavers))
	for i, who := range leavers {
		if classic, downgraded := g.shard.groups[g.id].(*classicGroup); downgraded {
			rest, err := classic.leave(e, leavers[i:])
			return append(errs[:i], rest...), err
		}
		if m := g.static[who.InstanceID]; m != nil && who.MemberID == "" {
			who.MemberID = m.id
		}
		var m *consumerMember
		m, errs[i] = g.memberOrInstance(who.MemberID, who.InstanceID)
		if m != nil {
			if err := g.remove(e, m); err != nil {
				return nil, err
			}
		}
	}
	return errs, nil
}

// classicMember returns the member that a request of the classic protocol comes from.
func (g *consumerGroup) classicMember(who Identity) (*consumerMember, error) {
	switch m, err := g.memberOrInstance(who.MemberID, who.InstanceID); {
	case err != nil:
		return nil, err
	case m.classic == nil:
		return nil, kerr.UnknownMemberID
	case m.epoch != who.Generation:
		return nil, kerr.IllegalGeneration
	default:
		return m, nil
	}
}

// protocolNames lists what a member supports, each name once.
func (p *classicMemberMetadata) protocolNames() (names []string) {
	for _, protocol := range p.protocols {
		names = append(names, protocol.Name)
	}
	return sortedNames(names)
}
