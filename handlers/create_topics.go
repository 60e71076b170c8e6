package handlers

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/security/acl"
)

// createTopics serves CreateTopics 0-7. It answers once the active brokers know the new topics.
//
//	1: validate-only, and error messages
//	4: -1 for the default partition count and replication factor
//	5: the effective counts and settings in the answer
//	6: THROTTLING_QUOTA_EXCEEDED (KIP-599)
//	7: topic ids
func (b *Broker) createTopics(ctx context.Context, c *protocol.Call, req *kmsg.CreateTopicsRequest) protocol.Reply {
	var refused []kmsg.CreateTopicsResponseTopic
	rights, named := b.rightsOf(c), countByKey(req.Topics, func(t kmsg.CreateTopicsRequestTopic) string { return t.Topic })
	req.Topics = slices.DeleteFunc(req.Topics, func(t kmsg.CreateTopicsRequestTopic) bool {
		err := cmp.Or(checkNamedOnce(named[t.Topic]), checkCreation(rights, t.Topic))
		if err != nil {
			refused = append(refused, notCreated(t.Topic, err))
		}
		return err != nil
	})
	resp := kmsg.NewPtrCreateTopicsResponse()
	if len(req.Topics) > 0 {
		resp = b.forward(ctx, c, req, req.TimeoutMillis).Body.(*kmsg.CreateTopicsResponse)
	}
	for i := range resp.Topics {
		hideUnauthorized(rights, b.Member.Image(), &resp.Topics[i])
	}
	resp.Topics = append(resp.Topics, distinctBy(refused, func(t kmsg.CreateTopicsResponseTopic) string { return t.Topic })...)
	return withControllersThrottle(resp)
}

func checkCreation(rights acl.Rights, topic string) error {
	switch {
	case topic == metadata.QuorumTopic:
		return errcode.New(kerr.InvalidRequest, "The name %s is reserved.", topic)
	case !mayCreate(rights, topic):
		return errcode.New(kerr.TopicAuthorizationFailed, "This needs the operation CREATE on the topic or on the cluster.")
	}
	return nil
}

func mayCreate(rights acl.Rights, topic string) bool {
	return rights.SeesCluster(kmsg.ACLOperationCreate) || rights.May(kmsg.ACLOperationCreate, kmsg.ACLResourceTypeTopic, topic)
}

func notCreated(name string, err error) kmsg.CreateTopicsResponseTopic {
	out := kmsg.NewCreateTopicsResponseTopic()
	out.Topic, out.ErrorCode, out.ErrorMessage = name, errcode.Of(err), errcode.Message(err)
	out.Configs = []kmsg.CreateTopicsResponseTopicConfig{} // The list is empty and not null, as in Kafka.
	return out
}

// hideUnauthorized removes from the controller's answer what the caller may not describe: the new topic's
// settings, and the name of a topic that it collides with.
func hideUnauthorized(rights acl.Rights, image *metadata.Image, t *kmsg.CreateTopicsResponseTopic) {
	switch t.ErrorCode {
	case 0:
		if !rights.Sees(kmsg.ACLOperationDescribeConfigs, kmsg.ACLResourceTypeTopic, t.Topic) {
			t.ConfigErrorCode, t.NumPartitions, t.ReplicationFactor = kerr.TopicAuthorizationFailed.Code, -1, -1
			t.Configs = []kmsg.CreateTopicsResponseTopicConfig{}
		}
	case kerr.InvalidTopicException.Code:
		if other := image.TopicLike(t.Topic); other != nil && !seesTopic(rights, other.Name) {
			t.ErrorMessage = new("The name collides with another topic's, as '.' and '_' count as one character: choose another.")
		}
	}
}
