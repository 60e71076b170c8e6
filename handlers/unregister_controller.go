package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
)

// unregisterController serves UnregisterController 0.
func (b *Broker) unregisterController(ctx context.Context, c *protocol.Call, req *kmsg.UnregisterControllerRequest) protocol.Reply {
	return b.forwardIfAuthorized(ctx, c, kmsg.ACLOperationAlter, req, defaultTimeoutMillis)
}
