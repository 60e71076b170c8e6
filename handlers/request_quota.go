package handlers

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol"
)

// withRequestQuota serves every API under request_percentage (KIP-124). A request over the quota is answered at once, with a
// throttle time for which its connection is then not read.
func (b *Broker) withRequestQuota(serve protocol.Handler) protocol.Handler {
	return func(ctx context.Context, c *protocol.Call, req kmsg.Request) (reply protocol.Reply) {
		allowance, limited := b.quotaOf(c, metadata.RequestPercentage)
		if !limited || isExemptFromRequestQuota(c, req) {
			return serve(ctx, c, req)
		}
		worked := c.Measure(func() { reply = serve(ctx, c, req) })
		throttle := b.Quotas.Worked(allowance, worked, time.Now())
		if resp, ok := reply.Body.(throttledResponse); ok {
			other, _ := resp.Throttle()
			resp.SetThrottle(max(other, throttleMillis(throttle)))
		}
		reply.Throttle = max(reply.Throttle, throttle)
		return reply
	}
}

// isExemptFromRequestQuota reports whether a request is another broker's, is part of a first login, or has no response that
// could tell the client of a throttle.
func isExemptFromRequestQuota(c *protocol.Call, req kmsg.Request) bool {
	produce, isProduce := req.(*kmsg.ProduceRequest)
	return isProduce && produce.Acks == 0 || c.AwaitsLogin() || c.FromPeer(kmsg.Key(req.Key()))
}

// throttledResponse is a response that has a throttle time, as nearly all do.
type throttledResponse interface {
	kmsg.Response
	kmsg.ThrottleResponse
	kmsg.SetThrottleResponse
}

// withControllersThrottle returns a reply after which the connection is not read for the throttle time that the controller
// has put in the response, under controller_mutation_rate.
func withControllersThrottle(resp throttledResponse) protocol.Reply {
	throttle, _ := resp.Throttle()
	return protocol.Reply{Body: resp, Throttle: millis(throttle)}
}
