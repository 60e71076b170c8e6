package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
)

// incrementalAlterConfigs serves IncrementalAlterConfigs 0-1, which differ only in their encoding.
// Unlike in Kafka, any broker takes a request for another's settings.
func (b *Broker) incrementalAlterConfigs(ctx context.Context, c *protocol.Call, req *kmsg.IncrementalAlterConfigsRequest) protocol.Reply {
	return b.forward(ctx, c, req, untimed, func(code int16, message *string) kmsg.Response {
		resp := kmsg.NewPtrIncrementalAlterConfigsResponse()
		for _, r := range req.Resources {
			resp.Resources = append(resp.Resources, kmsg.IncrementalAlterConfigsResponseResource{
				ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: code, ErrorMessage: message,
			})
		}
		return resp
	})
}
