package rules

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// exchange is one request on its way past the rules. Like its call, it must not be used in an Await.
type exchange struct {
	set    *Set
	next   protocol.Handler
	broker int32
	image  *metadata.Image // as it was when the request came
	call   *protocol.Call
	req    kmsg.Request
}

func (x *exchange) serve(ctx context.Context) protocol.Reply { return x.next(ctx, x.call, x.req) }

// apply carries out the oldest rule that matches the request. If none does, it serves the request as usual.
func (x *exchange) apply(ctx context.Context, rules []*rule) protocol.Reply {
	if x.call.FromPeer(kmsg.Key(x.req.Key())) {
		return x.serve(ctx)
	}
	for _, r := range rules {
		if !r.concerns(x) {
			continue
		}
		if fetch, ok := x.req.(*kmsg.FetchRequest); ok && x.needsFullFetch(r) {
			if reply, evicted := x.endSession(ctx, fetch); evicted {
				return reply
			}
		}
		if r.Topic != "" && !x.asksFor(r.Topic) {
			continue
		}
		act := x.action(r)
		if act != nil && x.set.claim(r) {
			if acted, ok := ctx.Value(actedKey{}).(*fault.Fault); ok {
				*acted = r.Fault
			}
			x.explain(r)
			return act(ctx, r)
		}
	}
	return x.serve(ctx)
}

// asksFor reports whether the request is about a topic.
func (x *exchange) asksFor(topic string) bool {
	if m, ok := x.req.(*kmsg.MetadataRequest); ok && asksForAll(m) {
		return x.image.TopicNamed(topic) != nil
	}
	if session := x.call.Session(); session != nil && x.req.Key() == kmsg.ShareFetch.Int16() {
		if t := x.image.TopicNamed(topic); t != nil && session.HasTopic(t.ID) {
			return true
		}
	}
	return slices.Contains(slices.Collect(protocol.TopicNames(x.image.TopicName).In(x.req)), topic)
}

func asksForAll(req *kmsg.MetadataRequest) bool {
	return req.Topics == nil || req.Version == 0 && len(req.Topics) == 0
}

// explain lets the list of clients name the rule behind an error.
func (x *exchange) explain(r *rule) {
	if r.Kind == fault.Delay {
		return
	}
	cause := protocol.Cause{Code: r.code, Topic: r.Topic, Text: r.message()}
	if produce, ok := x.req.(*kmsg.ProduceRequest); r.Kind == fault.Drop || ok && produce.Acks == 0 {
		cause.Code = kerr.NetworkException.Code
	}
	x.call.Explain(cause)
}

func (r *rule) message() string { return fmt.Sprintf("Injected by kserve's fault %d.", r.ID) }

// injected returns the error that an error rule puts in responses.
func (r *rule) injected() protocol.ResponseError {
	return protocol.ResponseError{Code: r.code, Message: r.message(), Subject: protocol.Subject{Topic: r.Topic}}
}

// action returns how a rule is carried out, or nil if it cannot be: the response to a request for
// nothing may have no place for an error.
func (x *exchange) action(r *rule) func(context.Context, *rule) protocol.Reply {
	switch r.Kind {
	case fault.Delay:
		return x.delay
	case fault.Drop:
		return x.drop
	}
	byEntry := x.set.apis.RefusesByEntry(x.req, r.injected())
	if req, ok := x.req.(*kmsg.MetadataRequest); ok && byEntry {
		if !asksForAll(req) && len(req.Topics) == 0 {
			return nil
		}
		return x.failMetadata
	}
	if key := kmsg.Key(x.req.Key()); byEntry && (key == kmsg.ShareFetch || key == kmsg.ShareAcknowledge) {
		return x.failInShareSession
	}
	refused := x.set.apis.Refuse(x.req, r.injected())
	if len(slices.Collect(protocol.Errors(protocol.AsSent(refused)))) == 0 {
		return nil
	}
	return func(ctx context.Context, r *rule) protocol.Reply {
		produce, _ := x.req.(*kmsg.ProduceRequest)
		var reply protocol.Reply
		if r.Topic != "" && byEntry {
			reply = x.failTopic(ctx, r, refused)
		} else {
			reply = x.instead(ctx, r, refused)
		}
		if produce != nil && produce.Acks == 0 {
			reply.Body, reply.Close = nil, true // With acks=0, closing the connection is how Kafka reports an error.
		}
		return reply
	}
}

// needsFullFetch reports whether the rule has to know the partitions of a fetch.
func (x *exchange) needsFullFetch(r *rule) bool {
	return r.Topic != "" || r.Kind == fault.Error && x.set.apis.RefusesByEntry(x.req, r.injected())
}

// endSession has a client name all its partitions in every fetch, by means that any broker may use
// (KIP-227): it evicts the session that a fetch continues, and declines one that a fetch asks for.
func (x *exchange) endSession(ctx context.Context, req *kmsg.FetchRequest) (_ protocol.Reply, evicted bool) {
	const opening, closing = 0, -1
	full := req.Version < 7 || req.SessionEpoch == opening || req.SessionEpoch == closing
	req.SessionEpoch = closing
	if full {
		return protocol.Reply{}, false
	}
	req.Topics, req.ForgottenTopics, req.MaxWaitMillis = nil, nil, 0
	x.serve(ctx) // This closes the session, and reads no records.
	return protocol.Reply{Body: &kmsg.FetchResponse{ErrorCode: kerr.FetchSessionIDNotFound.Code}}, true
}

