package group

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/group/topology"
)

// StreamsHeartbeat is what a member of a streams group is told in answer to its heartbeat.
type StreamsHeartbeat struct {
	Epoch int32
	// Settings is zero for a member that has left.
	Settings config.StreamsGroup
	Statuses []topology.Status
	// Tasks is nil if the member already knows them, and so is Endpoints.
	Tasks          *kmsg.StreamsAssignment
	Endpoints      []Endpoint
	EndpointsEpoch int32
	// WantsDescription asks the member to describe its topology.
	WantsDescription bool
	// MissingTopics are the internal topics that the caller is to create, with the member's rights.
	MissingTopics []topology.InternalTopic
}

// StreamsHeartbeat lets a member join, stay in or leave a streams group. In the request, null stands for "as before".
// A heartbeat that is refused for what it says changes nothing.
func (c *Coordinator) StreamsHeartbeat(
	ctx context.Context, client Client, req *kmsg.StreamsGroupHeartbeatRequest,
) (StreamsHeartbeat, error) {
	beat, err := newStreamsHeartbeat(client, req)
	if err != nil {
		return StreamsHeartbeat{}, err
	}
	if req.MemberEpoch == joinEpoch {
		return run(ctx, c, req.Group, beat.join)
	}
	return run(ctx, c, req.Group, beat.stayOrLeave)
}

// join serves a member that starts afresh and has no task, though the group may know it.
func (b *streamsHeartbeat) join(s *shard, e *coordinator.Event) (StreamsHeartbeat, error) {
	g, err := s.streamsGroupToJoin(e, b.Group)
	if err != nil {
		return StreamsHeartbeat{}, err
	}
	old, err := g.returningMember(b.MemberID, b.instanceID)
	if err != nil {
		return StreamsHeartbeat{}, err
	}
	return b.serve(e, g, cmp.Or(old, g.newMember(b.MemberID)))
}

// stayOrLeave serves a member that is in the group.
func (b *streamsHeartbeat) stayOrLeave(s *shard, e *coordinator.Event) (StreamsHeartbeat, error) {
	g, err := s.streamsGroup(b.Group)
	if err != nil {
		return StreamsHeartbeat{}, err
	}
	if b.MemberEpoch < joinEpoch { // A member that has been removed may still stop the application as it goes.
		b.noteShutdown(g)
	}
	m, err := g.memberOrStatic(b.MemberID, b.instanceID, g.static)
	switch {
	case err != nil:
		return StreamsHeartbeat{}, err
	case b.MemberEpoch == leaveEpoch:
		return StreamsHeartbeat{Epoch: leaveEpoch}, g.remove(e, m)
	case b.MemberEpoch == staticLeaveEpoch:
		return StreamsHeartbeat{Epoch: staticLeaveEpoch}, g.leaveTemporarily(e, m)
	}
	if err := m.validateEpoch(b.MemberEpoch, b.owned.within(m.assigned)); err != nil {
		return StreamsHeartbeat{}, err
	}
	return b.serve(e, g, m)
}

func (b *streamsHeartbeat) noteShutdown(g *streamsGroup) {
	if b.ShutdownApplication && !g.empty() {
		g.shutdownBy = cmp.Or(g.shutdownBy, b.MemberID)
	}
}

