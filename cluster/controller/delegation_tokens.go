package controller

import (
	"context"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
)

// Brokers do not forward clients' requests about tokens as they are, but name each token by its id. A token's HMAC
// therefore never crosses a link of the quorum, which need not be encrypted.

// Every node keeps all tokens in memory. Whoever can log in may create some, so one owner cannot take up all the room.
const (
	MaxDelegationTokens         = 10_000
	MaxDelegationTokensPerOwner = 2000
)

// TokenRequest is a [TokenCreation], a [TokenRenewal] or a [TokenExpiry]. These need format 2.
type TokenRequest interface {
	request
	aboutToken()
}

func (*TokenCreation) aboutToken() {}
func (*TokenRenewal) aboutToken()  {}
func (*TokenExpiry) aboutToken()   {}

func (*TokenCreation) kind() kind { return kindTokenCreation }
func (*TokenRenewal) kind() kind  { return kindTokenRenewal }
func (*TokenExpiry) kind() kind   { return kindTokenExpiry }

// ChangeToken returns the token as the request has left it, and a metadata index at which that is committed.
func (c *Client) ChangeToken(ctx context.Context, r TokenRequest) (*metadata.DelegationToken, uint64, error) {
	token := new(metadata.DelegationToken)
	index, err := c.call(ctx, r, token)
	return token, index, err
}

// TokenCreation asks for a new token. The broker chooses the id, so that a retry creates no second token.
type TokenCreation struct {
	// Token has no times yet.
	Token metadata.DelegationToken
	// MaxLifetimeMs shortens the controller's limit, if it is positive.
	MaxLifetimeMs int64
}

// Fields implements [wire.Struct].
func (r *TokenCreation) Fields(c *wire.Codec) {
	c.Nested(&r.Token)
	wire.Int(c, &r.MaxLifetimeMs)
}

func (r *TokenCreation) decide(d *decision) (wire.Struct, error) {
	if created := d.DelegationTokens.Get(r.Token.ID); created != nil {
		return created, nil
	}
	if !d.hasRoomForToken(r.Token.Owner) {
		d.deleteExpiredTokens()
	}
	if !d.hasRoomForToken(r.Token.Owner) || d.cfg.Limits.Heap.Refuses(config.NewState) {
		return nil, kerr.PolicyViolation
	}
	settings, token := d.cfg.Security.DelegationTokens, r.Token
	token.IssuedMs = d.now.UnixMilli()
	token.MaxMs = after(token.IssuedMs, shortened(settings.MaxLifetimeMs, r.MaxLifetimeMs))
	token.ExpiresMs = min(after(token.IssuedMs, settings.RenewalMs), token.MaxMs)
	d.emit(&token)
	d.info("created the delegation token %s for %q at the request of %q", token.ID, token.Owner, token.Requester)
	return &token, nil
}

func (d *decision) hasRoomForToken(owner string) bool {
	owned := 0
	for t := range d.DelegationTokens.All() {
		if t.Owner == owner {
			owned++
		}
	}
	return d.DelegationTokens.Len() < MaxDelegationTokens && owned < MaxDelegationTokensPerOwner
}

// TokenRenewal renews a token for delegation.token.expiry.time.ms, or for its period if that is positive and shorter.
type TokenRenewal struct {
	ID string
	// Caller is the principal who asks.
	Caller   string
	PeriodMs int64
}

// Fields implements [wire.Struct].
func (r *TokenRenewal) Fields(c *wire.Codec) {
	c.String(&r.ID)
	c.String(&r.Caller)
	wire.Int(c, &r.PeriodMs)
}

func (r *TokenRenewal) decide(d *decision) (wire.Struct, error) {
	switch token := d.DelegationTokens.Get(r.ID); {
	case token == nil:
		return nil, kerr.DelegationTokenNotFound
	case token.ExpiredAt(d.now.UnixMilli()):
		return nil, kerr.DelegationTokenExpired
	case !token.RenewableBy(r.Caller):
		return nil, kerr.DelegationTokenOwnerMismatch
	default:
		return d.expireTokenAfter(*token, shortened(d.cfg.Security.DelegationTokens.RenewalMs, r.PeriodMs)), nil
	}
}

// TokenExpiry makes a token expire after its period, or deletes it if the period is negative. As in Kafka, only the
// token's maximum lifetime limits the period.
type TokenExpiry TokenRenewal

// Fields implements [wire.Struct].
func (r *TokenExpiry) Fields(c *wire.Codec) { (*TokenRenewal)(r).Fields(c) }

func (r *TokenExpiry) decide(d *decision) (wire.Struct, error) {
	switch token := d.DelegationTokens.Get(r.ID); {
	case token == nil:
		return nil, kerr.DelegationTokenNotFound
	case !token.RenewableBy(r.Caller):
		return nil, kerr.DelegationTokenOwnerMismatch
	case r.PeriodMs < 0:
		d.emit(&metadata.DelegationTokenRemoved{ID: r.ID})
		d.info("deleted the delegation token %s of %q", token.ID, token.Owner)
		deleted := *token
		deleted.ExpiresMs = d.now.UnixMilli()
		return &deleted, nil
	case token.ExpiredAt(d.now.UnixMilli()):
		return nil, kerr.DelegationTokenExpired
	default:
		return d.expireTokenAfter(*token, r.PeriodMs), nil
	}
}

func (d *decision) expireTokenAfter(token metadata.DelegationToken, periodMs int64) *metadata.DelegationToken {
	token.ExpiresMs = min(after(d.now.UnixMilli(), periodMs), token.MaxMs)
	d.emit(&token)
	return &token
}

func (d *decision) deleteExpiredTokens() {
	for token := range d.DelegationTokens.All() {
		if token.ExpiredAt(d.now.UnixMilli()) {
			d.emit(&metadata.DelegationTokenRemoved{ID: token.ID})
			d.info("deleted the delegation token %s of %q, which has expired", token.ID, token.Owner)
		}
	}
}

// checkTokens deletes the expired tokens, if that is due. The controller wakes often enough without a timer for this.
func (t *term) checkTokens(d *decision) {
	if now := d.now.UnixMilli(); now >= t.checkTokensAtMs {
		t.checkTokensAtMs = after(now, t.Config.Security.DelegationTokens.CheckIntervalMs)
		d.deleteExpiredTokens()
	}
}

// shortened returns the period that a client has asked for, within a limit. A period that is not positive asks for the limit.
func shortened(limitMs, askedMs int64) int64 {
	if askedMs > 0 {
		return min(limitMs, askedMs)
	}
	return limitMs
}

// after adds a period that is not negative to a time. A sum that would overflow is the greatest time.
func after(timeMs, periodMs int64) int64 { return timeMs + min(periodMs, math.MaxInt64-timeMs) }
