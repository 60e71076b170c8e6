package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
)

// alterClientQuotas serves AlterClientQuotas 0-1, which differ only in their encoding.
func (b *Broker) alterClientQuotas(ctx context.Context, c *protocol.Call, req *kmsg.AlterClientQuotasRequest) protocol.Reply {
	refuse := func(code int16, message *string) kmsg.Response {
		resp := kmsg.NewPtrAlterClientQuotasResponse()
		for _, entry := range req.Entries {
			out := kmsg.AlterClientQuotasResponseEntry{ErrorCode: code, ErrorMessage: message}
			for _, part := range entry.Entity {
				out.Entity = append(out.Entity, kmsg.AlterClientQuotasResponseEntryEntity{Type: part.Type, Name: part.Name})
			}
			resp.Entries = append(resp.Entries, out)
		}
		return resp
	}
	if !b.ACLs.For(b.Member.Image(), c).MayCluster(kmsg.ACLOperationAlterConfigs) {
		return protocol.Reply{Body: refuse(kerr.ClusterAuthorizationFailed.Code, new("Altering quotas needs AlterConfigs on the cluster."))}
	}
	return b.forward(ctx, c, req, untimed, refuse)
}
