package handlers

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/security/quota"
)

// From these versions on, a client is answered at once and is meant to pause by itself (KIP-219).
// An older one expects the answer to be late.
const clientThrottledProduce, clientThrottledFetch = 6, 8

// quotaOf returns the quota that applies to a call, if there is one.
func (b *Broker) quotaOf(c *protocol.Call, key metadata.QuotaKey) (quota.Allowance, bool) {
	quotas := b.Member.Image().Quotas
	if quotas.Empty() || c.Node {
		return quota.Allowance{}, false
	}
	return quota.Find(quotas, key, c.Principal, c.ClientID)
}

// produceWithQuota is produce under producer_byte_rate.
func (b *Broker) produceWithQuota(ctx context.Context, c *protocol.Call, req *kmsg.ProduceRequest) protocol.Reply {
	allowance, limited := b.quotaOf(c, metadata.ProducerByteRate)
	if !limited {
		return b.produce(ctx, c, req)
	}
	// With acks=0 the producer has no timeout and does not retry, so it may wait for longer.
	// The call is not released for the wait:
	// its records are still needed, and must be written even if the client has left by then.
	turn := b.Quotas.QueueWrite(allowance, c.Remote, c.Size, req.Acks == 0, time.Now())
	var waited bool
	c.Idle(func() { waited = sleep(ctx, turn.Wait) })
	b.Quotas.EndWait(turn)
	if turn.Refused || !waited {
		// After an error code, the produces behind this one would overtake its retry.
		return protocol.Reply{Close: true}
	}

	now := time.Now()
	throttle := b.Quotas.Wrote(allowance, c.Remote, c.Size, now)
	reply := b.produce(ctx, c, req)
	if throttle > 0 {
		size := c.Size // The call is no longer valid when the client leaves.
		reply.Throttle, reply.OnClientLeft = throttle, func() { b.Quotas.ClosedWhileThrottled(allowance, size, time.Now()) }
	}
	resp, answered := reply.Body.(*kmsg.ProduceResponse)
	if !answered || throttle == 0 {
		return reply
	}
	resp.ThrottleMillis = throttleMillis(throttle)
	if req.Version < clientThrottledProduce {
		awaitReplicas := reply.Await
		reply.Await = func(ctx context.Context) bool {
			keepOpen := awaitReplicas == nil || awaitReplicas(ctx)
			sleep(ctx, time.Until(now.Add(throttle)))
			return keepOpen
		}
	}
	return reply
}

// fetchWithQuota is fetch under consumer_byte_rate. A session counts records as sent once they are in
// a response, so all limiting happens before the fetch.
func (b *Broker) fetchWithQuota(ctx context.Context, c *protocol.Call, req *kmsg.FetchRequest) protocol.Reply {
	allowance, limited := b.quotaOf(c, metadata.ConsumerByteRate)
	readsNothing := len(req.Topics) == 0 && req.SessionEpoch <= 0 // Such a fetch only closes a session.
	// Followers have no quota. A client that only claims to be one gains nothing, since fetch refuses it.
	if !limited || readsNothing || replica.IsFollowers(req) {
		return b.fetch(ctx, c, req)
	}
	wait, most := b.Quotas.ReserveRead(allowance, time.Now())
	defer b.Quotas.ReleaseRead(allowance, most)
	if wait > 0 {
		// Consumers that share a quota take turns by waiting here. If they were answered without records,
		// some might never come back at a moment when the quota is free.
		if wait > quota.MaxHold || !c.Park() || !sleep(ctx, wait) {
			return throttledFetch(ctx, c, req, withoutRecords(req), wait)
		}
		req.MaxWaitMillis = max(req.MaxWaitMillis, throttleMillis(wait)) - throttleMillis(wait)
	}
	req.MaxBytes, req.MinBytes = min(req.MaxBytes, most), min(req.MinBytes, max(most, 1))
	reply, bytes := b.fetch(ctx, c, req), 0
	for _, records := range reply.Records {
		if records != nil {
			bytes += records.Len()
		}
	}
	return throttledFetch(ctx, c, req, reply, b.Quotas.Read(allowance, bytes, time.Now()))
}

// withoutRecords answers a fetch without looking at it. A session has then missed the request's
// changes, so its client is told to start another.
func withoutRecords(req *kmsg.FetchRequest) protocol.Reply {
	resp := kmsg.NewPtrFetchResponse()
	if req.SessionEpoch > 0 {
		resp.ErrorCode = kerr.InvalidFetchSessionEpoch.Code
	}
	return protocol.Reply{Body: resp}
}

func throttledFetch(
	ctx context.Context, c *protocol.Call, req *kmsg.FetchRequest, reply protocol.Reply, throttle time.Duration,
) protocol.Reply {
	if resp, answered := reply.Body.(*kmsg.FetchResponse); answered {
		resp.ThrottleMillis = throttleMillis(throttle)
	}
	if req.Version >= clientThrottledFetch {
		reply.Throttle = max(reply.Throttle, throttle)
	} else if throttle > 0 {
		c.Release()
		sleep(ctx, throttle)
	}
	return reply
}

// throttleMillis rounds up, so that a client which pauses for that long has paused for long enough.
func throttleMillis(d time.Duration) int32 {
	return int32((d + time.Millisecond - 1) / time.Millisecond)
}

// sleep waits, and reports whether the time passed before the context ended.
func sleep(ctx context.Context, d time.Duration) bool {
	if d <= 0 {
		return true
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
