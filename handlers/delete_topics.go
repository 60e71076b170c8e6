package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
)

// deleteTopics serves DeleteTopics 0-6.
//
//	3: TOPIC_DELETION_DISABLED
//	5: error messages
//	6: topic ids
func (b *Broker) deleteTopics(ctx context.Context, c *protocol.Call, req *kmsg.DeleteTopicsRequest) protocol.Reply {
	return b.forward(ctx, c, req, req.TimeoutMillis, func(code int16, message *string) kmsg.Response {
		resp := kmsg.NewPtrDeleteTopicsResponse()
		for _, name := range req.TopicNames {
			resp.Topics = append(resp.Topics, kmsg.DeleteTopicsResponseTopic{Topic: &name, ErrorCode: code, ErrorMessage: message})
		}
		for _, t := range req.Topics {
			resp.Topics = append(resp.Topics, kmsg.DeleteTopicsResponseTopic{Topic: t.Topic, TopicID: t.TopicID, ErrorCode: code, ErrorMessage: message})
		}
		return resp
	})
}
