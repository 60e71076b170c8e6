package handlers

import (
	"context"
	"crypto/hmac"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// noTokenTime stands for each time in the response to a request that the caller may not make.
const noTokenTime = -1

// checkTokenCaller refuses a caller who has not proved who they are. It also refuses one who has logged in with a
// token, who could otherwise stay in for ever by creating one token after another.
func checkTokenCaller(c *protocol.Call) error {
	switch {
	case c.Delegated:
		return errcode.New(kerr.DelegationTokenRequestNotAllowed,
			"The client has logged in with a delegation token: to manage tokens, log in as a user.")
	case c.Principal == protocol.Anonymous && !c.Node:
		return errcode.New(kerr.DelegationTokenRequestNotAllowed,
			"The client is anonymous: to manage tokens, log in with SASL or show a client certificate.")
	}
	return nil
}

// checkTokensEnabled refuses a client's request unless this broker has a key, and every node can read tokens' records.
// A reset, which calls as a node, can delete the tokens that are left from a time when there was a key.
func (b *Broker) checkTokensEnabled(c *protocol.Call) error {
	switch {
	case b.tokenKey() == "" && !c.Node:
		return errcode.New(kerr.DelegationTokenAuthDisabled,
			"Delegation tokens are switched off: give every broker the same %s.", config.DelegationTokenKey)
	case b.Member.Image().Format() < metadata.Format2:
		return errcode.New(kerr.UnsupportedVersion, "Some node runs a release without delegation tokens: upgrade every node.")
	}
	return nil
}

func (b *Broker) tokenKey() config.TokenKey { return b.Config.Security.DelegationTokens.Key }

// moveTokenExpiry renews or expires the token that has an HMAC, and returns when the token now expires. request makes
// the controller's request from the token's id and the caller's principal.
func (b *Broker) moveTokenExpiry(
	ctx context.Context, c *protocol.Call, mac []byte, request func(id, caller string) controller.TokenRequest,
) (expiresMs int64, _ error) {
	if err := checkTokenCaller(c); err != nil {
		return noTokenTime, err
	}
	token, err := b.findToken(c, mac)
	if err != nil {
		return 0, err
	}
	caller := c.Principal
	if c.Node {
		caller = token.Owner
	}
	token, err = b.changeToken(ctx, c, request(token.ID, caller))
	if err != nil {
		return 0, err
	}
	return token.ExpiresMs, nil
}

func (b *Broker) findToken(c *protocol.Call, mac []byte) (*metadata.DelegationToken, error) {
	if err := b.checkTokensEnabled(c); err != nil {
		return nil, err
	}
	for token := range b.Member.Image().DelegationTokens.All() {
		if hmac.Equal(b.tokenKey().HMAC(token.ID), mac) {
			return token, nil
		}
	}
	return nil, errcode.New(kerr.DelegationTokenNotFound,
		"No token has this HMAC: it has been deleted, or the brokers differ in %s.", config.DelegationTokenKey)
}

// changeToken has the controller decide a request, and returns the token as that has left it.
func (b *Broker) changeToken(ctx context.Context, c *protocol.Call, req controller.TokenRequest) (*metadata.DelegationToken, error) {
	c.Release()
	ctx, cancel := context.WithTimeout(ctx, millis(defaultTimeoutMillis))
	defer cancel()
	token, err := b.Member.ChangeToken(ctx, req)
	if err != nil && ctx.Err() != nil {
		return nil, errNoController
	}
	return token, err
}

// tokenErrorCode returns the code of an error. Responses about tokens have no room for a message, so only the operator
// is told the cause.
func tokenErrorCode(c *protocol.Call, err error) int16 {
	if message := errcode.Message(err); message != nil {
		c.Explain(protocol.Cause{Code: errcode.Of(err), Text: *message})
	}
	return errcode.Of(err)
}

// joinPrincipal writes a principal as ACLs and tokens hold it.
func joinPrincipal(kind, name string) string { return kind + ":" + name }

// splitPrincipal returns a principal's type and name, which Kafka's messages about tokens hold apart.
func splitPrincipal(principal string) (kind, name string) {
	kind, name, _ = strings.Cut(principal, ":")
	return kind, name
}
