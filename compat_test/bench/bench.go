package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"runtime"
	"time"

	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// A scenario is a workload that yields some rows of the table.
type scenario struct {
	name    string
	brokers int
	// A cold scenario gets a new cluster for each trial, and starts it itself. Any other gets a
	// running, warmed-up one, and leaves it whole and without topics.
	cold bool
	// alone is for what Kafka has no counterpart of.
	alone bool
	// settings are added to each side's in a cold scenario.
	settings [sides][]string
	// maxRounds, if not 0, caps the flag for a scenario whose rounds are long.
	maxRounds int
	measure   func(context.Context, trial) ([]figure, error)
}

// A trial is one run of a scenario on one side.
type trial struct {
	options
	side    side
	cluster *rig.Cluster
	topic   string // a name not used before
	warming bool   // the figures will be discarded
}

// bench runs scenarios. Neighbours that need the same number of brokers share their clusters.
type bench struct {
	options
	table    table
	clusters [sides]*rig.Cluster
	trials   int
}

func (b *bench) run(ctx context.Context, s scenario) error {
	if c := b.clusters[kserveSide]; s.cold || c != nil && len(c.Addrs()) != s.brokers {
		b.closeClusters()
	}
	s.alone = s.alone || b.withoutKafka
	for side := range sides {
		if !s.cold && (side == kserveSide || !s.alone) {
			if err := b.warmUpSide(ctx, s, side); err != nil {
				return err
			}
		}
	}
	for round := range min(b.rounds, cmp.Or(s.maxRounds, b.rounds)) {
		for turn := range sides {
			side := (turn + side(round)) % sides // they take turns to go first
			if s.alone && side != kserveSide {
				continue
			}
			figures, err := b.trial(ctx, s, side, false)
			if err != nil {
				return err
			}
			log.Printf("%s, round %d, %s: %v", s.name, round+1, side, figures)
			b.table.add(side, figures)
		}
	}
	return nil
}

// warmUpSide starts the side's cluster if need be, and runs the scenario on it: once for kserve,
// and for Kafka until its JIT compiler has had the time that the flag asks for.
func (b *bench) warmUpSide(ctx context.Context, s scenario, side side) (err error) {
	log.Printf("%s, warming up %s", s.name, side)
	if b.clusters[side] == nil {
		b.clusters[side], err = side.prepare(ctx, s.brokers)
		if err != nil {
			return err
		}
		startCtx, cancel := context.WithTimeout(ctx, rig.Patience)
		defer cancel()
		if err := b.clusters[side].Start(startCtx); err != nil {
			return b.explain(ctx, side, err)
		}
	}
	warmUp := b.warmUp
	if s.brokers > 1 {
		warmUp *= 2 // each JVM compiles for itself, on the same cores
	}
	for began := time.Now(); ; {
		if _, err := b.trial(ctx, s, side, true); err != nil || side == kserveSide || time.Since(began) >= warmUp {
			return err
		}
	}
}

func (b *bench) trial(ctx context.Context, s scenario, side side, warming bool) (figures []figure, err error) {
	if s.cold {
		b.clusters[side], err = side.prepare(ctx, s.brokers, s.settings[side]...)
		if err != nil {
			return nil, err
		}
		defer b.closeClusters()
	}
	// Allow for the slowest broker worth measuring, at 10 MB/s and 5,000 commits a second.
	allowance := b.duration + b.soak + time.Duration(b.megabytes)*time.Second/10 + time.Duration(b.commits)*time.Second/5000
	trialCtx, cancel := context.WithTimeout(ctx, rig.Patience+allowance)
	defer cancel()
	b.trials++
	runtime.GC() // the client starts each trial in the same state, and so does the disk
	settleDisk()
	figures, err = s.measure(trialCtx, trial{b.options, side, b.clusters[side], fmt.Sprint("bench-", b.trials), warming})
	if err != nil {
		return nil, b.explain(ctx, side, err)
	}
	return figures, nil
}

// explain adds the side's logs to err, unless the user interrupted the run.
func (b *bench) explain(ctx context.Context, side side, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("%s: %w\n%s", side, err, b.clusters[side].Logs())
}

func (b *bench) closeClusters() {
	for side, c := range b.clusters {
		if c == nil {
			continue
		}
		if err := c.Close(); err != nil {
			log.Print(err)
		}
		b.clusters[side] = nil
	}
}
