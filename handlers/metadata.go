package handlers

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/security/acl"
)

// metadata serves Metadata 0-13.
//
//	1: a null list means all topics, an empty one none; a dead follower is no longer an error
//	4: the client may forbid auto-creation
//	5: offline replicas
//	6: LISTENER_NOT_FOUND
//	8: authorized operations
//	10: topic ids; 12: asking by them
func (b *Broker) metadata(ctx context.Context, c *protocol.Call, req *kmsg.MetadataRequest) protocol.Reply {
	image := b.Member.Image()
	resp := kmsg.NewPtrMetadataResponse()
	view, rights := topicView{image, c.Listener, req.Version}, b.ACLs.For(image, c)
	hasID := func(t kmsg.MetadataRequestTopic) bool { return t.TopicID != [16]byte{} }
	byID := slices.ContainsFunc(req.Topics, hasID)
	unnamed := slices.ContainsFunc(req.Topics, func(t kmsg.MetadataRequestTopic) bool { return t.Topic == nil })
	all := req.Topics == nil && req.Version > 0 || len(req.Topics) == 0 && req.Version == 0
	if !c.ReserveResponse(describedBytes(image, req.Topics, all)) {
		return protocol.Reply{Close: true}
	}

	switch {
	case all:
		for t := range image.Topics() {
			if seesTopic(rights, t.Name) {
				resp.Topics = append(resp.Topics, view.describe(t))
			}
		}
		slices.SortFunc(resp.Topics, func(a, b kmsg.MetadataResponseTopic) int { return strings.Compare(*a.Topic, *b.Topic) })
	case byID && req.Version >= 12:
		resp.Topics = view.describeIDs(rights, req.Topics)
	case byID || unnamed:
		resp.ErrorCode = kerr.InvalidRequest.Code
		for _, t := range req.Topics {
			resp.Topics = append(resp.Topics, topicError(new(deref(t.Topic)), t.TopicID, kerr.InvalidRequest))
		}
		return protocol.Reply{Body: resp}
	default:
		resp.Topics = view.describeNames(rights, req.Topics)
		if b.Config.AutoCreateTopics && (req.Version < 4 || req.AllowAutoTopicCreation) {
			b.autoCreate(ctx, c, rights, resp.Topics)
		}
	}

	resp.Brokers, resp.ClusterID = b.addresses(image, c), &b.ClusterID
	resp.ControllerID = b.controllerAmong(resp.Brokers)
	if all {
		b.Addresses.Listed(c)
	} else {
		b.noteAdvertisedSelf(c, resp)
	}
	if req.IncludeClusterAuthorizedOperations {
		resp.AuthorizedOperations = operationsOnCluster(rights)
	}
	for i := range resp.Topics {
		t := &resp.Topics[i]
		if req.IncludeTopicAuthorizedOperations && t.Topic != nil && t.ErrorCode != kerr.TopicAuthorizationFailed.Code {
			t.AuthorizedOperations = rights.Operations(kmsg.ACLResourceTypeTopic, *t.Topic)
		}
	}
	return protocol.Reply{Body: resp}
}

// describedBytes estimates the memory of an answer about the topics that are asked for, or about all.
func describedBytes(image *metadata.Image, asked []kmsg.MetadataRequestTopic, all bool) int {
	const partitionBytes = 300 // its description, and the buffers that the encoding outgrows
	if all {
		return image.PartitionCount() * partitionBytes
	}
	partitions := 0
	for _, a := range asked {
		t := image.Topic(a.TopicID)
		if t == nil {
			t = image.TopicNamed(deref(a.Topic))
		}
		if t != nil {
			partitions += int(t.Len())
		}
	}
	return min(partitions, image.PartitionCount()) * partitionBytes
}

// autoCreate creates the topics that were found to be unknown, and changes their error to
// LEADER_NOT_AVAILABLE. Every client retries on that, and the retry finds the topic ready. KafkaJS
// gives up on the UNKNOWN_TOPIC_OR_PARTITION that Kafka answers.
func (b *Broker) autoCreate(ctx context.Context, c *protocol.Call, rights acl.Rights, topics []kmsg.MetadataResponseTopic) {
	create := kmsg.NewPtrCreateTopicsRequest()
	create.Version = 6 // An older version would be served over the client's controller_mutation_rate.
	missing := map[string]*kmsg.MetadataResponseTopic{}
	for i := range topics {
		switch t := &topics[i]; {
		case t.ErrorCode != kerr.UnknownTopicOrPartition.Code:
		case !mayCreate(rights, *t.Topic):
			t.ErrorCode = kerr.TopicAuthorizationFailed.Code
		case t.IsInternal:
			c.Release()
			if owner := b.coordinatorOf(*t.Topic); owner != nil && owner.CreateTopic(ctx) == nil {
				t.ErrorCode = kerr.LeaderNotAvailable.Code
			}
		default:
			missing[*t.Topic], t.ErrorCode = t, kerr.LeaderNotAvailable.Code
			create.Topics = append(create.Topics, kmsg.CreateTopicsRequestTopic{
				Topic: *t.Topic, NumPartitions: b.Config.NumPartitions, ReplicationFactor: b.Config.DefaultReplicationFactor,
			})
		}
	}
	if len(missing) == 0 {
		return
	}
	for _, result := range b.createTopics(ctx, c, create).Body.(*kmsg.CreateTopicsResponse).Topics {
		switch result.ErrorCode {
		case 0, kerr.TopicAlreadyExists.Code, kerr.RequestTimedOut.Code, kerr.ThrottlingQuotaExceeded.Code:
		default:
			missing[result.Topic].ErrorCode = result.ErrorCode
		}
	}
}

