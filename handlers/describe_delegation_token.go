package handlers

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/security/acl"
)

// describeDelegationToken serves DescribeDelegationToken 1 to 3. Version 2 is flexible, and version 3 adds each token's
// requester. A null list of owners asks for all tokens. As in Kafka, a listed principal also matches the tokens that it
// has requested or may renew.
func (b *Broker) describeDelegationToken(_ context.Context, c *protocol.Call, req *kmsg.DescribeDelegationTokenRequest) protocol.Reply {
	resp := kmsg.NewPtrDescribeDelegationTokenResponse()
	if err := cmp.Or(checkTokenCaller(c), b.checkTokensEnabled(c)); err != nil {
		resp.ErrorCode = tokenErrorCode(c, err)
		return protocol.Reply{Body: resp}
	}
	listed := map[string]bool{}
	for _, owner := range req.Owners {
		listed[joinPrincipal(owner.PrincipalType, owner.PrincipalName)] = true
	}
	isListed := func(principal string) bool { return req.Owners == nil || listed[principal] }
	image := b.Member.Image()
	rights := b.ACLs.For(image, c)
	for token := range image.DelegationTokens.All() {
		asked := isListed(token.Owner) || isListed(token.Requester) || slices.ContainsFunc(token.Renewers, isListed)
		if asked && (token.Involves(c.Principal) || seesToken(rights, token)) {
			resp.TokenDetails = append(resp.TokenDetails, b.describeToken(token))
		}
	}
	return protocol.Reply{Body: resp}
}

// seesToken reports whether the ACLs let a caller see somebody else's token, which is enough to log in with it.
func seesToken(r acl.Rights, token *metadata.DelegationToken) bool {
	return r.Sees(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeDelegationToken, token.ID) ||
		r.Sees(kmsg.ACLOperationDescribeTokens, kmsg.ACLResourceTypeUser, token.Owner)
}

func (b *Broker) describeToken(token *metadata.DelegationToken) kmsg.DescribeDelegationTokenResponseTokenDetail {
	detail := kmsg.DescribeDelegationTokenResponseTokenDetail{
		TokenID: token.ID, HMAC: b.tokenKey().HMAC(token.ID),
		IssueTimestamp: token.IssuedMs, ExpiryTimestamp: token.ExpiresMs, MaxTimestamp: token.MaxMs,
	}
	detail.PrincipalType, detail.PrincipalName = splitPrincipal(token.Owner)
	detail.TokenRequesterPrincipalType, detail.TokenRequesterPrincipalName = splitPrincipal(token.Requester)
	for _, principal := range token.Renewers {
		var renewer kmsg.DescribeDelegationTokenResponseTokenDetailRenewer
		renewer.PrincipalType, renewer.PrincipalName = splitPrincipal(principal)
		detail.Renewers = append(detail.Renewers, renewer)
	}
	return detail
}
