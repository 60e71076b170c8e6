package trace

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/observe/traffic"
	"github.com/kserve-broker/kserve/protocol"
)

// maxTopics is how many topics an event lists.
const maxTopics = 100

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

// Failures returns the errors that are not normal steps.
func (e Event) Failures() []string {
	return slices.DeleteFunc(slices.Clone(e.Errors), func(name string) bool { return slices.Contains(e.NormalSteps, name) })
}

// pendingEvent is the event of a request whose reply is not complete yet.
type pendingEvent struct {
	Event
	names  protocol.TopicNames
	topics map[string]bool // every topic that was named, even beyond maxTopics
	traces []*Trace        // the traces that want the event if it has their topic
	acted  fault.Fault     // the rule that has acted on the request; zero if none has
}

// beginEvent must be called before the handler, which may change the request and release its frame.
func beginEvent(traces []*Trace, broker ids.Node, names protocol.TopicNames, c *protocol.Call, req kmsg.Request) *pendingEvent {
	e := &pendingEvent{names: names, topics: map[string]bool{}, traces: traces, Event: Event{
		Time: time.Now(), Broker: int32(broker), ClientID: shorten(c.ClientID), Principal: c.Principal,
		API: protocol.APIName(kmsg.Key(req.Key())), Version: req.GetVersion(), Request: render(req, nil, names),
	}}
	if c.Remote != nil {
		e.Client = c.Remote.String()
	}
	e.noteTopics(req)
	return e
}

func (e *pendingEvent) noteTopics(m protocol.Message) {
	for topic := range e.names.In(m) {
		if !e.topics[topic] && len(e.Topics) < maxTopics {
			e.Topics = append(e.Topics, shorten(topic))
		}
		e.topics[topic] = true
	}
}

// noteErrors lists a response's errors. One that a rule has injected never counts as a normal step.
func (e *pendingEvent) noteErrors(resp kmsg.Response) {
	codes := protocol.ErrorCodesOf(resp)
	for _, code := range codes.List() {
		e.Errors = append(e.Errors, protocol.ErrorName(code))
	}
	if len(e.Errors) > 0 {
		e.NormalSteps = slices.DeleteFunc(traffic.NormalSteps(resp), func(name string) bool { return name == e.acted.Error })
	}
}

// finishWith hands the event to its traces once the reply is complete. It returns the reply to send.
func (e *pendingEvent) finishWith(reply protocol.Reply) protocol.Reply {
	return reply.WhenComplete(func(keepOpen bool) {
		e.DurationMS = float64(time.Since(e.Time).Microseconds()) / 1000
		e.Closed = reply.Close || !keepOpen
		e.Fault = e.acted.ID
		if reply.Body != nil {
			reply.Body.SetVersion(e.Version)
			resp := protocol.AsSent(reply.Body)
			e.noteTopics(resp)
			e.noteErrors(resp)
			e.Response = render(resp, reply.Records, e.names)
		}
		failed := e.Closed || len(e.Errors) > len(e.NormalSteps)
		for _, t := range e.traces {
			if (t.match.Topic == "" || e.topics[t.match.Topic]) && (failed || !t.filter.Errors) {
				t.offer(e.Event)
			}
		}
	})
}
