package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// warmingSpeedUp raises the rate while warming up: a JVM compiles by the count of calls, not by time.
	warmingSpeedUp = 5
	// latencyRecords leaves ten records beyond the 99.9th percentile.
	latencyRecords = 10_000
)

// latency offers records on a fixed schedule, and times each from when it was due until it is acknowledged, and until a consumer has it.
// A stall thus counts against every record that it holds up, sent or not.
func latency(ctx context.Context, t trial) (figures []figure, err error) {
	rate := t.rate
	if t.warming {
		rate *= warmingSpeedUp
	}
	err = withStream(ctx, t, 1, []kgo.Opt{kgo.ProducerLinger(0)}, func(s *stream) error {
		consumer, err := s.newConsumer()
		if err != nil {
			return err
		}
		defer consumer.Close()
		if err := consumer.PollFetches(ctx).Err(); err != nil { // the untimed record
			return err
		}
		began, waits, acks := time.Now(), make([]float64, 0, latencyRecords), make([]float64, latencyRecords)
		due := func(i int) time.Time { return began.Add(time.Duration(i) * time.Second / time.Duration(rate)) }
		err = together(ctx, 2, func(ctx context.Context, role int) error {
			for i := 0; role == 0 && i < latencyRecords && ctx.Err() == nil; i++ {
				sleep(time.Until(due(i)))
				s.sendAndThen(ctx, func() { acks[i] = inMilliseconds(time.Since(due(i))) })
			}
			for role == 1 && len(waits) < latencyRecords {
				fetches := consumer.PollFetches(ctx)
				if err := fetches.Err(); err != nil {
					return err
				}
				for range fetches.NumRecords() {
					waits = append(waits, inMilliseconds(time.Since(due(len(waits)))))
				}
			}
			return nil
		})
		if err = errors.Join(err, s.awaitAcks(ctx)); err != nil {
			return err
		}
		slices.Sort(acks)
		for _, p := range []float64{50, 99} {
			label := fmt.Sprintf("acks=-1 latency at %d records/s, factor %d, p%v", rate, s.factor(), p)
			figures = append(figures, figure{label, milliseconds, percentile(acks, p)})
		}
		slices.Sort(waits)
		for _, p := range []float64{50, 99, 99.9} {
			label := fmt.Sprintf("Produce to consume at %d records/s, factor %d, p%v", rate, s.factor(), p)
			figures = append(figures, figure{label, milliseconds, percentile(waits, p)})
		}
		return s.readBack(ctx)
	})
	return figures, err
}
