package group

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// Heartbeat is what a member of a consumer group is told in answer to its heartbeat.
type Heartbeat struct {
	MemberID string
	Epoch    int32
	Interval time.Duration
	// Assignment is nil if the member already knows it.
	Assignment []TopicPartitions
	// Revokes is set if the assignment lacks a partition that the member had until this heartbeat.
	Revokes bool
}

// ConsumerHeartbeat lets a member join, stay in or leave a consumer group. In the request, null
// stands for "as before".
func (c *Coordinator) ConsumerHeartbeat(ctx context.Context, client Client, req *kmsg.ConsumerGroupHeartbeatRequest) (Heartbeat, error) {
	if err := checkConsumerHeartbeat(req, c.Config.ConsumerGroups.Assignors); err != nil {
		return Heartbeat{}, err
	}
	beat := consumerHeartbeat{ConsumerGroupHeartbeatRequest: req, client: client, topics: sortedNames(req.SubscribedTopicNames)}
	beat.instanceID, beat.owned.stated = orEmpty(req.InstanceID), req.Topics != nil
	for _, t := range req.Topics {
		beat.owned.partitions = appendPartitions(beat.owned.partitions, t.TopicID, t.Partitions)
	}
	if req.MemberEpoch == joinEpoch {
		return run(ctx, c, req.Group, beat.join)
	}
	return run(ctx, c, req.Group, beat.stayOrLeave)
}

func checkConsumerHeartbeat(req *kmsg.ConsumerGroupHeartbeatRequest, assignors []string) error {
	blank := func(s *string) bool { return s != nil && strings.TrimSpace(*s) == "" }
	joining := req.MemberEpoch == joinEpoch
	var problem string
	switch {
	case blank(&req.MemberID) && (req.Version > 0 || !joining && req.MemberEpoch != staticLeaveEpoch):
		problem = "The member id must not be empty."
	case blank(&req.Group):
		problem = "The group id must not be empty."
	case blank(req.InstanceID), blank(req.RackID):
		problem = "The instance id and the rack may be null, but not empty."
	case max(len(req.Group), len(req.MemberID), len(orEmpty(req.InstanceID))) > maxString:
		problem = "The group id, member id or instance id is too long."
	case joining && req.RebalanceTimeoutMillis == -1:
		problem = "A member that joins must give its rebalance timeout."
	case joining && (req.Topics == nil || len(req.Topics) > 0):
		problem = "A member that joins must give an empty list of owned partitions."
	case joining && req.SubscribedTopicNames == nil && req.SubscribedTopicRegex == nil:
		problem = "A member that joins must give topic names or a regular expression."
	case req.MemberEpoch == staticLeaveEpoch && req.InstanceID == nil:
		problem = "Only a member with an instance id can leave with the epoch -2."
	case req.MemberEpoch < staticLeaveEpoch:
		problem = "The member epoch must be at least -2."
	case req.ServerAssignor != nil && !slices.Contains(assignors, *req.ServerAssignor):
		return errcode.New(kerr.UnsupportedAssignor, "There is no assignor %.100q here: choose from %s.",
			*req.ServerAssignor, strings.Join(assignors, ", "))
	case req.SubscribedTopicRegex != nil && req.MemberEpoch >= joinEpoch:
		return checkPattern(*req.SubscribedTopicRegex)
	default:
		return nil
	}
	return errcode.New(kerr.InvalidRequest, "%s", problem)
}

// consumerHeartbeat is a valid heartbeat, with what can be worked out before its shard is locked.
type consumerHeartbeat struct {
	*kmsg.ConsumerGroupHeartbeatRequest
	client     Client
	instanceID string
	topics     []string
	owned      ownership
}

