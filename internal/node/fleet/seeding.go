package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/apierr"
	"github.com/kserve-broker/kserve/internal/node/datadir"
	"github.com/kserve-broker/kserve/internal/state/reset"
)

// resetTimeout ends a reset that is stuck, so that clients are not held for ever.
const resetTimeout = time.Minute

// checkSeed refuses, before anything is started or written, a seed that could not be applied to these nodes.
func checkSeed(o Options, nodes []*node) error {
	if o.Seed.Empty() {
		return nil
	}
	first := nodes[0].config
	if err := o.Seed.Check(first, first.ProcessBrokers, time.Now()); err != nil {
		return err
	}
	if o.Config.IsNetworked() || datadir.HoldsData(o.FS, o.Config.DataDir) {
		return nil // Which topics are new is known only once the nodes run.
	}
	return o.Seed.CheckAges(first, metadata.Empty(), time.Now())
}

func (f *Fleet) newApplier(barrier *reset.Barrier) *reset.Applier {
	p := &reset.Applier{State: &f.opts.Seed.State, Cluster: f, Config: f.opts.Config, Logger: f.logger, Barrier: barrier}
	p.FirstCredentials, p.InitialLevel = metadata.FirstCredentials(f.nodes[0].config), f.nodes[0].config.InitialLevel
	for _, n := range f.nodes {
		if n.config.IsBroker {
			p.Brokers = append(p.Brokers, n.config.ID)
		}
	}
	return p
}

// applySeed applies the seed, once the nodes can serve and before the fleet counts as ready.
func (f *Fleet) applySeed(ctx context.Context) error {
	if f.opts.Seed.Empty() {
		return nil
	}
	p := f.newApplier(f.barrier)
	if len(p.Brokers) == 0 {
		f.logger.Info("leaving the seed to the brokers, as this process is only a controller")
		return nil
	}
	switch err := p.Apply(ctx); {
	case err == nil:
		f.barrier.Open()
	case errors.Is(err, reset.ErrRecordsPending):
		f.logger.Warn("starting with a part of the seed, and holding up writes to the partitions that wait for theirs", "cause", err)
		f.writeRecordsLater(p)
	default:
		return fmt.Errorf("cannot apply the seed: %w", err)
	}
	f.seeded = f.Metadata()
	return f.awaitServing(ctx, nil)
}

// writeRecordsLater writes the rest of the seed's records as soon as their partitions can take them.
func (f *Fleet) writeRecordsLater(p *reset.Applier) {
	ctx, cancel := context.WithCancel(f.life)
	ended := make(chan struct{})
	f.stopWritingRecords = func() {
		cancel()
		<-ended
	}
	f.watchers.Go(func() {
		defer close(ended)
		if err := p.WriteRecords(ctx); err != nil && ctx.Err() == nil {
			f.logger.Error("giving up the rest of the seed's records", "cause", err)
		}
		if f.life.Err() == nil { // Otherwise the next start writes the records, and no client may write before them.
			f.barrier.Open()
		}
	})
}

// Reset returns the cluster to its seed. Clients lose their connections, and their next requests
// wait until it is done. Once begun, it runs to its end even if ctx does not. It refuses to
// delete what the data directory held before this start.
func (f *Fleet) Reset(ctx context.Context) error { return f.reset(ctx, false) }

// ForceReset is Reset without regard to where the data came from.
func (f *Fleet) ForceReset(ctx context.Context) error { return f.reset(ctx, true) }

func (f *Fleet) checkWholeCluster() error {
	if !f.wholeCluster {
		return apierr.Errorf(apierr.ErrConflict,
			"a reset needs the whole cluster in one process, as with --brokers, but this node was started with --voters")
	}
	return nil
}

func (f *Fleet) checkNothingInherited() error {
	if f.inherited.Load() {
		return fmt.Errorf("a reset would delete what %s held before this start", f.opts.Config.DataDir)
	}
	return nil
}

func (f *Fleet) reset(ctx context.Context, force bool) error {
	return f.exclusively(ctx, func() error {
		if err := f.checkWholeCluster(); err != nil {
			return err
		}
		if err := f.checkNothingInherited(); err != nil && !force {
			return apierr.Errorf(apierr.ErrConflict, "%v: if that is meant, force it, "+
				`with kserve reset --force, the body {"force":true}, or ForceReset in Go`, err)
		}
		p := f.newApplier(reset.NewBarrier(&f.opts.Seed.State))
		if err := p.CheckReset(); err != nil {
			return apierr.Errorf(apierr.ErrConflict, "%v", err)
		}
		ctx, cancel := context.WithTimeout(f.life, resetTimeout)
		defer cancel()

		// With clients held throughout, nothing of theirs can come between the steps: no record before
		// the seed's, no commit, and no topic that is created again as it is deleted.
		defer f.holdClients()()
		if f.stopWritingRecords != nil {
			f.stopWritingRecords()
		}
		if err := f.restartEmpty(ctx); err != nil {
			return err
		}
		err := p.Reset(ctx, f.seeded)
		if err == nil {
			err = f.awaitServing(ctx, fullyReplicated)
		}
		if err == nil {
			err = f.awaitTransactionCoordinators(ctx)
		}
		if err != nil {
			return fmt.Errorf("the cluster is only partly reset: %w", err)
		}
		f.inherited.Store(false)
		f.logger.Info("the cluster is reset to its seed")
		return nil
	})
}