// topicView describes topics to the clients of one listener.
type topicView struct {
	image    *metadata.Image
	listener string
	version  int16
}

func (v topicView) describeNames(rights acl.Rights, asked []kmsg.MetadataRequestTopic) (topics []kmsg.MetadataResponseTopic) {
	topics = slices.Grow(topics, len(asked))
	seen := make(map[string]bool, len(asked))
	for _, a := range asked {
		name := *a.Topic
		if seen[name] {
			continue
		}
		seen[name] = true
		if err := authorizeTopic(rights, kmsg.ACLOperationDescribe, name); err != nil {
			topics = append(topics, topicError(&name, [16]byte{}, err))
		} else if t := v.image.TopicNamed(name); t != nil {
			topics = append(topics, v.describe(t))
		} else if err := metadata.CheckTopicName(name); err != nil {
			topics = append(topics, topicError(&name, [16]byte{}, err))
		} else {
			topics = append(topics, topicError(&name, [16]byte{}, kerr.UnknownTopicOrPartition))
		}
	}
	return topics
}

// describeIDs ignores the topics asked for by name, as Kafka does once any is asked for by id.
func (v topicView) describeIDs(rights acl.Rights, asked []kmsg.MetadataRequestTopic) (topics []kmsg.MetadataResponseTopic) {
	seen := map[metadata.UUID]bool{{}: true}
	for _, a := range asked {
		if seen[a.TopicID] {
			continue
		}
		seen[a.TopicID] = true
		if err := authorizeTopicID(rights, kmsg.ACLOperationDescribe, v.image, a.TopicID); err != nil {
			topics = append(topics, topicError(nil, a.TopicID, err))
		} else if t := v.image.Topic(a.TopicID); t != nil {
			topics = append(topics, v.describe(t))
		} else {
			topics = append(topics, topicError(nil, a.TopicID, kerr.UnknownTopicID))
		}
	}
	return topics
}

func topicError(name *string, id [16]byte, err error) kmsg.MetadataResponseTopic {
	out := kmsg.NewMetadataResponseTopic()
	out.Topic, out.TopicID, out.ErrorCode, out.IsInternal = name, id, errcode.Of(err), metadata.IsInternal(deref(name))
	return out
}

func (v topicView) describe(t *metadata.Topic) kmsg.MetadataResponseTopic {
	out := topicError(&t.Name, t.ID, nil)
	out.Partitions = make([]kmsg.MetadataResponseTopicPartition, 0, t.Len())
	for p := range t.Partitions() {
		out.Partitions = append(out.Partitions, v.describePartition(p))
	}
	return out
}

func (v topicView) describePartition(p *metadata.Partition) kmsg.MetadataResponseTopicPartition {
	out := kmsg.MetadataResponseTopicPartition{
		Partition: p.ID.Index, Leader: int32(p.Leader), LeaderEpoch: int32(p.LeaderEpoch),
		Replicas: metadata.Int32s(p.Replicas), ISR: metadata.Int32s(p.ISR),
	}
	offline := func(id int32) bool { return !reachable(v.image.Broker(ids.Node(id)), v.listener) }
	for _, id := range out.Replicas {
		if offline(id) {
			out.OfflineReplicas = append(out.OfflineReplicas, id)
		}
	}
	if v.version == 0 && len(out.OfflineReplicas) > 0 {
		out.ErrorCode = kerr.ReplicaNotAvailable.Code
		out.Replicas, out.ISR = slices.DeleteFunc(out.Replicas, offline), slices.DeleteFunc(out.ISR, offline)
	}
	if offline(out.Leader) {
		out.Leader, out.ErrorCode = -1, kerr.LeaderNotAvailable.Code
		if v.version >= 6 && v.image.Broker(p.Leader).IsActive() {
			out.ErrorCode = kerr.ListenerNotFound.Code
		}
	}
	return out
}
