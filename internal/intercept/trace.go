package intercept

import (
	"context"
	"encoding/json"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/fault"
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

// Trace is a stream of events. One that is not read fast enough loses events, and says how many.
type Trace struct {
	point  *Point
	filter Filter
	api    kmsg.Key
	events chan Event
	closed chan struct{}

	mu   sync.Mutex
	lost int // since the last event that was queued
}

// Trace starts a trace, which the caller closes.
func (p *Point) Trace(f Filter) (*Trace, error) {
	api, err := parseAPI(f.API)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.traces) >= maxTraces {
		return nil, fault.Refusal(fault.ErrConflict, "%d traces are running, which is the limit: end one", maxTraces)
	}
	t := &Trace{point: p, filter: f, api: api, events: make(chan Event, queuedEvents), closed: make(chan struct{})}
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
		if (t.api == anyAPI || t.api.Int16() == x.req.Key()) &&
			(t.filter.ClientID == "" || t.filter.ClientID == x.call.ClientID) && (t.filter.Internal || !x.betweenBrokers()) {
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

// follow hands the event to its traces once the reply is complete.
func (w *watch) follow(reply protocol.Reply, acted int) protocol.Reply {
	return whenAnswered(reply, func(keepOpen bool) {
		w.DurationMS = float64(time.Since(w.Time).Microseconds()) / 1000
		w.Fault, w.Closed = acted, reply.Close || !keepOpen
		if reply.Body != nil {
			reply.Body.SetVersion(w.Version)
			resp := asSent(reply.Body)
			w.noteTopics(resp)
			w.Errors, w.Response = errorsIn(resp), render(resp, reply.Records, w.names)
		}
		for _, t := range w.traces {
			if t.filter.Topic == "" || w.topics[t.filter.Topic] {
				t.offer(w.Event)
			}
		}
	})
}
