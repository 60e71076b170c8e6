package handlers

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/coordinator/group/topology"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/security/acl"
)

// streamsGroupHeartbeat serves StreamsGroupHeartbeat 0-1. It creates the application's missing internal topics before it
// answers, so the member's next heartbeat finds them.
//
//	1: the status for missing client tags; the acceptable recovery lag; asking for the topology's description (KIP-1331)
func (b *Broker) streamsGroupHeartbeat(ctx context.Context, c *protocol.Call, req *kmsg.StreamsGroupHeartbeatRequest) protocol.Reply {
	resp := kmsg.NewPtrStreamsGroupHeartbeatResponse()
	resp.Status = []kmsg.StreamsGroupHeartbeatResponseStatus{}
	result, err := b.checkAndBeatStreams(ctx, c, req)
	if err != nil {
		resp.ErrorCode, resp.ErrorMessage = errcode.Of(err), errcode.Message(err)
		return protocol.Reply{Body: resp}
	}
	resp.MemberID, resp.MemberEpoch = req.MemberID, result.Epoch
	if result.Epoch < 0 {
		return protocol.Reply{Body: resp}
	}
	resp.HeartbeatIntervalMillis = int32(result.Settings.HeartbeatInterval.Milliseconds())
	resp.TaskOffsetIntervalMillis = int32(result.Settings.TaskOffsetInterval.Milliseconds())
	resp.AcceptableRecoveryLag, resp.TopologyDescriptionRequired = result.Settings.AcceptableRecoveryLag, result.WantsDescription
	resp.EndpointInformationEpoch, resp.PartitionsByUserEndpoint = result.EndpointsEpoch, describeEndpoints(result.Endpoints)
	if tasks := result.Tasks; tasks != nil {
		resp.ActiveTasks, resp.StandbyTasks, resp.WarmupTasks = tasks.ActiveTasks, tasks.StandbyTasks, tasks.WarmupTasks
	}
	for _, status := range result.Statuses {
		switch {
		case status.Code == topology.MissingClientTags && req.Version == 0:
			continue // The clients that send this version fail on a code that they do not know.
		case status.Code == topology.MissingInternalTopics:
			if failures := b.createStreamsTopics(ctx, c, result.MissingTopics); len(failures) > 0 {
				status.Detail += " These could not be created: " + topology.Summarize(failures) + "."
			}
		}
		resp.Status = append(resp.Status, kmsg.StreamsGroupHeartbeatResponseStatus{
			StatusCode: int8(status.Code), StatusDetail: status.Detail,
		})
	}
	return protocol.Reply{Body: resp}
}

func (b *Broker) checkAndBeatStreams(
	ctx context.Context, c *protocol.Call, req *kmsg.StreamsGroupHeartbeatRequest,
) (group.StreamsHeartbeat, error) {
	image := b.Member.Image()
	rights := b.ACLs.For(image, c)
	if err := b.checkStreamsProtocol(image); err != nil {
		return group.StreamsHeartbeat{}, err
	}
	if err := authorizeGroup(rights, kmsg.ACLOperationRead, req.Group); err != nil {
		return group.StreamsHeartbeat{}, err
	}
	if req.Topology != nil {
		if err := checkTopologyTopics(rights, topology.FromRequest(req.Topology).Topics()); err != nil {
			return group.StreamsHeartbeat{}, err
		}
	}
	return b.Groups.StreamsHeartbeat(ctx, clientOf(c), req)
}

// checkStreamsProtocol refuses the APIs of KIP-1071 while they are switched off.
func (b *Broker) checkStreamsProtocol(image *metadata.Image) error {
	if b.Config.SwitchedOff.Streams {
		return errcode.New(kerr.UnsupportedVersion,
			"The streams protocol is off: use group.protocol=classic, or add streams to group.coordinator.rebalance.protocols.")
	}
	if image.Features.Level(metadata.StreamsVersion) == 0 {
		return errcode.New(kerr.UnsupportedVersion,
			"The feature streams.version is off: use group.protocol=classic, or upgrade the feature to level 1.")
	}
	return nil
}

func checkTopologyTopics(rights acl.Rights, names []string) error {
	for _, name := range names {
		if metadata.IsInternal(name) {
			return errcode.New(kerr.StreamsInvalidTopology, "The topic %s belongs to a coordinator: take it out of the topology.", name)
		}
		if err := metadata.CheckTopicName(name); err != nil {
			return errcode.New(kerr.StreamsInvalidTopology, "The topology names an invalid topic %.300q: %v", name, err)
		}
	}
	return authorizeDescribingTopics(rights, names)
}

func authorizeDescribingTopics(rights acl.Rights, names []string) error {
	for _, name := range names {
		if err := authorizeTopic(rights, kmsg.ACLOperationDescribe, name); err != nil {
			return err
		}
	}
	return nil
}

// createStreamsTopics creates an application's internal topics with the caller's rights, and lists those that failed, each
// with its cause. As in Kafka, it creates none unless the caller may create all.
func (b *Broker) createStreamsTopics(ctx context.Context, c *protocol.Call, topics []topology.InternalTopic) (failures []string) {
	const defaultFactor = -1
	rights, create := b.rightsOf(c), &kmsg.CreateTopicsRequest{Version: 7}
	for _, t := range topics {
		if !mayCreate(rights, t.Name) {
			failures = append(failures, t.Name+" (this needs the operation CREATE on the topic or on the cluster)")
		}
		want := kmsg.CreateTopicsRequestTopic{
			Topic: t.Name, NumPartitions: t.Partitions, ReplicationFactor: cmp.Or(t.ReplicationFactor, defaultFactor),
		}
		for _, setting := range t.Configs {
			want.Configs = append(want.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: setting.Key, Value: &setting.Value})
		}
		create.Topics = append(create.Topics, want)
	}
	if len(failures) > 0 {
		return failures
	}
	for _, result := range b.createTopics(ctx, c, create).Body.(*kmsg.CreateTopicsResponse).Topics {
		if code := result.ErrorCode; code != 0 && code != kerr.TopicAlreadyExists.Code {
			cause := cmp.Or(deref(result.ErrorMessage), kerr.TypedErrorForCode(code).Message)
			failures = append(failures, fmt.Sprintf("%s (%s)", result.Topic, cause))
		}
	}
	slices.Sort(failures)
	return failures
}

// describeEndpoints keeps nil, which stands for "as before".
func describeEndpoints(endpoints []group.Endpoint) []kmsg.StreamsGroupHeartbeatResponsePartitionsByUserEndpoint {
	type (
		active  = kmsg.StreamsGroupHeartbeatResponsePartitionsByUserEndpointActivePartition
		standby = kmsg.StreamsGroupHeartbeatResponsePartitionsByUserEndpointStandbyPartition
	)
	if endpoints == nil {
		return nil
	}
	out := make([]kmsg.StreamsGroupHeartbeatResponsePartitionsByUserEndpoint, len(endpoints))
	for i, e := range endpoints {
		out[i].UserEndpoint = e.Address
		for _, p := range e.Active {
			out[i].ActivePartitions = append(out[i].ActivePartitions, active{Topic: p.Topic, Partitions: p.Indexes})
		}
		for _, p := range e.Standby {
			out[i].StandbyPartitions = append(out[i].StandbyPartitions, standby{Topic: p.Topic, Partitions: p.Indexes})
		}
	}
	return out
}
