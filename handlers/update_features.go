package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
)

// updateFeatures serves UpdateFeatures 0-2.
//
//	1: upgrade types; validating only
//	2: no result for each feature, since they succeed or fail together
func (b *Broker) updateFeatures(ctx context.Context, c *protocol.Call, req *kmsg.UpdateFeaturesRequest) protocol.Reply {
	if !b.rightsOf(c).MayCluster(kmsg.ACLOperationAlter) {
		return b.refuse(req, kerr.ClusterAuthorizationFailed)
	}
	return b.forward(ctx, c, req, req.TimeoutMillis)
}
