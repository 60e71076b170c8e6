package handlers

import (
	"context"
	"errors"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// These bound one token, and with [controller.MaxDelegationTokens] hold all tokens to some 30 MB.
const (
	maxTokenRenewers = 32
	// maxTokenPrincipalBytes is for the owner, the requester and the renewers together. It has room for several long DNs.
	maxTokenPrincipalBytes = 2048
)

// createDelegationToken serves CreateDelegationToken 1 to 3. Version 2 is flexible. From version 3 the caller may
// name another owner, and the response names the requester.
func (b *Broker) createDelegationToken(ctx context.Context, c *protocol.Call, req *kmsg.CreateDelegationTokenRequest) protocol.Reply {
	wanted := metadata.DelegationToken{ID: metadata.NewUUID().String(), Owner: c.Principal, Requester: c.Principal}
	if name := deref(req.OwnerPrincipalName); name != "" {
		wanted.Owner = joinPrincipal(deref(req.OwnerPrincipalType), name)
	}
	for _, renewer := range req.Renewers {
		wanted.Renewers = append(wanted.Renewers, joinPrincipal(renewer.PrincipalType, renewer.PrincipalName))
	}
	resp := kmsg.NewPtrCreateDelegationTokenResponse()
	resp.PrincipalType, resp.PrincipalName = splitPrincipal(wanted.Owner)
	resp.TokenRequesterPrincipalType, resp.TokenRequesterPrincipalName = splitPrincipal(wanted.Requester)
	if err := b.authorizeNewToken(c, &wanted); err != nil {
		resp.ErrorCode = tokenErrorCode(c, err)
		resp.IssueTimestamp, resp.ExpiryTimestamp, resp.MaxTimestamp = noTokenTime, noTokenTime, noTokenTime
		return protocol.Reply{Body: resp}
	}
	token, err := b.createToken(ctx, c, &controller.TokenCreation{Token: wanted, MaxLifetimeMs: req.MaxLifetimeMillis})
	if err != nil {
		resp.ErrorCode = tokenErrorCode(c, err)
		return protocol.Reply{Body: resp}
	}
	resp.TokenID, resp.HMAC = token.ID, b.tokenKey().HMAC(token.ID)
	resp.IssueTimestamp, resp.ExpiryTimestamp, resp.MaxTimestamp = token.IssuedMs, token.ExpiresMs, token.MaxMs
	return protocol.Reply{Body: resp}
}

// authorizeNewToken checks the principals of a token. Everybody who has logged in may create tokens of their own.
func (b *Broker) authorizeNewToken(c *protocol.Call, token *metadata.DelegationToken) error {
	if err := checkTokenCaller(c); err != nil {
		return err
	}
	if token.Owner != c.Principal && !b.rightsOf(c).May(kmsg.ACLOperationCreateTokens, kmsg.ACLResourceTypeUser, token.Owner) {
		return kerr.DelegationTokenAuthorizationFailed
	}
	for _, renewer := range token.Renewers {
		if !strings.HasPrefix(renewer, protocol.UserPrefix) {
			return errcode.New(kerr.InvalidPrincipalType, "A renewer is not a user: write each as User:NAME.")
		}
	}
	return nil
}

func (b *Broker) createToken(ctx context.Context, c *protocol.Call, creation *controller.TokenCreation) (*metadata.DelegationToken, error) {
	if err := b.checkTokensEnabled(c); err != nil {
		return nil, err
	}
	wanted := &creation.Token
	size := len(wanted.Owner) + len(wanted.Requester) + len(strings.Join(wanted.Renewers, ""))
	if len(wanted.Renewers) > maxTokenRenewers || size > maxTokenPrincipalBytes {
		return nil, errcode.New(kerr.PolicyViolation,
			"A token has at most %d renewers, and its principals at most %d bytes together: name fewer.",
			maxTokenRenewers, maxTokenPrincipalBytes)
	}
	token, err := b.changeToken(ctx, c, creation)
	if errors.Is(err, kerr.PolicyViolation) {
		return nil, errcode.New(kerr.PolicyViolation,
			"A cluster holds at most %d tokens, %d for one owner, and fewer if its controller is short of memory: expire some.",
			controller.MaxDelegationTokens, controller.MaxDelegationTokensPerOwner)
	}
	return token, err
}
