package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol"
)

// describeUserScramCredentials serves DescribeUserScramCredentials 0. It knows only the stored
// credentials, and not the users in a broker's settings.
func (b *Broker) describeUserScramCredentials(
	_ context.Context, c *protocol.Call, req *kmsg.DescribeUserSCRAMCredentialsRequest,
) protocol.Reply {
	image, resp := b.Member.Image(), &kmsg.DescribeUserSCRAMCredentialsResponse{ErrorMessage: new("")}
	if !b.ACLs.For(image, c).MayCluster(kmsg.ACLOperationDescribe) {
		resp.ErrorCode = kerr.ClusterAuthorizationFailed.Code
		resp.ErrorMessage = new("Describing credentials needs Describe on the cluster.")
		for range req.Users { // Kafka leaves the names out of these results too.
			resp.Results = append(resp.Results, kmsg.DescribeUserSCRAMCredentialsResponseResult{ErrorCode: resp.ErrorCode})
		}
		return protocol.Reply{Body: resp}
	}
	var users []string
	asked := map[string]int{}
	for _, user := range req.Users {
		asked[user.Name]++
		if asked[user.Name] == 1 {
			users = append(users, user.Name)
		}
	}
	if len(users) == 0 {
		for id := range image.Credentials.All() {
			if len(users) == 0 || users[len(users)-1] != id.User {
				users = append(users, id.User)
			}
		}
	}
	for _, user := range users {
		resp.Results = append(resp.Results, describeCredentials(image.Credentials, user, asked[user] > 1))
	}
	return protocol.Reply{Body: resp}
}

func describeCredentials(stored metadata.Credentials, user string, repeated bool) kmsg.DescribeUserSCRAMCredentialsResponseResult {
	result := kmsg.DescribeUserSCRAMCredentialsResponseResult{User: user, ErrorMessage: new("")}
	if repeated {
		result.ErrorCode, result.ErrorMessage = kerr.DuplicateResource.Code, new("The request names the user twice.")
		return result
	}
	for _, mechanism := range []metadata.Scram{metadata.ScramSHA256, metadata.ScramSHA512} {
		if credential, ok := stored.Get(metadata.CredentialID{User: user, Mechanism: mechanism}); ok {
			result.CredentialInfos = append(result.CredentialInfos,
				kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo{
					Mechanism: int8(mechanism), Iterations: credential.Iterations,
				})
		}
	}
	if result.CredentialInfos == nil {
		result.ErrorCode, result.ErrorMessage = kerr.ResourceNotFound.Code, new("The user has no stored credential.")
	}
	return result
}
