package intercept

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/protocol"
)

// obey serves the request as the oldest rule that matches it says.
func (x *exchange) obey(ctx context.Context, rules []*rule) protocol.Reply {
	if x.betweenBrokers() {
		return x.serve(ctx)
	}
	for _, r := range rules {
		if !r.concerns(x) {
			continue
		}
		if fetch, ok := x.req.(*kmsg.FetchRequest); ok && r.needsFullFetch(fetch) {
			if reply, evicted := x.endSession(ctx, fetch); evicted {
				return reply
			}
		}
		if r.Topic != "" && !x.names.asksFor(x.req, r.Topic) {
			continue
		}
		act := x.action(r)
		if act != nil && x.point.claim(r) {
			x.acted = r
			x.explain(r)
			return act(ctx, r)
		}
	}
	return x.serve(ctx)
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

// action returns how a rule is carried out, or nil if it cannot be: the response to a request for
// nothing may have no place for an error.
func (x *exchange) action(r *rule) func(context.Context, *rule) protocol.Reply {
	switch r.Kind {
	case fault.Delay:
		return x.delay
	case fault.Drop:
		return x.drop
	}
	how := refusal{r.code, r.message(), depthOf(x.req, r.code, r.Topic != "")}
	if req, ok := x.req.(*kmsg.MetadataRequest); ok && how.depth == inner {
		if !asksForAll(req) && len(req.Topics) == 0 {
			return nil
		}
		return x.failMetadata
	}
	refused := how.answer(x.req)
	if len(errorsIn(asSent(refused))) == 0 {
		return nil
	}
	return func(ctx context.Context, r *rule) protocol.Reply {
		produce, _ := x.req.(*kmsg.ProduceRequest)
		var reply protocol.Reply
		if r.Topic != "" && how.depth == inner {
			reply = x.failTopic(ctx, r, refused)
		} else {
			reply = x.instead(ctx, r, refused)
		}
		if produce != nil && produce.Acks == 0 {
			reply.Body, reply.Close = nil, true // as in Kafka, which has no other way to tell
		}
		return reply
	}
}

// needsFullFetch reports whether the rule has to know the partitions of a fetch.
func (r *rule) needsFullFetch(req *kmsg.FetchRequest) bool {
	return r.Topic != "" || r.Kind == fault.Error && depthOf(req, r.code, false) == inner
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
	x.serve(ctx) // frees the session's slot, and reads nothing
	return protocol.Reply{Body: &kmsg.FetchResponse{ErrorCode: kerr.FetchSessionIDNotFound.Code}}, true
}

func (x *exchange) delay(ctx context.Context, r *rule) protocol.Reply {
	point, d := x.point, time.Duration(r.Delay)
	if !r.After {
		open := x.call.Stall(d, r.removed)
		point.delayed(r)
		if !open {
			return protocol.Reply{Close: true}
		}
		return x.serve(ctx)
	}
	reply := x.serve(ctx)
	await := reply.Await
	if await == nil {
		x.call.Stall(d, r.removed)
		point.delayed(r)
		return reply
	}
	reply.Await = func(ctx context.Context) bool {
		defer point.delayed(r)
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

// instead answers with body, whether or not the rule lets the request take effect.
func (x *exchange) instead(ctx context.Context, r *rule, body kmsg.Response) (reply protocol.Reply) {
	if r.After {
		reply = x.serve(ctx)
		release(reply.Records)
	}
	reply.Body, reply.Records = body, nil
	return reply
}

// failTopic takes the answer for the rule's topic from refused, and serves the other topics.
func (x *exchange) failTopic(ctx context.Context, r *rule, refused kmsg.Response) protocol.Reply {
	names, other := x.names, func(topic string) bool { return topic != r.Topic }
	names.keep(refused, func(topic string) bool { return topic == r.Topic })
	if !r.After && names.keep(x.req, other) == 0 {
		return protocol.Reply{Body: refused}
	}
	if fetch, ok := x.req.(*kmsg.FetchRequest); ok {
		fetch.MaxWaitMillis = 0 // Kafka does not sit on an error
	}
	reply := x.serve(ctx)
	body := reply.Body
	if body == nil {
		return reply
	}
	if fetched, ok := body.(*kmsg.FetchResponse); ok && reply.Records != nil {
		var kept []protocol.Region
		for i, t := range fetched.Topics {
			own := reply.Records[:len(t.Partitions)]
			reply.Records = reply.Records[len(own):]
			if other(names.ofEntry(structOf(fetched).FieldByName("Topics").Index(i))) {
				kept = append(kept, own...)
			} else {
				release(own)
			}
		}
		for _, t := range refused.(*kmsg.FetchResponse).Topics {
			kept = append(kept, make([]protocol.Region, len(t.Partitions))...)
		}
		reply.Records = kept
	}
	return whenAnswered(reply, func(bool) {
		names.keep(body, other)
		addTopics(structOf(body), structOf(refused))
	})
}

// failMetadata fails topics, but lists the brokers, without which a client could not ask again.
func (x *exchange) failMetadata(ctx context.Context, r *rule) protocol.Reply {
	req := x.req.(*kmsg.MetadataRequest)
	fails := func(name *string, id [16]byte) bool {
		return r.Topic == "" || name != nil && *name == r.Topic || x.names.ofID(id) == r.Topic
	}
	failed := func(name *string, id [16]byte) kmsg.MetadataResponseTopic {
		t := kmsg.NewMetadataResponseTopic()
		t.ErrorCode, t.Topic, t.TopicID = r.code, name, id
		return t
	}
	var unserved []kmsg.MetadataResponseTopic // and so not created
	if !r.After && !asksForAll(req) {
		req.Version = max(req.Version, 1) // where an empty list is none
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

func release(regions []protocol.Region) {
	for _, r := range regions {
		if r != nil {
			r.Release()
		}
	}
}
