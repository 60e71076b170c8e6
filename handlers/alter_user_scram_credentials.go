package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
)

// alterUserScramCredentials serves AlterUserScramCredentials 0.
func (b *Broker) alterUserScramCredentials(ctx context.Context, c *protocol.Call, req *kmsg.AlterUserSCRAMCredentialsRequest) protocol.Reply {
	refuse := func(code int16, message *string) kmsg.Response {
		resp, answered := &kmsg.AlterUserSCRAMCredentialsResponse{}, map[string]bool{}
		answer := func(user string) {
			if !answered[user] {
				answered[user] = true
				resp.Results = append(resp.Results, kmsg.AlterUserSCRAMCredentialsResponseResult{User: user, ErrorCode: code, ErrorMessage: message})
			}
		}
		for _, deletion := range req.Deletions {
			answer(deletion.Name)
		}
		for _, upsertion := range req.Upsertions {
			answer(upsertion.Name)
		}
		return resp
	}
	if !b.ACLs.For(b.Member.Image(), c).MayCluster(kmsg.ACLOperationAlter) {
		return protocol.Reply{Body: refuse(kerr.ClusterAuthorizationFailed.Code, new("Changing credentials needs Alter on the cluster."))}
	}
	return b.forward(ctx, c, req, untimed, refuse)
}