func (x *exchange) delay(ctx context.Context, r *rule) protocol.Reply {
	set, d := x.set, time.Duration(r.Delay)
	if !r.After {
		open := x.call.Stall(d, r.removed)
		set.delayEnded(r)
		if !open {
			return protocol.Reply{Close: true}
		}
		return x.serve(ctx)
	}
	reply := x.serve(ctx)
	await := reply.Await
	if await == nil {
		x.call.Stall(d, r.removed)
		set.delayEnded(r)
		return reply
	}
	reply.Await = func(ctx context.Context) bool {
		defer set.delayEnded(r)
		keepOpen := await(ctx)
		select {
		case <-time.After(d):
		case <-r.removed:
		case <-ctx.Done():
		}
		return keepOpen
	}
	return reply
}

func (x *exchange) drop(ctx context.Context, r *rule) protocol.Reply {
	reply := x.instead(ctx, r, nil)
	reply.Close = true
	return reply
}

// instead answers with body in place of the real response. If the rule says After, the request takes effect first.
func (x *exchange) instead(ctx context.Context, r *rule, body kmsg.Response) (reply protocol.Reply) {
	if r.After {
		reply = x.serve(ctx)
		protocol.ReleaseRegions(reply.Records)
	}
	reply.Body, reply.Records = body, nil
	return reply
}

// failTopic takes the answer for the rule's topic from refused, and serves the other topics.
func (x *exchange) failTopic(ctx context.Context, r *rule, refused kmsg.Response) protocol.Reply {
	names := protocol.TopicNames(x.image.TopicName)
	other := func(topic string) bool { return topic != r.Topic }
	names.Keep(refused, func(topic string) bool { return topic == r.Topic })
	if !r.After && names.Keep(x.req, other) == 0 {
		return protocol.Reply{Body: refused}
	}
	if fetch, ok := x.req.(*kmsg.FetchRequest); ok {
		fetch.MaxWaitMillis = 0 // Kafka answers at once if a partition has an error.
	}
	reply := x.serve(ctx)
	body := reply.Body
	if body == nil {
		return reply
	}
	if fetched, ok := body.(*kmsg.FetchResponse); ok && reply.Records != nil {
		var kept []protocol.Region
		for _, t := range fetched.Topics {
			own := reply.Records[:len(t.Partitions)]
			reply.Records = reply.Records[len(own):]
			if other(cmp.Or(t.Topic, names(t.TopicID))) {
				kept = append(kept, own...)
			} else {
				protocol.ReleaseRegions(own)
			}
		}
		for _, t := range refused.(*kmsg.FetchResponse).Topics {
			kept = append(kept, make([]protocol.Region, len(t.Partitions))...)
		}
		reply.Records = kept
	}
	return reply.WhenComplete(func(bool) {
		names.Keep(body, other)
		protocol.AddTopics(body, refused)
	})
}

// failInShareSession has the handler fail the partitions, so that the consumer's session goes on.
func (x *exchange) failInShareSession(ctx context.Context, r *rule) protocol.Reply {
	err := errcode.New(kerr.TypedErrorForCode(r.code), "%s", r.message())
	reply := x.serve(protocol.WithRefusal(ctx, protocol.Refusal{Topic: r.Topic, Err: err, After: r.After}))
	for e := range protocol.Errors(reply.Body) {
		if !e.OfPartition { // The handler has refused the whole request, before it came to the partitions.
			return protocol.Reply{Body: x.set.apis.Refuse(x.req, r.injected())}
		}
	}
	return reply
}

// failMetadata fails topics, but lists the brokers, without which a client could not ask again.
func (x *exchange) failMetadata(ctx context.Context, r *rule) protocol.Reply {
	req := x.req.(*kmsg.MetadataRequest)
	fails := func(name *string, id [16]byte) bool {
		return r.Topic == "" || name != nil && *name == r.Topic || x.image.TopicName(id) == r.Topic
	}
	failed := func(name *string, id [16]byte) kmsg.MetadataResponseTopic {
		t := kmsg.NewMetadataResponseTopic()
		t.ErrorCode, t.Topic, t.TopicID = r.code, name, id
		return t
	}
	var unserved []kmsg.MetadataResponseTopic // These are taken out of the request, so that they are not created.
	if !r.After && !asksForAll(req) {
		req.Version = max(req.Version, 1) // In version 0, an empty list would mean all topics.
		req.Topics = slices.DeleteFunc(req.Topics, func(t kmsg.MetadataRequestTopic) bool {
			if fails(t.Topic, t.TopicID) {
				unserved = append(unserved, failed(t.Topic, t.TopicID))
			}
			return fails(t.Topic, t.TopicID)
		})
	}
	reply := x.serve(ctx)
	if resp, ok := reply.Body.(*kmsg.MetadataResponse); ok {
		for i, t := range resp.Topics {
			if fails(t.Topic, t.TopicID) {
				resp.Topics[i] = failed(t.Topic, t.TopicID)
			}
		}
		resp.Topics = append(resp.Topics, unserved...)
	}
	return reply
}
