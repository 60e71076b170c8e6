package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// alterUserScramCredentials serves AlterUserScramCredentials 0.
func (b *Broker) alterUserScramCredentials(
	ctx context.Context, c *protocol.Call, req *kmsg.AlterUserSCRAMCredentialsRequest,
) protocol.Reply {
	if !b.rightsOf(c).MayCluster(kmsg.ACLOperationAlter) {
		return b.refuse(req, errcode.New(kerr.ClusterAuthorizationFailed, "Changing credentials needs Alter on the cluster."))
	}
	return b.forward(ctx, c, req, defaultTimeoutMillis)
}
