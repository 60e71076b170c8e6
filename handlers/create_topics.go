package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
)

// createTopics serves CreateTopics 0-7. It answers once the active brokers know the new topics.
//
//	1: validate-only, and error messages
//	4: -1 for the default partition count and replication factor
//	5: the effective counts and settings in the answer
//	7: topic ids
func (b *Broker) createTopics(ctx context.Context, c *protocol.Call, req *kmsg.CreateTopicsRequest) protocol.Reply {
	return b.forward(ctx, c, req, req.TimeoutMillis, func(code int16, message *string) kmsg.Response {
		resp := kmsg.NewPtrCreateTopicsResponse()
		for _, t := range req.Topics {
			out := kmsg.NewCreateTopicsResponseTopic()
			out.Topic, out.ErrorCode, out.ErrorMessage = t.Topic, code, message
			resp.Topics = append(resp.Topics, out)
		}
		return resp
	})
}
