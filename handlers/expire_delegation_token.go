package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/protocol"
)

// expireDelegationToken serves ExpireDelegationToken 1 and 2. Version 2 is flexible.
func (b *Broker) expireDelegationToken(ctx context.Context, c *protocol.Call, req *kmsg.ExpireDelegationTokenRequest) protocol.Reply {
	expiresMs, err := b.moveTokenExpiry(ctx, c, req.HMAC, func(id, caller string) controller.TokenRequest {
		return &controller.TokenExpiry{ID: id, Caller: caller, PeriodMs: req.ExpiryPeriodMillis}
	})
	return protocol.Reply{Body: &kmsg.ExpireDelegationTokenResponse{ErrorCode: tokenErrorCode(c, err), ExpiryTimestamp: expiresMs}}
}
