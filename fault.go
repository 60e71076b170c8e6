package kserve

import (
	"context"
	"errors"
	"time"

	"github.com/kserve-broker/kserve/internal/apierr"
	"github.com/kserve-broker/kserve/internal/fault"
)

// A Rule makes some of the clients' requests fail. Exactly one of Error, Delay and Drop says how.
// The requests between brokers never match.
type Rule struct {
	// A request matches if it meets all of these that are given. API is a name such as "Produce".
	API, Topic, ClientID string
	Broker               *Broker

	// Error is the Kafka error to answer with, such as "NOT_LEADER_OR_FOLLOWER".
	Error string
	// Delay holds the request up.
	Delay time.Duration
	// Drop closes the connection without an answer.
	Drop bool

	// After lets the request take effect first, so that only its answer is an error, late or lost.
	After bool
	// Times is how many requests the rule acts on before it heals by itself, or 0 for no limit.
	Times int
}

// A Fault is one that is in force, as it was when it was listed.
type Fault struct {
	ID int
	// Kind is stop, kill, pause, cut, cut-clients, hold or fill-disk; or for a rule, error, delay or drop.
	Kind string
	// Broker is the node that has the fault, or nil for a rule that holds on every broker.
	Broker *Broker
	// From lists the nodes from which a cut separates Broker. If it is empty, the cut is from all other nodes.
	From []*Broker
	// Rule is nil unless the fault is a rule. Hits is how many requests the rule has acted on.
	Rule *Rule
	Hits int
}

// Inject puts a rule in force. Where several match a request, the oldest acts.
func (c *Cluster) Inject(r Rule) (Fault, error) {
	f := fault.Fault{
		API: r.API, Topic: r.Topic, ClientID: r.ClientID, Error: r.Error, Delay: fault.Duration(r.Delay), After: r.After, Times: r.Times,
	}
	if r.Broker != nil {
		f.Broker = new(r.Broker.ID())
	}
	ways := 0
	for kind, chosen := range map[fault.Kind]bool{fault.Error: r.Error != "", fault.Delay: r.Delay != 0, fault.Drop: r.Drop} {
		if chosen {
			f.Kind, ways = kind, ways+1
		}
	}
	if ways != 1 {
		return Fault{}, errors.New("kserve: a Rule needs exactly one of Error, Delay and Drop")
	}
	return c.inject(f)
}

func (c *Cluster) inject(want fault.Fault) (Fault, error) {
	var f fault.Fault
	err := bounded(func(ctx context.Context) (err error) {
		f, err = c.fleet.Inject(ctx, want)
		return err
	})
	if err != nil {
		return Fault{}, err
	}
	return c.describe(f), nil
}

// Faults lists the faults in force, oldest first.
func (c *Cluster) Faults() []Fault {
	var faults []Fault
	for _, f := range c.fleet.Faults() {
		faults = append(faults, c.describe(f))
	}
	return faults
}

func (c *Cluster) describe(f fault.Fault) Fault {
	out := Fault{ID: f.ID, Kind: string(f.Kind), Hits: f.Hits}
	if f.Broker != nil {
		out.Broker = c.Broker(*f.Broker)
	}
	for _, id := range f.From {
		out.From = append(out.From, c.Broker(id))
	}
	if f.Kind.IsRule() {
		out.Rule = &Rule{
			API: f.API, Topic: f.Topic, ClientID: f.ClientID, Broker: out.Broker,
			Error: f.Error, Delay: time.Duration(f.Delay), Drop: f.Kind == fault.Drop, After: f.After, Times: f.Times,
		}
	}
	return out
}

// Heal ends a fault, unless it is over already. A node that it stopped or killed starts again.
func (c *Cluster) Heal(f Fault) error {
	err := bounded(func(ctx context.Context) error { return c.fleet.Heal(ctx, f.ID) })
	if errors.Is(err, apierr.ErrNotFound) {
		return nil
	}
	return err
}

// HealAll ends every fault, and waits until every node can serve.
func (c *Cluster) HealAll() error { return bounded(c.fleet.HealAll) }
