package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
)

// deleteACLs serves DeleteAcls 1-3. It answers with what each filter matched.
//
//	3: the resource type USER
func (b *Broker) deleteACLs(ctx context.Context, c *protocol.Call, req *kmsg.DeleteACLsRequest) protocol.Reply {
	return b.alterACLs(ctx, c, req)
}