// join serves a member that starts afresh and owns nothing, though the group may know it.
func (b consumerHeartbeat) join(s *shard, e *coordinator.Event) (Heartbeat, error) {
	g, err := s.consumerGroupToJoin(e, b.Group)
	if err != nil {
		return Heartbeat{}, err
	}
	id := b.MemberID
	if id == "" {
		id = metadata.NewUUID().String()
	}
	old := g.members[id]
	if holder := g.static[b.instanceID]; holder != nil && holder != old {
		// A member of the classic protocol has no way to say that it has left.
		if holder.epoch != staticLeaveEpoch && holder.classic == nil {
			return Heartbeat{}, unreleasedInstance(holder.id, b.instanceID)
		}
		old = holder
	}
	return b.serve(e, g, old, id)
}

// stayOrLeave serves a member that is in the group.
func (b consumerHeartbeat) stayOrLeave(s *shard, e *coordinator.Event) (Heartbeat, error) {
	g, err := s.consumerGroup(b.Group)
	if err != nil {
		return Heartbeat{}, err
	}
	m, err := g.memberOrInstance(b.MemberID, b.instanceID)
	switch {
	case err != nil:
		return Heartbeat{}, err
	case b.MemberEpoch == leaveEpoch:
		return Heartbeat{MemberID: m.id, Epoch: leaveEpoch}, g.remove(e, m)
	case b.MemberEpoch == staticLeaveEpoch:
		return Heartbeat{MemberID: m.id, Epoch: staticLeaveEpoch}, g.leaveTemporarily(e, m)
	}
	if err := m.validateEpoch(b.MemberEpoch, b.owned.within(m.assigned)); err != nil {
		return Heartbeat{}, err
	}
	return b.serve(e, g, m, m.id)
}

func (b consumerHeartbeat) serve(e *coordinator.Event, g *consumerGroup, old *consumerMember, id string) (Heartbeat, error) {
	var p memberMetadata
	if old != nil {
		p = old.memberMetadata
	}
	b.update(&p)
	m, err := g.updateMember(e, old, id, &p)
	if err != nil {
		return Heartbeat{}, err
	}
	before := m.currentAssignment
	changed, err := g.reconcile(e, m, b.owned)
	if err != nil {
		return Heartbeat{}, err
	}
	answer := Heartbeat{MemberID: id, Epoch: m.epoch}
	_, answer.Interval = g.timing(e)
	// A member says everything when it joins, and when it may have missed an answer.
	full := b.RebalanceTimeoutMillis != -1 && b.owned.stated && (b.SubscribedTopicNames != nil || b.SubscribedTopicRegex != nil)
	if full || b.MemberEpoch != before.epoch || changed && !slices.Equal(before.assigned, m.assigned) {
		answer.Assignment = byTopic(m.assigned.partitions())
		answer.Revokes = slices.ContainsFunc(before.assigned, func(had assignedPartition) bool { return !m.assigned.has(had.PartitionID) })
	}
	return answer, nil
}

// update copies the fields that the heartbeat sets into a member's metadata.
func (b consumerHeartbeat) update(p *memberMetadata) {
	setIfGiven(&p.instanceID, b.InstanceID)
	setIfGiven(&p.rack, b.RackID)
	setIfGiven(&p.pattern, b.SubscribedTopicRegex)
	setIfGiven(&p.assignor, b.ServerAssignor)
	if b.SubscribedTopicNames != nil {
		p.topics = b.topics
	}
	if b.RebalanceTimeoutMillis != -1 {
		p.rebalanceTimeout = time.Duration(b.RebalanceTimeoutMillis) * time.Millisecond
	}
	p.client, p.classic = b.client, nil
}

// setIfGiven copies a field of a heartbeat, unless it is null.
func setIfGiven(field, value *string) {
	if value != nil {
		*field = *value
	}
}

// leaveTemporarily lets a static member leave. It keeps its assignment until its session ends, and the member that returns
// with its instance id may commit for those partitions in any epoch.
func (g *consumerGroup) leaveTemporarily(e *coordinator.Event, m *consumerMember) error {
	away := currentAssignment{
		memberEpochs: memberEpochs{staticLeaveEpoch, m.previousEpoch, memberStable},
		assigned:     assignedSince(m.assigned.partitions(), 0),
	}
	if err := e.Append(g.assignmentRecord(m.id, away)); err != nil {
		return err
	}
	m.clearDeadline()
	return nil
}
