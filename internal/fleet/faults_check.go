package fleet

import (
	"slices"

	"github.com/kserve-broker/kserve/internal/config"
	"github.com/kserve-broker/kserve/internal/fault"
)

// check refuses a fault that this fleet could not have in any state. It returns the fault in its
// normal form, and the node that it names. What a rule matches and does is left to package intercept.
func (f *Fleet) check(want fault.Fault) (fault.Fault, *member, error) {
	want = detached(want)
	slices.Sort(want.From)
	want.From = slices.Compact(want.From)
	if err := checkFields(want); err != nil || want.Broker == nil {
		return want, nil, err
	}
	find := f.member
	if want.Kind.IsRule() || want.Kind == fault.Hold || want.Kind == fault.CutClients {
		find = f.broker
	}
	m, err := find(config.NodeID(*want.Broker))
	if err != nil {
		return want, nil, err
	}
	switch {
	case !f.wholeCluster && (want.Kind == fault.Cut || want.Kind == fault.CutClients):
		return want, nil, fault.Refusal(fault.ErrConflict, "%s needs the whole cluster in one process, as with --brokers: "+
			"this node cannot tell the connections of other processes' nodes from those of clients. Pause it instead", want.Kind)
	case want.Kind == fault.Cut && len(f.members) == 1:
		return want, nil, fault.Refusal(fault.ErrConflict, "node %d is the only one, so there is none to cut it from: use %s or %s",
			m.config.ID, fault.CutClients, fault.Pause)
	case slices.Contains(want.From, *want.Broker):
		return want, nil, fault.Refusal(fault.ErrInvalid, "node %d cannot be cut from itself: take it out of from", m.config.ID)
	}
	for _, id := range want.From {
		if _, err := f.member(config.NodeID(id)); err != nil {
			return want, nil, err
		}
	}
	return want, m, nil
}

// checkFields refuses an unknown kind, and the fields that a kind lacks or has no use for.
func checkFields(want fault.Fault) error {
	kinds := []fault.Kind{
		fault.Stop, fault.Kill, fault.Pause, fault.Cut, fault.CutClients, fault.Hold, fault.FillDisk, fault.Error, fault.Delay, fault.Drop,
	}
	if !slices.Contains(kinds, want.Kind) {
		return fault.Refusal(fault.ErrInvalid, "%.40q is no kind of fault: choose one of %v", want.Kind, kinds)
	}
	rule := want.Kind.IsRule()
	for _, field := range []struct {
		name           string
		given, belongs bool
	}{
		{"id", want.ID != 0, false},
		{"hits", want.Hits != 0, false},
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
			return fault.Refusal(fault.ErrInvalid, "a fault of kind %s takes no %s: leave that out", want.Kind, field.name)
		}
	}
	if !rule && want.Broker == nil {
		return fault.Refusal(fault.ErrInvalid, "a fault of kind %s needs a broker: give the node's id", want.Kind)
	}
	return nil
}
