// Package trace streams the requests of a process's brokers, with their responses, to whoever watches. It stands between
// a broker's connections and its fault rules, and costs a request one atomic load while nobody watches.
//
// It is part of the broker's insides and may change in any release.
package trace

import (
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/apierr"
	"github.com/kserve-broker/kserve/internal/fault/rules"
	"github.com/kserve-broker/kserve/protocol"
)

const (
	// maxTraces bounds the memory that unread events can take.
	maxTraces = 16
	// queuedEvents is how far a reader may fall behind before it loses events.
	queuedEvents = 1024
)

// Filter picks requests for a trace. An empty field matches all.
type Filter struct {
	ClientID, API, Topic string
	// Internal adds the requests between brokers.
	Internal bool
	// Errors leaves only the requests that met an error other than a normal step of the protocol, or lost their connection.
	Errors bool
}

// parse refuses a filter that no request could pass.
func (f Filter) parse(apis protocol.Table) (rules.Conditions, error) {
	c, err := rules.ParseConditions(apis, f.API, f.Topic, f.ClientID)
	switch {
	case err != nil:
		return c, err
	case c.Topic != "" && c.API != rules.AnyAPI && !protocol.CanNameTopics(c.API.Request()) && !protocol.CanNameTopics(c.API.Response()):
		return c, apierr.Errorf(apierr.ErrInvalid, "%s names no topic, so the trace would stay empty: leave the topic out", c.APIName())
	case c.NamesBroker() && !f.Internal:
		return c, apierr.Errorf(apierr.ErrInvalid,
			"the client id %.60q is a broker's, so the trace would stay empty: add the requests between brokers", c.ClientID)
	}
	return c, nil
}

// Tracer feeds the traces of all brokers of a process. It is safe for concurrent use.
type Tracer struct {
	apis   protocol.Table
	active atomic.Pointer[[]*Trace] // a copy of traces that never changes; nil before the first trace

	mu     sync.Mutex
	traces []*Trace
}

// NewTracer returns a tracer for brokers that serve these APIs.
func NewTracer(apis protocol.Table) *Tracer { return &Tracer{apis: apis} }

// Wrap puts the tracer in front of every handler of a broker. To see what fault rules do, call it after [rules.Set.Wrap].
func (tr *Tracer) Wrap(mux *protocol.Mux, broker ids.Node, image func() *metadata.Image) {
	next := mux.Handler()
	mux.Intercept(func(ctx context.Context, c *protocol.Call, req kmsg.Request) protocol.Reply {
		traces := tr.interested(c, req)
		if traces == nil {
			return next(ctx, c, req)
		}
		e := beginEvent(traces, broker, image().TopicName, c, req)
		return e.finishWith(next(rules.ReportTo(ctx, &e.acted), c, req))
	})
}

// interested returns the traces that want a request if it has their topic.
func (tr *Tracer) interested(c *protocol.Call, req kmsg.Request) (traces []*Trace) {
	if active := tr.active.Load(); active != nil {
		for _, t := range *active {
			if t.match.MetBy(c, req) && (t.filter.Internal || !c.FromPeer(kmsg.Key(req.Key()))) {
				traces = append(traces, t)
			}
		}
	}
	return traces
}

// publish makes a change of the traces known to requests. The caller holds tr.mu.
func (tr *Tracer) publish() { tr.active.Store(new(slices.Clone(tr.traces))) }

// Trace is a stream of events. One that is not read fast enough loses events, and says how many.
type Trace struct {
	tracer *Tracer
	filter Filter
	match  rules.Conditions
	events chan Event
	closed chan struct{}

	mu   sync.Mutex
	lost int // since the last event that was queued
}

// Start starts a trace, which the caller closes.
func (tr *Tracer) Start(f Filter) (*Trace, error) {
	wanted, err := f.parse(tr.apis)
	if err != nil {
		return nil, err
	}
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if len(tr.traces) >= maxTraces {
		return nil, apierr.Errorf(apierr.ErrConflict, "%d traces are running, which is the limit: end one", maxTraces)
	}
	t := &Trace{tracer: tr, filter: f, match: wanted, events: make(chan Event, queuedEvents), closed: make(chan struct{})}
	tr.traces = append(tr.traces, t)
	tr.publish()
	return t, nil
}

// Next waits for the next event, whose lists the caller must not change. It returns [io.EOF] once
// the trace is closed and has been read.
func (t *Trace) Next(ctx context.Context) (Event, error) {
	select {
	case e := <-t.events:
		return e, nil
	case <-ctx.Done():
		return Event{}, ctx.Err()
	case <-t.closed:
	}
	select {
	case e := <-t.events:
		return e, nil
	default:
		return Event{}, io.EOF
	}
}

// Queued takes the events that have come so far, and does not wait for more. The caller must not change their lists.
func (t *Trace) Queued() []Event {
	var events []Event
	for range len(t.events) {
		select {
		case e := <-t.events:
			events = append(events, e)
		default: // Another reader has taken it.
		}
	}
	return events
}

// Close ends the trace. Further calls do nothing.
func (t *Trace) Close() {
	tr := t.tracer
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if i := slices.Index(tr.traces, t); i >= 0 {
		tr.traces = slices.Delete(tr.traces, i, i+1)
		tr.publish()
		close(t.closed)
	}
}

// offer queues an event if there is room.
func (t *Trace) offer(e Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e.Lost = t.lost
	select {
	case t.events <- e:
		t.lost = 0
	default:
		t.lost++
	}
}
