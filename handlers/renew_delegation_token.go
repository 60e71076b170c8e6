package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/protocol"
)

// renewDelegationToken serves RenewDelegationToken 1 and 2. Version 2 is flexible.
func (b *Broker) renewDelegationToken(ctx context.Context, c *protocol.Call, req *kmsg.RenewDelegationTokenRequest) protocol.Reply {
	expiresMs, err := b.moveTokenExpiry(ctx, c, req.HMAC, func(id, caller string) controller.TokenRequest {
		return &controller.TokenRenewal{ID: id, Caller: caller, PeriodMs: req.RenewTimeMillis}
	})
	return protocol.Reply{Body: &kmsg.RenewDelegationTokenResponse{ErrorCode: tokenErrorCode(c, err), ExpiryTimestamp: expiresMs}}
}
