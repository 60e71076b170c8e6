package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// updateFeatures serves UpdateFeatures 0-2.
//
//	1: upgrade types; validating only
//	2: no result for each feature, since they succeed or fail together
func (b *Broker) updateFeatures(ctx context.Context, c *protocol.Call, req *kmsg.UpdateFeaturesRequest) protocol.Reply {
	if !b.ACLs.For(b.Member.Image(), c).MayCluster(kmsg.ACLOperationAlter) {
		return protocol.Reply{Body: &kmsg.UpdateFeaturesResponse{ErrorCode: kerr.ClusterAuthorizationFailed.Code}}
	}
	return b.forward(ctx, c, req, req.TimeoutMillis, func(code int16, message *string) kmsg.Response {
		return &kmsg.UpdateFeaturesResponse{ErrorCode: code, ErrorMessage: message}
	})
}

// checkConsumerProtocol refuses the APIs of KIP-848 while their feature is off.
func checkConsumerProtocol(image *metadata.Image) error {
	if image.Features.Level(metadata.GroupVersion) == 0 {
		return errcode.New(kerr.UnsupportedVersion, "The feature group.version is off: use group.protocol=classic, or upgrade the feature to level 1.")
	}
	return nil
}
