package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/apierr"
	"github.com/kserve-broker/kserve/internal/node/datadir"
	"github.com/kserve-broker/kserve/internal/state/seed"
)

// resetPatience ends a reset that is stuck, so that clients are not held for ever.
const resetPatience = time.Minute

// checkSeed refuses, before anything is started or written, a seed that these nodes could not take.
func checkSeed(o Options, members []*member) error {
	if o.Seed.Empty() {
		return nil
	}
	first := members[0].config
	if err := o.Seed.Check(first, first.ProcessBrokers, time.Now()); err != nil {
		return err
	}
	if len(o.Config.Voters) > 0 || datadir.HoldsData(o.FS, o.Config.DataDir) {
		return nil // which topics are new shows only once the nodes run
	}
	return o.Seed.CheckAges(first, metadata.Empty(), time.Now())
}

func (f *Fleet) plot(gate *seed.Gate) *seed.Applier {
	p := &seed.Applier{Seed: &f.opts.Seed, Cluster: f, Config: f.opts.Config, Logger: f.logger, Gate: gate}
	p.FirstCredentials = metadata.FirstCredentials(f.members[0].config)
	for _, m := range f.members {
		if m.config.IsBroker {
			p.Brokers = append(p.Brokers, m.config.ID)
		}
	}
	return p
}

// sow applies the seed, once the nodes can serve and before the fleet counts as ready.
func (f *Fleet) sow(ctx context.Context) error {
	if f.opts.Seed.Empty() {
		return nil
	}
	p := f.plot(f.gate)
	if len(p.Brokers) == 0 {
		f.logger.Info("leaving the seed to the brokers, as this process is only a controller")
		return nil
	}
	switch err := p.Apply(ctx); {
	case err == nil:
		f.gate.Open()
	case errors.Is(err, seed.ErrUnfilled):
		f.logger.Warn("starting with a part of the seed, and holding up writes to the partitions that wait for theirs", "cause", err)
		f.fillLater(p)
	default:
		return fmt.Errorf("cannot apply the seed: %w", err)
	}
	f.sown = f.Metadata()
	return f.settle(ctx, nil)
}

// fillLater writes the rest of the seed's records as soon as their partitions can take them.
func (f *Fleet) fillLater(p *seed.Applier) {
	ctx, cancel := context.WithCancel(f.life)
	ended := make(chan struct{})
	f.stopFilling = func() {
		cancel()
		<-ended
	}
	f.watchers.Go(func() {
		defer close(ended)
		if err := p.Fill(ctx); err != nil && ctx.Err() == nil {
			f.logger.Error("giving up the rest of the seed's records", "cause", err)
		}
		if f.life.Err() == nil { // else the next start writes them, and no client may come first
			f.gate.Open()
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
		p := f.plot(seed.NewGate(&f.opts.Seed))
		if err := p.CanWeed(); err != nil {
			return apierr.Errorf(apierr.ErrConflict, "%v", err)
		}
		ctx, cancel := context.WithTimeout(f.life, resetPatience)
		defer cancel()

		// With clients held throughout, nothing of theirs can come between the steps: no record before
		// the seed's, no commit, and no topic that is created again as it is deleted.
		defer f.holdClients()()
		if f.stopFilling != nil {
			f.stopFilling()
		}
		if err := f.restartEmpty(ctx); err != nil {
			return err
		}
		err := p.Prune(ctx, f.sown)
		if err == nil {
			err = p.Apply(ctx)
		}
		if err == nil {
			err = f.settle(ctx, fullyReplicated)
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
