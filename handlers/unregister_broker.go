package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
)

// unregisterBroker serves UnregisterBroker 0.
func (b *Broker) unregisterBroker(ctx context.Context, c *protocol.Call, req *kmsg.UnregisterBrokerRequest) protocol.Reply {
	return b.forwardIfAuthorized(ctx, c, kmsg.ACLOperationAlter, req, defaultTimeoutMillis)
}
