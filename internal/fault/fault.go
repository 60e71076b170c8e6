// Package fault describes the faults that can be injected into a cluster, and provides the [Network] and the [Disk]
// that apply them to a node. A node fault lasts until it is healed. A rule is a fault that acts on the client requests
// which it matches.
//
// A connection is silent while a fault covers it: it stays open, but no bytes move, as if its packets were dropped. A
// connection lingers if it was closed while silent, and its socket is kept open until the fault is healed. A [View] is
// the network as one run of a node sees it. Severing a view simulates the death of that node's process.
//
// The JSON form of a [Fault] is a public interface. The Go API is internal to the broker and may change in any release.
package fault

import (
	"fmt"
	"strings"
	"time"
)

// Kind names what a fault does.
type Kind string

// These faults apply to one node, and last until they are healed.
const (
	Stop       Kind = "stop"        // it stops cleanly, after handing over what it leads
	Kill       Kind = "kill"        // it dies as by kill -9
	Pause      Kind = "pause"       // its connections stay open, and nothing moves on them
	Cut        Kind = "cut"         // nothing moves between it and other nodes
	CutClients Kind = "cut-clients" // nothing moves between it and clients
	Hold       Kind = "hold"        // it fetches nothing from its leaders, but otherwise works
	FillDisk   Kind = "fill-disk"   // its disk has no room
)

// These faults are rules, which apply to the client requests that they match.
const (
	Error Kind = "error"
	Delay Kind = "delay"
	Drop  Kind = "drop" // the connection is closed without an answer
)

// IsRule reports whether the kind acts on requests.
func (k Kind) IsRule() bool { return k == Error || k == Delay || k == Drop }

// Fault is one fault, both in a request to inject it and in a list of active faults.
type Fault struct {
	// ID is given when the fault is injected, and is not used again.
	ID   int  `json:"id,omitempty"`
	Kind Kind `json:"kind"`
	// Broker is the node's id. A rule without one applies to every broker of this process.
	Broker *int32 `json:"broker,omitempty"`
	// From lists the nodes that a Cut separates the broker from. An empty list means all other nodes.
	From []int32 `json:"from,omitempty"`

	// A rule applies to a request that matches each of API, Topic and ClientID that is set.
	API      string `json:"api,omitempty"`
	Topic    string `json:"topic,omitempty"`
	ClientID string `json:"client_id,omitempty"`
	// Error is the name or the number of a Kafka error code.
	Error string   `json:"error,omitempty"`
	Delay Duration `json:"delay,omitempty"`
	// After makes the rule act after the request has taken effect, instead of before.
	After bool `json:"after,omitempty"`
	// Times is how many requests the rule acts on before it heals by itself, or 0 for no limit.
	Times int `json:"times,omitempty"`
	// Hits is how many requests the rule has acted on.
	Hits int `json:"hits,omitempty"`
	// ActsOn lists the brokers whose requests the rule acts on. They all run in this process.
	ActsOn []int32 `json:"acts_on,omitempty"`
}

// Action is an operation that a caller may request from a process, and whether it is available now. Its JSON form is a
// public interface.
type Action struct {
	// Name is the kind of a node's fault, or one of the names below.
	Name string `json:"name"`
	// Broker is the node that the action applies to, if there is one.
	Broker    *int32 `json:"broker,omitempty"`
	Available bool   `json:"available"`
	// Reason says why it is not available.
	Reason string `json:"reason,omitempty"`
	// Permanent says that it stays unavailable, because of how the process was started.
	Permanent bool `json:"permanent,omitempty"`
}

// These name the actions that are not node faults.
const (
	Restart    = "restart"
	AddRule    = "rule"
	MoveLeader = "move-leader"
	Reset      = "reset"
	ForceReset = "force-reset"
)

// Duration is written as text, such as 250ms.
type Duration time.Duration

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(strings.TrimSpace(string(text)))
	if err != nil {
		return fmt.Errorf("%.40q is no duration: write it as 250ms or 2s", text)
	}
	*d = Duration(parsed)
	return nil
}
