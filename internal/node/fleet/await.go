package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

const (
	// servingTimeout ends a wait for nodes that ought to serve and do not. It spans several elections.
	servingTimeout = 30 * time.Second
	// remoteQuorumTimeout ends a wait for a quorum in other processes, which may not be running.
	remoteQuorumTimeout = 3 * time.Second
	// diskTimeout is longer than a node takes to find that its disk has room again. It ends the wait if the disk is really full.
	diskTimeout = 5 * time.Second
)

// reachesQuorum reports whether the faults leave a node its way to the quorum's leader, whichever
// voter that is. The voters of other processes are assumed to be running.
func (f *Fleet) reachesQuorum(n *node) bool {
	if !f.wholeCluster || len(f.nodes) == 1 {
		return f.awake(n)
	}
	outOfReach := func(of *node) func(*node) bool {
		return func(v *node) bool { return !f.network.Connects(int32(of.config.ID), int32(v.config.ID)) }
	}
	voters := slices.DeleteFunc(slices.Clone(f.nodes), func(v *node) bool { return v.config.QuorumAddr == "" || !f.awake(v) })
	electable := slices.DeleteFunc(slices.Clone(voters), func(v *node) bool {
		return 2*len(slices.DeleteFunc(slices.Clone(voters), outOfReach(v))) <= len(n.config.Voters)
	})
	return f.awake(n) && len(electable) > 0 && !slices.ContainsFunc(electable, outOfReach(n))
}

// awaitServing waits until the nodes that can reach a quorum serve, and the brokers among them list each
// other in an image that also meets the condition, if there is one.
func (f *Fleet) awaitServing(ctx context.Context, condition func(*metadata.Image) bool) error {
	f.awaitDisks(ctx)
	limit := servingTimeout
	if !f.wholeCluster {
		limit = remoteQuorumTimeout
	}
	bounded, cancel := f.whileAlive(ctx)
	defer cancel()
	bounded, cancel = context.WithTimeout(bounded, limit)
	defer cancel()

	err := f.awaitNodes(bounded, slices.DeleteFunc(slices.Clone(f.nodes), func(n *node) bool {
		return !f.reachesQuorum(n) || n.run.Load().Err() != nil
	}), condition)
	switch {
	case err == nil || ctx.Err() != nil:
		return err
	case f.Err() != nil:
		return f.Err()
	case !errors.Is(err, context.DeadlineExceeded):
		return err
	case !f.wholeCluster:
		return nil
	}
	return fmt.Errorf("the change is made, but the cluster has not caught up with it in %v: %w", limit, errors.Join(err, f.Ready()))
}

// awaitDisks waits until the nodes whose disks no fault fills have found out that they can write.
func (f *Fleet) awaitDisks(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, diskTimeout)
	defer cancel()
	unaware := func(n *node) bool {
		r := n.run.Load()
		return r != nil && !n.disk.Full.Load() && r.Inspect().Disk.Trouble() != nil
	}
	pace := backoff.New(10*time.Millisecond, 10*time.Millisecond)
	for slices.ContainsFunc(f.nodes, unaware) {
		if !pace.Sleep(ctx) {
			return
		}
	}
}

func (f *Fleet) awaitNodes(ctx context.Context, nodes []*node, condition func(*metadata.Image) bool) error {
	epochs := map[ids.Node]metadata.BrokerEpoch{}
	for _, n := range nodes {
		r := n.run.Load()
		if err := r.AwaitReady(ctx); err != nil {
			return n.wrapError(err)
		}
		if n.config.IsBroker {
			epochs[n.config.ID] = r.Epoch()
		} else if err := r.AwaitInQuorum(ctx); err != nil {
			return n.wrapError(err)
		}
	}
	// An older image may list a broker that has been fenced since, or an earlier run of it.
	newest := f.Metadata().Index
	caughtUp := func(image *metadata.Image) bool {
		for id, epoch := range epochs {
			if b := image.Broker(id); !b.IsActive() || b.Epoch != epoch {
				return false
			}
		}
		return image.Index >= newest && (condition == nil || condition(image))
	}
	for _, n := range nodes[:len(epochs)] {
		if err := n.run.Load().Await(ctx, caughtUp); err != nil {
			return n.wrapError(err)
		}
	}
	return nil
}
