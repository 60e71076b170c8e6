package main

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// throughputPartitions gives each of three brokers two to lead.
const throughputPartitions = 6

// throughput produces as fast as the brokers acknowledge, and then fetches it all.
func throughput(ctx context.Context, t trial) (figures []figure, err error) {
	records := t.megabytes * 1e6 / recordBytes
	opts := []kgo.Opt{kgo.MaxBufferedRecords(32 << 20 / recordBytes)} // the Java producer's buffer.memory
	err = withStream(ctx, t, throughputPartitions, opts, func(s *stream) error {
		phase := func(name string, work func(context.Context) error) error {
			before, err := t.cluster.Usage()
			if err != nil {
				return err
			}
			began := time.Now()
			if err := work(ctx); err != nil {
				return err
			}
			elapsed := time.Since(began)
			after, err := t.cluster.Usage()
			label, size := fmt.Sprintf("%s, factor %d", name, s.factor()), float64(records*recordBytes)
			figures = append(figures,
				figure{label, megabytesPerSecond, size / 1e6 / elapsed.Seconds()},
				figure{label + ", broker CPU", cpuSecondsPerGB, (after.CPU - before.CPU).Seconds() / (size / 1e9)})
			return err
		}
		if err := phase("Produce", func(ctx context.Context) error {
			for i := 0; i < records && ctx.Err() == nil; i++ {
				s.send(ctx, nil)
			}
			return s.awaitAcks(ctx)
		}); err != nil {
			return err
		}
		return phase("Fetch", s.readBack)
	})
	return figures, err
}
