package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/seed"
)

// resetPatience ends a reset that is stuck, so that clients are not held for ever.
const resetPatience = time.Minute

// checkSeed refuses, before anything is started or written, a seed that these nodes could not take.
func checkSeed(o Options, members []*member) error {
	if o.Seed.Empty() {
		return nil
	}
	return o.Seed.Check(members[0].config, members[0].config.ProcessBrokers, time.Now())
}

func (f *Fleet) plot() *seed.Plot {
	p := &seed.Plot{Seed: &f.opts.Seed, Cluster: f, Config: f.opts.Config, Logger: f.logger}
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
	p := f.plot()
	if len(p.Brokers) == 0 {
		f.logger.Info("leaving the seed to the brokers, as this process is only a controller")
		return nil
	}
	if err := p.Sow(ctx); errors.Is(err, seed.ErrUnfilled) {
		f.logger.Warn("starting with a part of the seed", "cause", err)
	} else if err != nil {
		return fmt.Errorf("cannot apply the seed: %w", err)
	}
	f.sown = f.Metadata()
	return f.settle(ctx, nil)
}

// Reset returns the cluster to its seed. Clients lose their connections, and their next requests
// wait until it is done. Once begun, it runs to its end even if ctx does not.
func (f *Fleet) Reset(ctx context.Context) error {
	return f.exclusively(ctx, func() error {
		p := f.plot()
		if err := p.CanWeed(); err != nil {
			return fault.Refusal(fault.ErrConflict, "%v", err)
		}
		ctx, cancel := context.WithTimeout(f.life, resetPatience)
		defer cancel()

		// With clients held throughout, nothing of theirs can come between the steps: no record before
		// the seed's, no commit, and no topic that is created again as it is deleted.
		defer f.holdClients()()
		if err := f.restartEmpty(ctx); err != nil {
			return err
		}
		err := p.Weed(ctx, f.sown)
		if err == nil {
			err = p.Sow(ctx)
		}
		if err == nil {
			err = f.settle(ctx, fullyReplicated)
		}
		if err != nil {
			return fmt.Errorf("the cluster is only partly reset: %w", err)
		}
		f.logger.Info("the cluster is reset to its seed")
		return nil
	})
}
