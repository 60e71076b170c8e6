package fleet

import (
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/internal/apierr"
	"github.com/kserve-broker/kserve/internal/fault"
)

// nodeKinds are the faults that happen to one node.
var nodeKinds = []fault.Kind{fault.Stop, fault.Kill, fault.Pause, fault.Cut, fault.CutClients, fault.Hold, fault.FillDisk}

func needsBroker(kind fault.Kind) bool {
	return kind.IsRule() || kind == fault.Hold || kind == fault.CutClients
}

// check refuses a fault that this fleet could not have in any state. It returns the fault in its
// normal form, and the node that it names. What a rule matches and does is left to package rules.
func (f *Fleet) check(want fault.Fault) (fault.Fault, *node, error) {
	want = cloneFault(want)
	want.Kind = fault.Kind(strings.TrimSpace(string(want.Kind)))
	slices.Sort(want.From)
	want.From = slices.Compact(want.From)
	if err := checkFields(want); err != nil {
		return want, nil, err
	}
	if want.Broker == nil {
		return want, nil, f.checkHasBroker()
	}
	find := f.findNode
	if needsBroker(want.Kind) {
		find = f.findBroker
	}
	n, err := find(ids.Node(*want.Broker))
	if err != nil {
		return want, nil, err
	}
	switch {
	case !f.wholeCluster && (want.Kind == fault.Cut || want.Kind == fault.CutClients):
		return want, nil, apierr.Errorf(apierr.ErrConflict, "a cut needs the whole cluster in one process, as with --brokers: "+
			"this node cannot tell the connections of other processes' nodes from those of clients. Pause it instead")
	case want.Kind == fault.Cut && len(f.nodes) == 1:
		return want, nil, apierr.Errorf(apierr.ErrConflict, "node %d is the only one, so there is none to cut it from: use %s or %s",
			n.config.ID, fault.CutClients, fault.Pause)
	case slices.Contains(want.From, *want.Broker):
		return want, nil, apierr.Errorf(apierr.ErrInvalid, "node %d cannot be cut from itself: take it out of from", n.config.ID)
	}
	for _, id := range want.From {
		if _, err := f.findNode(ids.Node(id)); err != nil {
			return want, nil, err
		}
	}
	return want, n, nil
}

// checkRuns refuses to stop, kill or pause a node that is down.
func (f *Fleet) checkRuns(want fault.Fault, n *node) error {
	r, absent := f.running(n)
	if r == nil && (endsRun(want) || want.Kind == fault.Pause) {
		return apierr.Errorf(apierr.ErrConflict, "cannot %s node %d: %v", want.Kind, n.config.ID, absent)
	}
	return nil
}

func (f *Fleet) checkHasBroker() error {
	if len(f.brokerIDs()) == 0 {
		return apierr.Errorf(apierr.ErrConflict,
			"this process runs only a controller, which no client talks to: use the process of a broker")
	}
	return nil
}

// checkFields refuses an unknown kind, and the fields that a kind lacks or has no use for.
func checkFields(want fault.Fault) error {
	kinds := slices.Concat(nodeKinds, []fault.Kind{fault.Error, fault.Delay, fault.Drop})
	if !slices.Contains(kinds, want.Kind) {
		return apierr.Errorf(apierr.ErrInvalid, "%.40q is no kind of fault: choose one of %v", want.Kind, kinds)
	}
	rule := want.Kind.IsRule()
	for _, field := range []struct {
		name           string
		given, belongs bool
	}{
		{"id", want.ID != 0, false},
		{"hits", want.Hits != 0, false},
		{"acts_on", len(want.ActsOn) > 0, false},
		{"from", len(want.From) > 0, want.Kind == fault.Cut},
		{"api", want.API != "", rule},
		{"topic", want.Topic != "", rule},
		{"client_id", want.ClientID != "", rule},
		{"error", want.Error != "", rule},
		{"delay", want.Delay != 0, rule},
		{"after", want.After, rule},
		{"times", want.Times != 0, rule},
	} {
		if field.given && !field.belongs {
			return apierr.Errorf(apierr.ErrInvalid, "a fault of kind %s takes no %s: leave that out", want.Kind, field.name)
		}
	}
	if !rule && want.Broker == nil {
		return apierr.Errorf(apierr.ErrInvalid, "a fault of kind %s needs a broker: give the node's id", want.Kind)
	}
	return nil
}
