package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
)

// createPartitions serves CreatePartitions 0-3, which differ only in their encoding.
func (b *Broker) createPartitions(ctx context.Context, c *protocol.Call, req *kmsg.CreatePartitionsRequest) protocol.Reply {
	return b.forward(ctx, c, req, req.TimeoutMillis, func(code int16, message *string) kmsg.Response {
		resp := kmsg.NewPtrCreatePartitionsResponse()
		for _, t := range req.Topics {
			resp.Topics = append(resp.Topics, kmsg.CreatePartitionsResponseTopic{Topic: t.Topic, ErrorCode: code, ErrorMessage: message})
		}
		return resp
	})
}
