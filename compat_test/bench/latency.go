package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// warmingSpeedUp raises the rate while warming up: a JVM compiles by the count of calls, not by time.
const warmingSpeedUp = 5

// latency offers records on a fixed schedule, and times each from when it was due to its
// acknowledgement. A stall thus counts against every record that it holds up, sent or not.
func latency(ctx context.Context, t trial) (figures []figure, err error) {
	rate := t.rate
	if t.warming {
		rate *= warmingSpeedUp
	}
	waits := make([]float64, int(t.duration.Seconds()*float64(rate)))
	err = withStream(ctx, t, 1, []kgo.Opt{kgo.ProducerLinger(0)}, func(s *stream) error {
		began := time.Now()
		for i := 0; i < len(waits) && ctx.Err() == nil; i++ {
			due := began.Add(time.Duration(i) * time.Second / time.Duration(rate))
			sleep(time.Until(due))
			s.send(ctx, func() { waits[i] = inMilliseconds(time.Since(due)) })
		}
		if err := s.awaitAcks(ctx); err != nil {
			return err
		}
		slices.Sort(waits)
		for _, p := range []float64{50, 99} {
			label := fmt.Sprintf("acks=-1 latency at %d records/s, factor %d, p%v", rate, s.factor(), p)
			figures = append(figures, figure{label, milliseconds, percentile(waits, p)})
		}
		return s.readBack(ctx)
	})
	return figures, err
}
