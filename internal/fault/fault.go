// Package fault describes the ways in which a cluster can be made to fail, and holds the network and
// the disk through which one node suffers them.
//
// The JSON form of a [Fault] is offered to users. The Go API is part of the broker's insides and may
// change in any release.
package fault

import (
	"fmt"
	"strings"
	"time"
)

// Kind names what a fault does.
type Kind string

// These happen to one node, and last until they are healed.
const (
	Stop       Kind = "stop"        // it stops cleanly, after handing over what it leads
	Kill       Kind = "kill"        // it dies as by kill -9
	Pause      Kind = "pause"       // its connections stay open, and nothing moves on them
	Cut        Kind = "cut"         // nothing moves between it and other nodes
	CutClients Kind = "cut-clients" // nothing moves between it and clients
	Hold       Kind = "hold"        // it copies nothing from its leaders, but is otherwise well
	FillDisk   Kind = "fill-disk"   // its disk has no room
)

// These are rules, which happen to the clients' requests that they match.
const (
	Error Kind = "error"
	Delay Kind = "delay"
	Drop  Kind = "drop" // the connection is closed without an answer
)

// IsRule reports whether the kind acts on requests.
func (k Kind) IsRule() bool { return k == Error || k == Delay || k == Drop }

// Fault is one fault, as it is asked for and as it is listed.
type Fault struct {
	// ID is given when the fault is injected, and is not used again.
	ID   int  `json:"id,omitempty"`
	Kind Kind `json:"kind"`
	// Broker is the node's id. A rule without one holds on every broker of this process.
	Broker *int32 `json:"broker,omitempty"`
	// From are the nodes that a Cut parts it from. None means all others.
	From []int32 `json:"from,omitempty"`

	// A rule matches the requests that meet all of these three that are given.
	API      string `json:"api,omitempty"`
	Topic    string `json:"topic,omitempty"`
	ClientID string `json:"client_id,omitempty"`
	// Error is the name or the number of a Kafka error code.
	Error string   `json:"error,omitempty"`
	Delay Duration `json:"delay,omitempty"`
	// After lets the request take effect first.
	After bool `json:"after,omitempty"`
	// Times is how many requests the rule acts on before it heals by itself, or 0 for no limit.
	Times int `json:"times,omitempty"`
	// Hits is how many it has acted on.
	Hits int `json:"hits,omitempty"`
	// ActsOn lists the brokers whose requests the rule acts on. They are all of this process.
	ActsOn []int32 `json:"acts_on,omitempty"`
}

// Action is something that a caller may ask of a process, and whether it would be done now. Its JSON form is offered to users.
type Action struct {
	// Name is the kind of a node's fault, or one of the names below.
	Name string `json:"name"`
	// Broker is the node that it is done to, if there is one.
	Broker    *int32 `json:"broker,omitempty"`
	Available bool   `json:"available"`
	// Reason says why it is not available.
	Reason string `json:"reason,omitempty"`
	// Permanent says that it stays unavailable, because of how the process was started.
	Permanent bool `json:"permanent,omitempty"`
}

// These name the actions that are no fault of a node.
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
