package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
)

// electLeaders serves ElectLeaders 0-2.
//
//	1: unclean elections, and an error code for the whole request
func (b *Broker) electLeaders(ctx context.Context, c *protocol.Call, req *kmsg.ElectLeadersRequest) protocol.Reply {
	return b.forwardIfAuthorized(ctx, c, kmsg.ACLOperationAlter, req, req.TimeoutMillis)
}
