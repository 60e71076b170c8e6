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

// maxFaults catches a loop that injects and never heals: each request is compared with every rule.
const maxFaults = 1000

// Inject puts a fault in force and returns it with its id, or else returns an equal fault that is in
// force already. A rule with a limit of times is always a new one.
//
// A node that it stops or kills is gone by then, and no longer paused. The node's other faults
// outlast its restart.
func (f *Fleet) Inject(ctx context.Context, want fault.Fault) (got fault.Fault, err error) {
	want, n, err := f.check(want)
	if err != nil {
		return got, err
	}
	err = f.exclusively(ctx, func() (err error) {
		got, err = f.inject(ctx, want, n)
		return err
	})
	return f.forListing(got), err
}

func (f *Fleet) inject(ctx context.Context, want fault.Fault, n *node) (fault.Fault, error) {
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
		// Add has normalized the names in the rule, so only now can it be compared with the others.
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
	if err := f.checkRuns(want, n); err != nil {
		return fault.Fault{}, err
	}
	f.lastFaultID++
	f.logger.Info("injecting a fault", "id", want.ID, "kind", string(want.Kind), "node", int(n.config.ID))
	handOver := f.awake(n)
	f.setFaults(append(f.nodeFaults(), want))
	if !endsRun(want) {
		return want, nil
	}
	if want.Kind == fault.Kill {
		f.kill(n)
	} else {
		f.stop(ctx, n, handOver)
	}
	f.removeFaults(func(other fault.Fault) bool { return other.Kind == fault.Pause && n.isTargetOf(other) })
	return want, nil
}

func endsRun(f fault.Fault) bool { return f.Kind == fault.Stop || f.Kind == fault.Kill }

// isTargetOf reports whether a fault, which must name a node, names this one.
func (n *node) isTargetOf(f fault.Fault) bool { return ids.Node(*f.Broker) == n.config.ID }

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

// cloneFault returns a copy that shares no memory with the original.
func cloneFault(f fault.Fault) fault.Fault {
	if f.Broker != nil {
		f.Broker = new(*f.Broker)
	}
	f.From = append([]int32(nil), f.From...)
	return f
}

// forListing returns a fault as users see it.
func (f *Fleet) forListing(one fault.Fault) fault.Fault {
	one = cloneFault(one)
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
	for _, n := range f.nodes {
		if n.config.IsBroker {
			nodeIDs = append(nodeIDs, int32(n.config.ID))
		}
	}
	return nodeIDs
}

// Faults lists those in force, oldest first.
func (f *Fleet) Faults() []fault.Fault {
	all := append(f.nodeFaults(), f.rules.Rules()...)
	for i := range all {
		all[i] = f.forListing(all[i])
	}
	slices.SortFunc(all, func(a, b fault.Fault) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

func (f *Fleet) nodeFaults() []fault.Fault {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.faults)
}

// setFaults replaces the nodes' faults, and applies them to the network and the disks.
func (f *Fleet) setFaults(faults []fault.Fault) {
	f.mu.Lock()
	f.faults = faults
	f.mu.Unlock()
	f.network.Set(faults)
	for _, n := range f.nodes {
		n.disk.Full.Store(slices.ContainsFunc(faults, func(one fault.Fault) bool {
			return one.Kind == fault.FillDisk && n.isTargetOf(one)
		}))
	}
}

func (f *Fleet) removeFaults(which func(fault.Fault) bool) {
	f.setFaults(slices.DeleteFunc(f.nodeFaults(), which))
}

// running returns a node's run if it has one, and an error if the node is stopped, killed or paused.
func (f *Fleet) running(n *node) (*run, error) {
	r := n.run.Load()
	states := map[fault.Kind]string{fault.Stop: "stopped", fault.Kill: "killed", fault.Pause: "paused"}
	for _, one := range f.nodeFaults() {
		if state := states[one.Kind]; state != "" && n.isTargetOf(one) {
			return r, fmt.Errorf("it was %s by fault %d: heal that, or restart the node", state, one.ID)
		}
	}
	if r == nil {
		return nil, errors.New("it is not running")
	}
	return r, nil
}

// awake reports whether a node is running and not paused.
func (f *Fleet) awake(n *node) bool {
	_, err := f.running(n)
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
	n, err := f.findNode(id)
	if err != nil {
		return err
	}
	return f.exclusively(ctx, func() error {
		if err := f.checkStarted(); err != nil {
			return err
		}
		if n.run.Load() != nil {
			if _, err := f.inject(ctx, fault.Fault{Kind: fault.Stop, Broker: new(int32(id))}, n); err != nil {
				return err
			}
		}
		return f.heal(ctx, func(one fault.Fault) bool { return endsRun(one) && n.isTargetOf(one) })
	})
}

// heal ends the chosen faults of nodes, and starts the nodes that nothing keeps down any more.
func (f *Fleet) heal(ctx context.Context, chosen func(fault.Fault) bool) error {
	f.removeFaults(func(one fault.Fault) bool { return chosen(one) && !endsRun(one) })
	var down []*node
	for _, n := range f.nodes {
		if r := n.run.Load(); r != nil && r.Err() != nil && !n.disk.Full.Load() {
			f.kill(n) // The full disk made the node fail, so it has to be started again.
		}
		keepsDown := func(one fault.Fault) bool { return endsRun(one) && n.isTargetOf(one) && !chosen(one) }
		if n.run.Load() == nil && !slices.ContainsFunc(f.nodeFaults(), keepsDown) {
			down = append(down, n)
		}
	}
	err := f.startAgain(down, nil)
	f.removeFaults(func(one fault.Fault) bool {
		return endsRun(one) && slices.ContainsFunc(down, func(n *node) bool { return n.isTargetOf(one) && n.run.Load() != nil })
	})
	if err != nil {
		return err
	}
	return f.awaitServing(ctx, nil)
}
