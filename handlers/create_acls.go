package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
)

// createACLs serves CreateAcls 1-3. It answers once the active brokers enforce the new ACLs.
//
//	3: the resource type USER
func (b *Broker) createACLs(ctx context.Context, c *protocol.Call, req *kmsg.CreateACLsRequest) protocol.Reply {
	return b.alterACLs(ctx, c, req)
}
