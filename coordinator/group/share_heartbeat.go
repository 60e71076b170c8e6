package group

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// maxShareMemberID is the length of a UUID in its longest spelling.
const maxShareMemberID = 36

// ShareHeartbeat lets a member join, stay in or leave a share group. In the request, null stands for "as before".
func (c *Coordinator) ShareHeartbeat(ctx context.Context, client Client, req *kmsg.ShareGroupHeartbeatRequest) (Heartbeat, error) {
	if err := checkShareHeartbeat(req); err != nil {
		return Heartbeat{}, err
	}
	beat := shareHeartbeat{req, client, sortedNames(req.SubscribedTopicNames)}
	if req.MemberEpoch == joinEpoch {
		return run(ctx, c, req.GroupID, beat.join)
	}
	return run(ctx, c, req.GroupID, beat.stayOrLeave)
}

func checkShareHeartbeat(req *kmsg.ShareGroupHeartbeatRequest) error {
	var problem string
	switch {
	case strings.TrimSpace(req.MemberID) == "" || len(req.MemberID) > maxShareMemberID:
		problem = "The member id must have 1 to 36 characters: use a UUID."
	case strings.TrimSpace(req.GroupID) == "":
		problem = "The group id must not be empty."
	case req.RackID != nil && strings.TrimSpace(*req.RackID) == "":
		problem = "The rack may be null, but not empty."
	case req.MemberEpoch == joinEpoch && len(req.SubscribedTopicNames) == 0:
		problem = "A member that joins must name at least one topic."
	case req.MemberEpoch < leaveEpoch:
		problem = "The member epoch must be at least -1."
	default:
		return nil
	}
	return errcode.New(kerr.InvalidRequest, "%s", problem)
}

// shareHeartbeat is a valid heartbeat, with what can be worked out before its shard is locked.
type shareHeartbeat struct {
	*kmsg.ShareGroupHeartbeatRequest
	client Client
	topics []string
}

// join serves a member that starts afresh, though the group may know it.
func (b shareHeartbeat) join(s *shard, e *coordinator.Event) (Heartbeat, error) {
	g, err := s.shareGroupOrNew(e, b.GroupID)
	if err != nil {
		return Heartbeat{}, err
	}
	switch limit := s.config.ShareGroups.MaxSize; {
	case g.members[b.MemberID] != nil:
		return b.serve(e, g, g.members[b.MemberID])
	case g.calls.requested: // The group was found empty, and must stay so until its state has changed.
		return Heartbeat{}, errStateIsChanging
	case len(g.members) >= limit:
		return Heartbeat{}, errcode.New(kerr.GroupMaxSizeReached, "The group is full: group.share.max.size allows %d members.", limit)
	}
	return b.serve(e, g, g.newMember(b.MemberID))
}

// stayOrLeave serves a member that is in the group.
func (b shareHeartbeat) stayOrLeave(s *shard, e *coordinator.Event) (Heartbeat, error) {
	g, err := s.shareGroup(b.GroupID)
	if err != nil {
		return Heartbeat{}, err
	}
	m, err := g.member(b.MemberID)
	if err != nil {
		return Heartbeat{}, err
	}
	if b.MemberEpoch == leaveEpoch {
		return Heartbeat{MemberID: m.id, Epoch: leaveEpoch}, g.remove(e, m)
	}
	const ownsOnlyAssigned = true // A share consumer owns nothing.
	if err := m.validateEpoch(b.MemberEpoch, ownsOnlyAssigned); err != nil {
		return Heartbeat{}, err
	}
	return b.serve(e, g, m)
}

// serve is given the member as it was until now, which for a new member is not in the group.
func (b shareHeartbeat) serve(e *coordinator.Event, g *shareGroup, m *shareMember) (Heartbeat, error) {
	before := m.shareAssignment
	if err := g.updateMember(e, m, b.applyTo(m.shareMemberMetadata)); err != nil {
		return Heartbeat{}, err
	}
	m = g.members[m.id]
	g.renewSession(e, m)
	if err := g.reconcile(e, m); err != nil {
		return Heartbeat{}, err
	}
	subscribes := b.SubscribedTopicNames != nil
	switch {
	case subscribes: // Only a member that asks for topics is told that they cannot be had. The others go on with theirs.
		if err := g.syncStates(e); err != nil {
			return Heartbeat{}, err
		}
	case g.calls.checkedEpoch != g.epoch:
		g.maintainStates(e)
	}
	answer := Heartbeat{MemberID: m.id, Epoch: m.epoch, Interval: g.settings(e).HeartbeatInterval}
	// A member that sends its previous epoch has missed an answer.
	if subscribes || b.MemberEpoch != before.epoch || !slices.Equal(before.assigned, m.assigned) {
		answer.Assignment = byTopic(m.assigned)
	}
	return answer, nil
}

// applyTo returns a member's metadata with the fields that the heartbeat sets.
func (b shareHeartbeat) applyTo(p shareMemberMetadata) shareMemberMetadata {
	p.client = b.client
	if b.RackID != nil {
		p.rack = *b.RackID
	}
	if b.SubscribedTopicNames != nil {
		p.topics = b.topics
	}
	return p
}

// updateMember stores a member's metadata if it has changed, unless a limit refuses that.
func (g *shareGroup) updateMember(e *coordinator.Event, m *shareMember, next shareMemberMetadata) error {
	sameTopics := slices.Equal(m.topics, next.topics)
	if sameTopics && m.rack == next.rack && m.client == next.client {
		return nil
	}
	records := []coordinator.Record{g.record(shareMemberMetadataRecord, next.fields, m.id)}
	if err := g.shard.admitMetadata(&m.memberCore, records[0]); err != nil {
		return err
	}
	if !sameTopics {
		records = append(records, g.nextEpoch())
	}
	return explainTooLarge(e.Append(records...))
}

// reconcile gives a member its target.
func (g *shareGroup) reconcile(e *coordinator.Event, m *shareMember) error {
	if err := g.updateTarget(e); err != nil || m.isReconciledTo(g.assignmentEpoch) {
		return err
	}
	next := shareAssignment{memberEpochs{epoch: g.assignmentEpoch, previousEpoch: m.epoch}, g.targets[m.id]}
	return explainTooLarge(e.Append(g.assignmentRecord(m.id, next)))
}
