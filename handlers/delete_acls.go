package handlers

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
)

// deleteACLs serves DeleteAcls 1-3. It answers with what each filter matched.
//
//	3: the resource type USER
func (b *Broker) deleteACLs(ctx context.Context, c *protocol.Call, req *kmsg.DeleteACLsRequest) protocol.Reply {
	return b.alterACLs(ctx, c, req, func(code int16, message *string) kmsg.Response {
		return &kmsg.DeleteACLsResponse{Results: slices.Repeat([]kmsg.DeleteACLsResponseResult{{ErrorCode: code, ErrorMessage: message}}, len(req.Filters))}
	})
}
