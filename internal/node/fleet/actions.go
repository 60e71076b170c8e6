package fleet

import (
	"cmp"
	"errors"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/state/reset"
)

// Actions lists what may be asked of this process, with the reason for each thing that it cannot do now.
// The reasons come from the checks that the actions themselves make. It does not wait for a change that is under way.
func (f *Fleet) Actions() []fault.Action {
	var actions []fault.Action
	for _, n := range f.nodes {
		actions = append(actions, f.actionsOn(n)...)
	}
	notAll := f.checkWholeCluster()
	cannotPrune := f.newApplier(reset.NewBarrier(&f.opts.Seed.State)).CheckReset()
	return append(actions,
		action(fault.AddRule, nil, f.checkHasBroker(), nil),
		action(fault.MoveLeader, nil, f.checkHasBroker(), f.checkLeadersCanMove()),
		action(fault.Reset, nil, notAll, cmp.Or(cannotPrune, f.checkNothingInherited())),
		action(fault.ForceReset, nil, notAll, cannotPrune),
	)
}

func (f *Fleet) actionsOn(n *node) (actions []fault.Action) {
	id := new(int32(n.config.ID))
	for _, kind := range nodeKinds {
		if needsBroker(kind) && !n.config.IsBroker {
			continue
		}
		want, _, never := f.check(fault.Fault{Kind: kind, Broker: id})
		actions = append(actions, action(string(kind), id, never, f.checkRuns(want, n)))
	}
	return append(actions, action(fault.Restart, id, nil, nil))
}

// action takes the reason why a thing can never be done, and the reason why it cannot be now. Either may be nil.
func action(name string, broker *int32, never, notNow error) fault.Action {
	a := fault.Action{Name: name, Broker: broker, Available: true}
	if err := cmp.Or(never, notNow); err != nil {
		a.Available = false
		a.Reason = err.Error()
		a.Permanent = never != nil
	}
	return a
}

func (f *Fleet) checkLeadersCanMove() error {
	if _, err := f.brokerToAsk(ids.NoNode); err != nil {
		return err
	}
	for p := range f.Metadata().Partitions() {
		if len(p.ISR) > 1 {
			return nil
		}
	}
	return errors.New("no partition has a second replica in sync, so no leader can move")
}
