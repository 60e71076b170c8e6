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
	// settleLimit ends a wait for nodes that ought to serve and do not. It spans several elections.
	settleLimit = 30 * time.Second
	// foreignLimit ends a wait for a quorum in other processes, of which nothing says that it is there.
	foreignLimit = 3 * time.Second
	// diskLimit is longer than a node takes to find that its disk has room again. It ends the wait for one that has none.
	diskLimit = 5 * time.Second
)

// reachesQuorum reports whether the faults leave a node its way to the quorum's leader, whichever
// voter that is. The voters of other processes are taken to be there.
func (f *Fleet) reachesQuorum(m *member) bool {
	if !f.wholeCluster || len(f.members) == 1 {
		return f.awake(m)
	}
	outOfReach := func(of *member) func(*member) bool {
		return func(v *member) bool { return !f.board.Connects(int32(of.config.ID), int32(v.config.ID)) }
	}
	voters := slices.DeleteFunc(slices.Clone(f.members), func(v *member) bool { return v.config.QuorumAddr == "" || !f.awake(v) })
	electable := slices.DeleteFunc(slices.Clone(voters), func(v *member) bool {
		return 2*len(slices.DeleteFunc(slices.Clone(voters), outOfReach(v))) <= len(m.config.Voters)
	})
	return f.awake(m) && len(electable) > 0 && !slices.ContainsFunc(electable, outOfReach(m))
}

// settle waits until the nodes that can reach a quorum serve, and the brokers among them list each
// other in an image that also meets the condition, if there is one.
func (f *Fleet) settle(ctx context.Context, condition func(*metadata.Image) bool) error {
	f.awaitDisks(ctx)
	limit := settleLimit
	if !f.wholeCluster {
		limit = foreignLimit
	}
	bounded, cancel := f.whileAlive(ctx)
	defer cancel()
	bounded, cancel = context.WithTimeout(bounded, limit)
	defer cancel()

	err := f.awaitMembers(bounded, slices.DeleteFunc(slices.Clone(f.members), func(m *member) bool {
		return !f.reachesQuorum(m) || m.run.Load().Err() != nil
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
	ctx, cancel := context.WithTimeout(ctx, diskLimit)
	defer cancel()
	unaware := func(m *member) bool {
		r := m.run.Load()
		return r != nil && !m.disk.Full.Load() && r.Inspect().Disk.Trouble() != nil
	}
	pace := backoff.New(10*time.Millisecond, 10*time.Millisecond)
	for slices.ContainsFunc(f.members, unaware) {
		if !pace.Sleep(ctx) {
			return
		}
	}
}

func (f *Fleet) awaitMembers(ctx context.Context, members []*member, condition func(*metadata.Image) bool) error {
	epochs := map[ids.Node]metadata.BrokerEpoch{}
	for _, m := range members {
		r := m.run.Load()
		if err := r.AwaitReady(ctx); err != nil {
			return m.blame(err)
		}
		if m.config.IsBroker {
			epochs[m.config.ID] = r.Epoch()
		} else if err := r.AwaitPlace(ctx); err != nil {
			return m.blame(err)
		}
	}
	// An older image may list a broker that has been fenced since, or an earlier run of it.
	newest := f.Metadata().Index
	settled := func(image *metadata.Image) bool {
		for id, epoch := range epochs {
			if b := image.Broker(id); !b.IsActive() || b.Epoch != epoch {
				return false
			}
		}
		return image.Index >= newest && (condition == nil || condition(image))
	}
	for _, m := range members[:len(epochs)] {
		if err := m.run.Load().Await(ctx, settled); err != nil {
			return m.blame(err)
		}
	}
	return nil
}
