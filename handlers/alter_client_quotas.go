package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// alterClientQuotas serves AlterClientQuotas 0-1, which differ only in their encoding.
func (b *Broker) alterClientQuotas(ctx context.Context, c *protocol.Call, req *kmsg.AlterClientQuotasRequest) protocol.Reply {
	if !b.rightsOf(c).MayCluster(kmsg.ACLOperationAlterConfigs) {
		return b.refuse(req, errcode.New(kerr.ClusterAuthorizationFailed, "Altering quotas needs AlterConfigs on the cluster."))
	}
	return b.forward(ctx, c, req, defaultTimeoutMillis)
}
