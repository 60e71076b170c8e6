package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/internal/apierr"
	"github.com/kserve-broker/kserve/internal/fault"
)

// maxFaults catches a loop that injects and never heals: each request is held against every rule.
const maxFaults = 1000

// Inject puts a fault in force and returns it with its id, or else returns the same one that is in
// force already. A rule with a limit of times is always a new one.
//
// A node that it stops or kills is gone by then, and no longer paused. The node's other faults
// outlast its restart.
func (f *Fleet) Inject(ctx context.Context, want fault.Fault) (got fault.Fault, err error) {
	want, m, err := f.check(want)
	if err != nil {
		return got, err
	}
	err = f.exclusively(ctx, func() (err error) {
		got, err = f.inject(ctx, want, m)
		return err
	})
	return f.listed(got), err
}

func (f *Fleet) inject(ctx context.Context, want fault.Fault, m *member) (fault.Fault, error) {
	inForce := f.Faults()
	if same, found := findSame(inForce, want); found {
		return same, nil
	}
	if len(inForce) >= maxFaults {
		return fault.Fault{}, apierr.Errorf(apierr.ErrConflict, "%d faults are in force, which is the limit: heal some", maxFaults)
	}
	want.ID = f.lastFaultID + 1
	if want.Kind.IsRule() {
		rule, err := f.rules.Add(want)
		if err != nil {
			return fault.Fault{}, err
		}
		// Only now are its names spelled as those of the others.
		if same, found := findSame(inForce, rule); found {
			f.rules.Remove(rule.ID)
			return same, nil
		}
		f.lastFaultID++
		return rule, nil
	}

	if err := f.checkStarted(); err != nil {
		return fault.Fault{}, err
	}
	if err := f.checkRuns(want, m); err != nil {
		return fault.Fault{}, err
	}
	f.lastFaultID++
	f.logger.Info("injecting a fault", "id", want.ID, "kind", string(want.Kind), "node", int(m.config.ID))
	handOver := f.awake(m)
	f.enforce(append(f.nodeFaults(), want))
	if !endsRun(want) {
		return want, nil
	}
	if want.Kind == fault.Kill {
		f.kill(m)
	} else {
		f.stop(ctx, m, handOver)
	}
	f.lift(func(other fault.Fault) bool { return other.Kind == fault.Pause && m.suffers(other) })
	return want, nil
}

func endsRun(f fault.Fault) bool { return f.Kind == fault.Stop || f.Kind == fault.Kill }

func (m *member) suffers(f fault.Fault) bool { return ids.Node(*f.Broker) == m.config.ID }

func findSame(inForce []fault.Fault, want fault.Fault) (fault.Fault, bool) {
	for _, other := range inForce {
		want.ID = other.ID
		want.Hits = other.Hits
		want.ActsOn = other.ActsOn
		if want.Times == 0 && reflect.DeepEqual(want, other) {
			return other, true
		}
	}
	return fault.Fault{}, false
}

// detached returns a copy that shares no memory with the original.
func detached(f fault.Fault) fault.Fault {
	if f.Broker != nil {
		f.Broker = new(*f.Broker)
	}
	f.From = append([]int32(nil), f.From...)
	return f
}

// listed returns a fault as users see it.
func (f *Fleet) listed(one fault.Fault) fault.Fault {
	one = detached(one)
	switch {
	case !one.Kind.IsRule():
	case one.Broker != nil:
		one.ActsOn = []int32{*one.Broker}
	default:
		one.ActsOn = f.brokerIDs()
	}
	return one
}

func (f *Fleet) brokerIDs() (nodeIDs []int32) {
	for _, m := range f.members {
		if m.config.IsBroker {
			nodeIDs = append(nodeIDs, int32(m.config.ID))
		}
	}
	return nodeIDs
}

