package handlers

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/security/acl"
)

// deleteTopics serves DeleteTopics 0-6.
//
//	3: TOPIC_DELETION_DISABLED
//	5: error messages; THROTTLING_QUOTA_EXCEEDED (KIP-599)
//	6: topic ids
func (b *Broker) deleteTopics(ctx context.Context, c *protocol.Call, req *kmsg.DeleteTopicsRequest) protocol.Reply {
	var refused []kmsg.DeleteTopicsResponseTopic
	image := b.Member.Image()
	if rights := b.ACLs.For(image, c); !rights.SeesCluster(kmsg.ACLOperationDelete) {
		named := countByKey(req.Topics, topicRefOf)
		for _, name := range req.TopicNames {
			named[topicRef{name: name}]++
		}
		answered := map[topicRef]bool{}
		isRefused := func(t kmsg.DeleteTopicsRequestTopic) bool {
			key, name := topicRefOf(t), t.Topic
			var err error
			switch {
			case (t.Topic != nil) == (t.TopicID != metadata.UUID{}):
				err = errcode.New(kerr.InvalidRequest, "Give either a topic's name or its id.")
			case answered[key]:
				return true
			case named[key] > 1:
				answered[key], err = true, checkNamedOnce(named[key])
			default:
				name, err = checkDeletion(rights, image, t)
			}
			if err != nil {
				refused = append(refused, kmsg.DeleteTopicsResponseTopic{
					Topic: name, TopicID: t.TopicID, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
				})
			}
			return err != nil
		}
		req.Topics = slices.DeleteFunc(req.Topics, isRefused)
		req.TopicNames = slices.DeleteFunc(req.TopicNames, func(name string) bool {
			return isRefused(kmsg.DeleteTopicsRequestTopic{Topic: &name})
		})
	}
	resp := kmsg.NewPtrDeleteTopicsResponse()
	if len(req.Topics)+len(req.TopicNames) > 0 {
		resp = b.forward(ctx, c, req, req.TimeoutMillis).Body.(*kmsg.DeleteTopicsResponse)
	}
	resp.Topics = append(resp.Topics, refused...)
	return withControllersThrottle(resp)
}

func topicRefOf(t kmsg.DeleteTopicsRequestTopic) topicRef { return topicRef{deref(t.Topic), t.TopicID} }

// checkDeletion returns why the caller may not delete a topic, and the name that the answer may give.
// Only a caller who may describe a topic learns whether its name exists, or which name an id has.
func checkDeletion(rights acl.Rights, image *metadata.Image, t kmsg.DeleteTopicsRequestTopic) (name *string, _ error) {
	if t.Topic == nil {
		if found := image.Topic(t.TopicID); found != nil && seesTopic(rights, found.Name) {
			name = &found.Name
		}
		return name, authorizeTopicID(rights, kmsg.ACLOperationDelete, image, t.TopicID)
	}
	err := authorizeTopic(rights, kmsg.ACLOperationDelete, *t.Topic)
	switch {
	case err == nil:
		err = authorizeTopic(rights, kmsg.ACLOperationDescribe, *t.Topic)
	case seesTopic(rights, *t.Topic) && image.TopicNamed(*t.Topic) == nil:
		err = kerr.UnknownTopicOrPartition
	}
	return t.Topic, err
}