func (b *streamsHeartbeat) serve(e *coordinator.Event, g *streamsGroup, old *streamsMember) (StreamsHeartbeat, error) {
	answer := StreamsHeartbeat{Settings: g.settings(e)}
	next, err := b.membership(e, g, old, answer.Settings)
	if err != nil {
		return StreamsHeartbeat{}, err
	}
	isFirst, wasEmpty := next.topology != g.topology, g.empty()
	had, newEndpoint := old.assigned, !next.metadata.sameEndpoint(&old.streamsMetadata)
	g, err = g.store(e, next)
	if err != nil {
		return StreamsHeartbeat{}, err
	}
	m := g.members[b.MemberID]
	g.renewSession(e, m)
	g.shard.keepReport(m, m.report.with(b.report))
	b.noteShutdown(g)
	if wasEmpty {
		g.delayFirstAssignment(e)
	}

	delayed, err := g.assignIfDue(e)
	if err == nil {
		err = g.reconcile(e, m, b.owned)
	}
	newTasks := !slices.Equal(had, m.assigned)
	// Kafka gives the first member of a new group the epoch 0. No other member can hold an older list then.
	newEndpoints := newEndpoint || newTasks && m.endpoint != nil
	if newEndpoints && !isFirst {
		g.endpointsEpoch++
	}
	if err != nil {
		return StreamsHeartbeat{}, err
	}

	answer.Epoch, answer.EndpointsEpoch = m.epoch, g.endpointsEpoch
	answer.Statuses, answer.MissingTopics = g.statuses(m, delayed, answer.Settings), g.layout.Missing
	answer.WantsDescription = b.Version >= firstWithDescriptions && g.asksForDescription(e, m)
	if b.needsTasks(m, newTasks) {
		answer.Tasks = new(m.assigned.assignment())
	}
	if newEndpoints || b.EndpointInformationEpoch != g.endpointsEpoch {
		answer.Endpoints = g.endpoints(e.Image)
	}
	return answer, nil
}

// membership checks the heartbeat against the group, and changes nothing.
func (b *streamsHeartbeat) membership(
	e *coordinator.Event, g *streamsGroup, old *streamsMember, settings config.StreamsGroup,
) (next membership, err error) {
	next = membership{old: old, id: b.MemberID, metadata: b.update(old.streamsMetadata), static: b.instanceID != ""}
	next.topology, err = g.topologyFor(b.topology)
	if err != nil {
		return membership{}, err
	}
	next.layout, err = g.layoutIn(e.Image, next.topology)
	if err != nil {
		return membership{}, err
	}
	next.layout.standbyReplicas = settings.StandbyReplicas
	next.basis = streamsBasis{validatedEpoch: noTopologyEpoch, assignorConfigs: assignorConfigs(settings)}
	if next.layout.Problem == nil {
		next.basis.validatedEpoch = next.topology.Epoch
	}
	return next, next.layout.checkOwned(b.owned)
}

// needsTasks notes what the member says that it has, and reports whether to tell it its tasks. They are repeated until the member
// has them, because an answer may be lost, and a member without tasks gives no sign of that.
func (b *streamsHeartbeat) needsTasks(m *streamsMember, changed bool) bool {
	if b.owned.stated || changed {
		m.confirmed = b.owned.are(m.assigned)
	}
	return b.MemberEpoch == joinEpoch || changed || !m.confirmed && (b.owned.stated || len(m.assigned) > 0)
}

func (g *streamsGroup) statuses(m *streamsMember, delayed *topology.Status, settings config.StreamsGroup) (statuses []topology.Status) {
	add := func(status *topology.Status) {
		if status != nil {
			statuses = append(statuses, *status)
		}
	}
	if m.topologyEpoch < g.topology.Epoch {
		add(topology.NewStatus(topology.StaleTopology,
			"The member has epoch %d of the topology, and the group has epoch %d: update the member.", m.topologyEpoch, g.topology.Epoch))
	}
	add(delayed)
	add(g.layout.Problem)
	if g.shutdownBy != "" {
		add(topology.NewStatus(topology.ShutdownApplication,
			"Member %s has asked the whole application to stop: see its log.", g.shutdownBy))
	}
	if missing := m.missingTags(settings.RackAwareTags); len(missing) > 0 {
		add(topology.NewStatus(topology.MissingClientTags,
			"The member lacks these tags of streams.rack.aware.assignment.tags: %s. Set client.tag.NAME for each.",
			topology.Summarize(missing)))
	}
	return statuses
}
