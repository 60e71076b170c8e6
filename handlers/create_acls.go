package handlers

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
)

// createACLs serves CreateAcls 1-3. It answers once the active brokers enforce the new ACLs.
//
//	3: the resource type USER
func (b *Broker) createACLs(ctx context.Context, c *protocol.Call, req *kmsg.CreateACLsRequest) protocol.Reply {
	return b.alterACLs(ctx, c, req, func(code int16, message *string) kmsg.Response {
		return &kmsg.CreateACLsResponse{Results: slices.Repeat([]kmsg.CreateACLsResponseResult{{ErrorCode: code, ErrorMessage: message}}, len(req.Creations))}
	})
}
