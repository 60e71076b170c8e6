package handlers

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/coordinator/group/topology"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// These values of TopologyDescriptionStatus answer a request for the description.
const descriptionNotStored, descriptionAvailable = 1, 3

// streamsGroupDescribe serves StreamsGroupDescribe 0-1. A group that is named twice is described
// once, so that a small request cannot make an enormous answer.
//
//	1: the assignor, and on request the topology's description (KIP-1331)
func (b *Broker) streamsGroupDescribe(ctx context.Context, c *protocol.Call, req *kmsg.StreamsGroupDescribeRequest) protocol.Reply {
	c.Release()
	ids, rights, unsupported := distinct(req.Groups), b.rightsOf(c), b.checkStreamsProtocol(b.Member.Image())
	outcomes := forPermitted(ids,
		func(id string) error {
			return cmp.Or(unsupported, authorizeGroup(rights, kmsg.ACLOperationDescribe, id))
		},
		func(ids []string) []group.Outcome[*group.StreamsDescription] {
			return b.Groups.DescribeStreamsGroups(ctx, ids)
		})
	resp := kmsg.NewPtrStreamsGroupDescribeResponse()
	for i, o := range outcomes {
		if o.Err == nil && authorizeDescribingTopics(rights, o.Value.Topology.Topics()) != nil {
			o.Err = errcode.New(kerr.TopicAuthorizationFailed, "Describing the group needs DESCRIBE on every topic of its topology.")
		}
		out := kmsg.NewStreamsGroupDescribeResponseGroup()
		out.Group, out.ErrorCode, out.ErrorMessage = ids[i], errcode.Of(o.Err), errcode.Message(o.Err)
		if o.Err == nil {
			describeStreamsGroup(&out, o.Value, req.IncludeTopologyDescription)
		}
		if o.Err == nil && req.IncludeAuthorizedOperations {
			out.AuthorizedOperations = rights.Operations(kmsg.ACLResourceTypeGroup, ids[i])
		}
		resp.Groups = append(resp.Groups, out)
	}
	return protocol.Reply{Body: resp}
}

func describeStreamsGroup(out *kmsg.StreamsGroupDescribeResponseGroup, d *group.StreamsDescription, withDescription bool) {
	out.State, out.AssignorName, out.Members = d.State, &d.Assignor, d.Members
	out.Epoch, out.AssignmentEpoch = d.Epoch, d.AssignmentEpoch
	out.Topology = &kmsg.StreamsGroupDescribeResponseGroupTopology{
		Epoch: d.Topology.Epoch, Subtopologies: []kmsg.StreamsGroupDescribeResponseGroupTopologySubtopology{},
	}
	for _, s := range d.Topology.Subtopologies {
		out.Topology.Subtopologies = append(out.Topology.Subtopologies, kmsg.StreamsGroupDescribeResponseGroupTopologySubtopology{
			SubtopologyID: s.ID, SourceTopics: s.Sources, RepartitionSinkTopics: s.RepartitionSinks,
			StateChangelogTopics:    describeInternalTopics(s.Changelogs, d.InternalPartitions),
			RepartitionSourceTopics: describeInternalTopics(s.RepartitionSources, d.InternalPartitions),
		})
	}
	if !withDescription {
		return
	}
	out.TopologyDescriptionStatus = descriptionNotStored
	if graph := d.TopologyDescription(); graph != nil {
		out.TopologyDescriptionStatus = descriptionAvailable
		out.TopologyDescription = new(kmsg.StreamsGroupDescribeResponseGroupTopologyDescription(*graph))
	}
}

func describeInternalTopics(topics []topology.InternalTopic, partitions map[string]int32) (infos []kmsg.TopicInfo) {
	for _, t := range topics {
		count := cmp.Or(partitions[t.Name], t.Partitions)
		info := kmsg.TopicInfo{Topic: t.Name, NumPartitions: count, ReplicationFactor: t.ReplicationFactor}
		for _, setting := range t.Configs {
			info.Configs = append(info.Configs, kmsg.TopicInfoConfig{Key: setting.Key, Value: setting.Value})
		}
		infos = append(infos, info)
	}
	return infos
}
