// Package intercept stands between a broker's connections and its handlers. It applies the fault
// rules and feeds the trace, and costs one atomic load while there is neither.
//
// It is part of the broker's insides and may change in any release.
package intercept

import (
	"context"
	"encoding/json"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/config"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/protocol"
)

// Point is shared by the brokers of a process. Its zero value is ready, and it is safe for concurrent use.
type Point struct{}

// Wrap puts the point in front of every handler of a broker.
func (p *Point) Wrap(mux *protocol.Mux, broker config.NodeID, image func() *metadata.Image) {}

// Add checks a rule, which has its id, and puts it in force. It returns the rule with its names
// spelled as Kafka spells them.
func (p *Point) Add(rule fault.Fault) (fault.Fault, error) { return rule, nil }

// Rules lists the rules in force, oldest first.
func (p *Point) Rules() []fault.Fault { return nil }

// Remove ends a rule and any delay that it is causing, and reports whether it was in force.
func (p *Point) Remove(id int) bool { return false }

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
type Trace struct{}

// Trace starts a trace, which the caller closes.
func (p *Point) Trace(f Filter) (*Trace, error) { return &Trace{}, nil }

// Next waits for the next event.
func (t *Trace) Next(ctx context.Context) (Event, error) { return Event{}, nil }

// Close ends the trace.
func (t *Trace) Close() {}
