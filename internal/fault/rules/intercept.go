// Package intercept stands between a broker's connections and its handlers. It applies the fault
// rules and feeds the trace, and costs one atomic load while there is neither.
//
// Both have to understand every API, so they read kmsg's structures by reflection, and rely on a
// field's name meaning the same everywhere. The tests walk all APIs and versions to hold that true.
//
// It is part of the broker's insides and may change in any release.
package intercept

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol"
)

// Interceptor is shared by the brokers of a process. Its zero value is ready, and it is safe for concurrent use.
type Interceptor struct {
	active atomic.Pointer[active] // nil while there is no rule and no trace

	mu     sync.Mutex
	rules  []*rule // oldest first; a spent one stays while it still delays a request
	traces []*Trace
}

// active is what requests have to pass. It never changes.
type active struct {
	rules  []*rule
	traces []*Trace
}

// publish makes a change of the rules or traces known to requests. The caller holds p.mu.
func (p *Interceptor) publish() {
	p.rules = slices.DeleteFunc(p.rules, func(r *rule) bool { return r.over && r.delaying == 0 })
	a := &active{slices.DeleteFunc(slices.Clone(p.rules), func(r *rule) bool { return r.over }), slices.Clone(p.traces)}
	if len(a.rules) == 0 && len(a.traces) == 0 {
		a = nil
	}
	p.active.Store(a)
}

// Wrap puts the point in front of every handler of a broker.
func (p *Interceptor) Wrap(mux *protocol.Mux, broker ids.Node, image func() *metadata.Image) {
	mux.Intercept(func(ctx context.Context, c *protocol.Call, req kmsg.Request) protocol.Reply {
		a := p.active.Load()
		if a == nil {
			return mux.Serve(ctx, c, req)
		}
		x := &exchange{point: p, mux: mux, broker: int32(broker), names: names{image()}, call: c, req: req}
		watch := x.watch(a.traces)
		reply := x.obey(ctx, a.rules)
		if watch == nil {
			return reply
		}
		return watch.follow(reply, x.acted)
	})
}

// exchange is one request on its way through the point. Like its call, it is of no use in an Await.
type exchange struct {
	point  *Interceptor
	mux    *protocol.Mux
	broker int32
	names  names
	call   *protocol.Call
	req    kmsg.Request
	acted  *rule // nil unless one did
}

func (x *exchange) serve(ctx context.Context) protocol.Reply { return x.mux.Serve(ctx, x.call, x.req) }

func (x *exchange) betweenBrokers() bool { return x.call.FromPeer(kmsg.Key(x.req.Key())) }

// whenAnswered calls finish once the reply's Body is complete: now, or at the end of its Await.
func whenAnswered(reply protocol.Reply, finish func(keepOpen bool)) protocol.Reply {
	await := reply.Await
	if await == nil {
		finish(true)
		return reply
	}
	reply.Await = func(ctx context.Context) bool {
		keepOpen := await(ctx)
		finish(keepOpen)
		return keepOpen
	}
	return reply
}
