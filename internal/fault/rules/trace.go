package intercept

import (
	"context"
	"encoding/json"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/apierr"
	"github.com/kserve-broker/kserve/internal/observe/traffic"
	"github.com/kserve-broker/kserve/protocol"
)

const (
	// maxTraces bounds the memory that unread events can take.
	maxTraces = 16
	// queuedEvents is how far a reader may fall behind before it loses events.
	queuedEvents = 1024
	// maxTopics is how many topics an event lists.
	maxTopics = 100
)

// Filter picks requests for a trace. An empty field matches all.
type Filter struct {
	ClientID, API, Topic string
	// Internal adds the requests between brokers.
	Internal bool
	// Errors leaves only the requests that met an error which is no normal step, or lost their connection.
	Errors bool
}

// parse refuses a filter that no request could pass.
func (f Filter) parse() (conditions, error) {
	c, err := parseConditions(f.API, f.Topic, f.ClientID)
	switch {
	case err != nil:
		return c, err
	case c.topic != "" && c.api != anyAPI && !canNameTopics(c.api.Request()) && !canNameTopics(c.api.Response()):
		return c, invalid("%s names no topic, so the trace would stay empty: leave the topic out", c.apiName())
	case c.namesBroker() && !f.Internal:
		return c, invalid("the client id %.60q is a broker's, so the trace would stay empty: add the requests between brokers", c.clientID)
	}
	return c, nil
}

// Event is one traced request. Its JSON form is offered to users.
type Event struct {
	// Time is when the request had been read.
	Time   time.Time `json:"time"`
	Broker int32     `json:"broker"`
	// Client is the address that it came from.
	Client    string `json:"client"`
	ClientID  string `json:"client_id"`
	Principal string `json:"principal"`
	API       string `json:"api"`
	Version   int16  `json:"version"`
	// DurationMS runs until the answer was ready to be sent.
	DurationMS float64 `json:"duration_ms"`
	// Topics are those that the request or the response names.
	Topics []string `json:"topics,omitempty"`
	// Errors are the distinct names of the response's error codes.
	Errors []string `json:"errors,omitempty"`
	// NormalSteps are those of the errors that a healthy client meets too, such as MEMBER_ID_REQUIRED.
	NormalSteps []string `json:"normal_steps,omitempty"`
	// Fault is the id of the rule that acted on the request, if one did.
	Fault int `json:"fault,omitempty"`
	// Closed says that the broker closed the connection after this request.
	Closed bool `json:"closed,omitempty"`
	// Lost is how many events before this one were lost, because the trace was read too slowly.
	Lost int `json:"lost,omitempty"`
	// Request and Response are JSON objects without credentials or records. Response is absent if
	// none was sent.
	Request  json.RawMessage `json:"request"`
	Response json.RawMessage `json:"response,omitempty"`
}

// Failures returns the errors that are no normal steps.
func (e Event) Failures() []string {
	return slices.DeleteFunc(slices.Clone(e.Errors), func(name string) bool { return slices.Contains(e.NormalSteps, name) })
}

// Trace is a stream of events. One that is not read fast enough loses events, and says how many.
type Trace struct {
	point  *Interceptor
	filter Filter
	conditions
	events chan Event
	closed chan struct{}

	mu   sync.Mutex
	lost int // since the last event that was queued
}

// Trace starts a trace, which the caller closes.
func (p *Interceptor) Trace(f Filter) (*Trace, error) {
	wanted, err := f.parse()
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.traces) >= maxTraces {
		return nil, apierr.Errorf(apierr.ErrConflict, "%d traces are running, which is the limit: end one", maxTraces)
	}
	t := &Trace{point: p, filter: f, conditions: wanted, events: make(chan Event, queuedEvents), closed: make(chan struct{})}
	p.traces = append(p.traces, t)
	p.publish()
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

// Close ends the trace. Further calls do nothing.
func (t *Trace) Close() {
	p := t.point
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.traces, t); i >= 0 {
		p.traces = slices.Delete(p.traces, i, i+1)
		p.publish()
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

// watch is an event in the making.
type watch struct {
	Event
	names  names
	topics map[string]bool // all of them
	traces []*Trace        // those that want it if it has their topic
}

// watch starts an event, or returns nil if no trace can want one. It has to precede the handler,
// which may change the request and give its bytes away.
func (x *exchange) watch(traces []*Trace) *watch {
	var keen []*Trace
	for _, t := range traces {
		if t.metBy(x) && (t.filter.Internal || !x.betweenBrokers()) {
			keen = append(keen, t)
		}
	}
	if keen == nil {
		return nil
	}
	w := &watch{names: x.names, topics: map[string]bool{}, traces: keen, Event: Event{
		Time: time.Now(), Broker: x.broker, ClientID: shorten(x.call.ClientID), Principal: x.call.Principal,
		API: protocol.APIName(kmsg.Key(x.req.Key())), Version: x.req.GetVersion(), Request: render(x.req, nil, x.names),
	}}
	if x.call.Remote != nil {
		w.Client = x.call.Remote.String()
	}
	w.noteTopics(x.req)
	return w
}

func (w *watch) noteTopics(m message) {
	for topic := range w.names.in(m) {
		if !w.topics[topic] && len(w.Topics) < maxTopics {
			w.Topics = append(w.Topics, shorten(topic))
		}
		w.topics[topic] = true
	}
}

// noteNormalSteps takes no error for normal that a rule has injected.
func (w *watch) noteNormalSteps(resp kmsg.Response, acted *rule) {
	if len(w.Errors) > 0 {
		w.NormalSteps = slices.DeleteFunc(traffic.NormalSteps(resp), func(name string) bool { return acted != nil && name == acted.Error })
	}
}

// follow hands the event to its traces once the reply is complete.
func (w *watch) follow(reply protocol.Reply, acted *rule) protocol.Reply {
	return whenAnswered(reply, func(keepOpen bool) {
		w.DurationMS = float64(time.Since(w.Time).Microseconds()) / 1000
		w.Closed = reply.Close || !keepOpen
		if acted != nil {
			w.Fault = acted.ID
		}
		if reply.Body != nil {
			reply.Body.SetVersion(w.Version)
			resp := asSent(reply.Body)
			w.noteTopics(resp)
			w.Errors, w.Response = errorsIn(resp), render(resp, reply.Records, w.names)
			w.noteNormalSteps(resp, acted)
		}
		failed := w.Closed || len(w.Errors) > len(w.NormalSteps)
		for _, t := range w.traces {
			if (t.topic == "" || w.topics[t.topic]) && (failed || !t.filter.Errors) {
				t.offer(w.Event)
			}
		}
	})
}
