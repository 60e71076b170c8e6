package main

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// A cost is what some work took: in time, and in the CPU time of the brokers.
type cost struct{ elapsed, cpu time.Duration }

func costOf(c *rig.Cluster, work func() error) (cost, error) {
	before, err := c.Usage()
	if err != nil {
		return cost{}, err
	}
	began := time.Now()
	if err := work(); err != nil {
		return cost{}, err
	}
	elapsed := time.Since(began)
	after, err := c.Usage()
	return cost{elapsed, after.CPU - before.CPU}, err
}

// ofMegabytes gives the two rows for moving so many bytes.
func (c cost) ofMegabytes(label string, bytes int64) []figure {
	mb := float64(bytes) / 1e6
	return []figure{{label, megabytesPerSecond, mb / c.elapsed.Seconds()}, {label, megabytesPerCPUSecond, mb / c.cpu.Seconds()}}
}

// ofOperations gives the two rows for doing something so many times.
func (c cost) ofOperations(label string, n int64) []figure {
	return []figure{{label, perSecond, float64(n) / c.elapsed.Seconds()}, {label, perCPUSecond, float64(n) / c.cpu.Seconds()}}
}

// together calls work for each number below n, all at once, and returns the first error.
func together(ctx context.Context, n int, work func(ctx context.Context, i int) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var workers sync.WaitGroup
	for i := range n {
		workers.Go(func() {
			if err := work(ctx, i); err != nil {
				fail(err)
			}
		})
	}
	workers.Wait()
	return context.Cause(ctx)
}

// saturate has each operation repeated, all at once, until the round's time is up or they have together been
// done most times. Each is first done until it succeeds, untimed.
func (t trial) saturate(ctx context.Context, operations []func() error, most int64) (done int64, c cost, err error) {
	if err := together(ctx, len(operations), func(ctx context.Context, i int) error { return rig.Await(ctx, operations[i]) }); err != nil {
		return 0, c, err
	}
	var count atomic.Int64
	var over atomic.Bool
	defer time.AfterFunc(t.duration, func() { over.Store(true) }).Stop()
	c, err = costOf(t.cluster, func() error {
		return together(ctx, len(operations), func(_ context.Context, i int) error {
			for !over.Load() {
				if err := operations[i](); err != nil {
					over.Store(true)
					return err
				}
				if count.Add(1) >= most {
					break
				}
			}
			return nil
		})
	})
	return count.Load(), c, err
}

// createTopic makes the trial's topic on all brokers, and returns once each partition is served.
func (t trial) createTopic(ctx context.Context, partitions int, configs map[string]string) error {
	conn, err := t.cluster.Dial(ctx, t.cluster.Addrs()[0])
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.CreateTopic(ctx, raw.Topic{Name: t.topic, Partitions: int32(partitions), Factor: int16(len(t.cluster.Addrs())), Configs: configs}); err != nil {
		return err
	}
	return t.awaitRecords(ctx, 0)
}

// awaitRecords waits until the end offsets of the trial's topic add up to n.
func (t trial) awaitRecords(ctx context.Context, n int64) error {
	client, err := t.newClient()
	if err != nil {
		return err
	}
	defer client.Close()
	return rig.Await(ctx, func() error {
		client.PurgeTopicsFromClient(t.topic)
		ends, err := kadm.NewClient(client).ListEndOffsets(ctx, t.topic)
		if err != nil {
			return err
		}
		var sum int64
		ends.Each(func(o kadm.ListedOffset) { sum += o.Offset })
		if err := ends.Error(); err != nil || sum == n {
			return err
		}
		return fmt.Errorf("the topic has %d records, want %d", sum, n)
	})
}

// idleShare returns the percentage of a core that the brokers take while nothing is asked of them.
func (t trial) idleShare() (float64, error) {
	time.Sleep(idleTime)
	c, err := costOf(t.cluster, func() error {
		time.Sleep(10 * time.Second)
		return nil
	})
	return 100 * c.cpu.Seconds() / c.elapsed.Seconds(), err
}