// Faults lists those in force, oldest first.
func (f *Fleet) Faults() []fault.Fault {
	all := append(f.nodeFaults(), f.rules.Rules()...)
	for i := range all {
		all[i] = f.listed(all[i])
	}
	slices.SortFunc(all, func(a, b fault.Fault) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

func (f *Fleet) nodeFaults() []fault.Fault {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.faults)
}

// enforce replaces the nodes' faults, and brings their network and disks into line.
func (f *Fleet) enforce(faults []fault.Fault) {
	f.mu.Lock()
	f.faults = faults
	f.mu.Unlock()
	f.board.Set(faults)
	for _, m := range f.members {
		m.disk.Full.Store(slices.ContainsFunc(faults, func(one fault.Fault) bool { return one.Kind == fault.FillDisk && m.suffers(one) }))
	}
}

func (f *Fleet) lift(which func(fault.Fault) bool) {
	f.enforce(slices.DeleteFunc(f.nodeFaults(), which))
}

// running returns a member's run if it has one, and an error unless that run is awake.
func (f *Fleet) running(m *member) (*run, error) {
	r := m.run.Load()
	states := map[fault.Kind]string{fault.Stop: "stopped", fault.Kill: "killed", fault.Pause: "paused"}
	for _, one := range f.nodeFaults() {
		if state := states[one.Kind]; state != "" && m.suffers(one) {
			return r, fmt.Errorf("it was %s by fault %d: heal that, or restart the node", state, one.ID)
		}
	}
	if r == nil {
		return nil, errors.New("it is not running")
	}
	return r, nil
}

func (f *Fleet) awake(m *member) bool {
	_, err := f.running(m)
	return err == nil
}

// Heal ends a fault. A node that it had stopped or killed is started again; if that fails, the
// fault stays. Heal returns once the nodes that can reach a quorum serve.
func (f *Fleet) Heal(ctx context.Context, id int) error {
	return f.exclusively(ctx, func() error {
		if f.rules.Remove(id) {
			return nil
		}
		chosen := func(one fault.Fault) bool { return one.ID == id }
		if !slices.ContainsFunc(f.nodeFaults(), chosen) {
			return apierr.Errorf(apierr.ErrNotFound, "no fault %d is in force", id)
		}
		return f.heal(ctx, chosen)
	})
}

// HealAll ends every fault, and waits until every node can serve.
func (f *Fleet) HealAll(ctx context.Context) error {
	return f.exclusively(ctx, func() error {
		f.rules.Clear()
		if !isClosed(f.ready) {
			return nil // no node has had a fault yet
		}
		return f.heal(ctx, func(fault.Fault) bool { return true })
	})
}

// Restart starts a node again on its ports and data, having stopped it cleanly if it ran. It
// returns as Heal does.
func (f *Fleet) Restart(ctx context.Context, id ids.Node) error {
	m, err := f.member(id)
	if err != nil {
		return err
	}
	return f.exclusively(ctx, func() error {
		if err := f.checkStarted(); err != nil {
			return err
		}
		if m.run.Load() != nil {
			if _, err := f.inject(ctx, fault.Fault{Kind: fault.Stop, Broker: new(int32(id))}, m); err != nil {
				return err
			}
		}
		return f.heal(ctx, func(one fault.Fault) bool { return endsRun(one) && m.suffers(one) })
	})
}

// heal ends the chosen faults of nodes, and starts the nodes that nothing keeps down any more.
func (f *Fleet) heal(ctx context.Context, chosen func(fault.Fault) bool) error {
	f.lift(func(one fault.Fault) bool { return chosen(one) && !endsRun(one) })
	var down []*member
	for _, m := range f.members {
		if r := m.run.Load(); r != nil && r.Err() != nil && !m.disk.Full.Load() {
			f.kill(m) // the full disk was the end of it
		}
		keepsDown := func(one fault.Fault) bool { return endsRun(one) && m.suffers(one) && !chosen(one) }
		if m.run.Load() == nil && !slices.ContainsFunc(f.nodeFaults(), keepsDown) {
			down = append(down, m)
		}
	}
	err := f.revive(down, nil)
	f.lift(func(one fault.Fault) bool {
		return endsRun(one) && slices.ContainsFunc(down, func(m *member) bool { return m.suffers(one) && m.run.Load() != nil })
	})
	if err != nil {
		return err
	}
	return f.settle(ctx, nil)
}
