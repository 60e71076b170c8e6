package group

import (
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/coordinator/group/topology"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// streamsHeartbeat is a valid heartbeat, with what can be worked out before its shard is locked.
type streamsHeartbeat struct {
	*kmsg.StreamsGroupHeartbeatRequest
	client     Client
	instanceID string
	// topology is nil unless the member joins.
	topology *topology.Topology
	owned    ownedTasks
	tags     []topology.KeyValue
	// report has nil for a list that the heartbeat leaves as it was.
	report taskReport
}

func newStreamsHeartbeat(client Client, req *kmsg.StreamsGroupHeartbeatRequest) (*streamsHeartbeat, error) {
	if problem := streamsHeartbeatProblem(req); problem != "" {
		return nil, errcode.New(kerr.InvalidRequest, "%s", problem)
	}
	b := &streamsHeartbeat{StreamsGroupHeartbeatRequest: req, client: client, instanceID: orEmpty(req.InstanceID), owned: tasksOwnedIn(req)}
	if req.Topology != nil {
		b.topology = topology.FromRequest(req.Topology)
		if err := b.topology.Check(); err != nil {
			return nil, err
		}
	}
	for _, tag := range req.ClientTags {
		b.tags = append(b.tags, topology.KeyValue{Key: tag.Key, Value: tag.Value})
	}
	slices.SortStableFunc(b.tags, func(a, b topology.KeyValue) int { return strings.Compare(a.Key, b.Key) })
	var err error
	b.report, err = reportIn(req)
	return b, err
}

func streamsHeartbeatProblem(req *kmsg.StreamsGroupHeartbeatRequest) string {
	blank := func(s *string) bool { return s != nil && strings.TrimSpace(*s) == "" }
	hasExpression := func(s kmsg.StreamsGroupHeartbeatRequestTopologySubtopology) bool { return len(s.SourceTopicRegex) > 0 }
	joining, stated := req.MemberEpoch == joinEpoch, req.ActiveTasks != nil
	switch {
	case req.Topology != nil && slices.ContainsFunc(req.Topology.Subtopologies, hasExpression):
		return "The streams protocol cannot subscribe by a regular expression: name the topics, or use group.protocol=classic."
	case blank(&req.MemberID), blank(&req.Group):
		return "The member id and the group id must not be empty."
	case blank(req.InstanceID), blank(req.RackID):
		return "The instance id and the rack may be null, but not empty."
	case max(len(req.Group), len(req.MemberID), len(orEmpty(req.InstanceID))) > maxString:
		return "The group id, member id or instance id is too long."
	case stated != (req.StandbyTasks != nil), stated != (req.WarmupTasks != nil):
		return "A member must give all three lists of its tasks, or none."
	case joining && req.RebalanceTimeoutMillis == -1:
		return "A member that joins must give its rebalance timeout."
	case joining && (!stated || len(req.ActiveTasks)+len(req.StandbyTasks)+len(req.WarmupTasks) > 0):
		return "A member that joins must give three empty lists of tasks."
	case joining != (req.Topology != nil):
		return "A member must give its topology when it joins, and only then."
	case req.MemberEpoch == staticLeaveEpoch && req.InstanceID == nil:
		return "Only a member with an instance id can leave with the epoch -2."
	case req.MemberEpoch < staticLeaveEpoch:
		return "The member epoch must be at least -2."
	}
	return ""
}

// update returns a member's metadata with the fields that the heartbeat sets.
func (b *streamsHeartbeat) update(p streamsMetadata) *streamsMetadata {
	p.client = b.client
	setIfGiven(&p.instanceID, b.InstanceID)
	setIfGiven(&p.rack, b.RackID)
	setIfGiven(&p.process, b.ProcessID)
	if b.RebalanceTimeoutMillis != -1 {
		p.rebalanceTimeout = time.Duration(b.RebalanceTimeoutMillis) * time.Millisecond
	}
	if b.ClientTags != nil {
		p.tags = b.tags
	}
	if b.topology != nil {
		p.topologyEpoch, p.endpoint = b.topology.Epoch, nil
	}
	if b.UserEndpoint != nil {
		p.endpoint = &endpoint{b.UserEndpoint.Host, b.UserEndpoint.Port}
	}
	return &p
}
