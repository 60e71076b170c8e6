package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// writeEach writes one record to each of some partitions, in one request to the first broker.
func (t trial) writeEach(ctx context.Context, conn *raw.Conn, from, to int) error {
	batch := raw.Seal(raw.NewBatch("x"))
	req := raw.ProduceRequest(t.topic, -1, rig.Patience, nil)
	req.Topics[0].Partitions = nil
	for p := from; p < to; p++ {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.ProduceRequestTopicPartition{Partition: int32(p), Records: batch})
	}
	resp, err := conn.Do(ctx, req)
	if err != nil {
		return err
	}
	for _, p := range resp.(*kmsg.ProduceResponse).Topics[0].Partitions {
		if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
			return err
		}
	}
	return nil
}

// restart ends the one broker, and times exec to an acknowledged write to each of some partitions.
func (t trial) restart(ctx context.Context, clean bool, from, to int) (time.Duration, error) {
	node := t.cluster.Node(1)
	if !clean {
		node.Kill()
	} else if err := node.Stop(ctx); err != nil && !errors.As(err, new(*exec.ExitError)) {
		return 0, err
	}
	conn, began, err := t.execAndDial(ctx)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	err = insist(ctx, node, began, func() error { return t.writeEach(ctx, conn, from, to) })
	return time.Since(began), err
}

// manyPartitions makes them on one broker, first empty and then with a record each.
func manyPartitions(n int) func(context.Context, trial) ([]figure, error) {
	return func(ctx context.Context, t trial) (figures []figure, err error) {
		if err := t.cluster.Start(ctx); err != nil {
			return nil, err
		}
		label, began := fmt.Sprintf("%d partitions, ", n), time.Now()
		if err := t.createTopic(ctx, n, nil); err != nil {
			return nil, err
		}
		figures = append(figures, figure{label + "made", milliseconds, inMilliseconds(time.Since(began))})
		atRest := func(label string) error {
			idle, err := t.idleShare()
			usage, usageErr := t.cluster.Usage()
			restart, restartErr := t.restart(ctx, true, n-1, n)
			figures = append(figures, figure{label + "memory", mebibytes, inMebibytes(usage.ResidentBytes)},
				figure{label + "idle", percentOfCore, idle}, figure{label + "restart", milliseconds, inMilliseconds(restart)})
			return errors.Join(err, usageErr, restartErr)
		}
		if err := atRest(label); err != nil {
			return figures, err
		}
		conn, err := t.cluster.Dial(ctx, t.cluster.Addrs()[0])
		if err != nil {
			return nil, err
		}
		defer conn.Close()
		for from := 0; from < n && err == nil; from += 1000 {
			err = t.writeEach(ctx, conn, from, min(from+1000, n))
		}
		if err == nil {
			_, err = t.restart(ctx, true, 0, 1) // which has all those new files synced
		}
		if err == nil {
			err = atRest(label + "a record in each, ")
		}
		return figures, err
	}
}

// fewActive produces to 100 replicated partitions, alone and then beside 9,900 idle ones.
func fewActive(ctx context.Context, t trial) ([]figure, error) {
	if err := t.cluster.Start(ctx); err != nil {
		return nil, err
	}
	rate := func() (float64, error) {
		var rates []float64
		for range 3 {
			t.topic += "x"
			if err := withStream(ctx, t, 100, []kgo.Opt{kgo.MaxBufferedRecords(outstandingRecords)}, func(s *stream) error {
				rate, err := rateOf(func() (int64, error) { return int64(t.megabytes) * 1e6, s.fill(ctx, t.megabytes) })
				rates = append(rates, rate)
				return err
			}); err != nil {
				return 0, err
			}
		}
		slices.Sort(rates)
		return median(rates), nil
	}
	alone, err := rate()
	if err != nil {
		return nil, err
	}
	if err := t.createTopic(ctx, 9900, nil); err != nil {
		return nil, err
	}
	idle, err := t.idleShare()
	if err != nil {
		return nil, err
	}
	beside, err := rate()
	const label = "10000 partitions at factor 3, "
	return []figure{{label + "100 active, share of their throughput alone", percent, 100 * beside / alone}, {label + "three brokers idle", percentOfCore, idle}}, err
}

// idleConnections opens them in two steps. Each has asked for the metadata once.
func idleConnections(ctx context.Context, t trial) (figures []figure, err error) {
	if err := t.cluster.Start(ctx); err != nil {
		return nil, err
	}
	time.Sleep(idleTime)
	before, err := t.cluster.Usage()
	if err != nil {
		return nil, err
	}
	open := 0
	for _, n := range []int{1000, 10_000} {
		for ; open < n; open++ {
			conn, err := t.cluster.Dial(ctx, t.cluster.Addrs()[0])
			if err != nil {
				return nil, fmt.Errorf("connection %d, which may need a higher ulimit -n: %w", open, err)
			}
			defer conn.Close()
			if _, err := conn.Metadata(ctx); err != nil {
				return nil, err
			}
		}
		time.Sleep(idleTime)
		after, err := t.cluster.Usage()
		if err != nil {
			return nil, err
		}
		figures = append(figures, figure{fmt.Sprintf("%d idle connections, memory of each", n), kibibytes, float64(after.ResidentBytes-before.ResidentBytes) / 1024 / float64(n)})
	}
	return figures, nil
}

// storedRestart fills six partitions and at once kills the broker, and later stops it cleanly.
func storedRestart(gigabytes int) func(context.Context, trial) ([]figure, error) {
	return func(ctx context.Context, t trial) ([]figure, error) {
		if err := t.cluster.Start(ctx); err != nil {
			return nil, err
		}
		t.megabytes, t.duration = 1000*gigabytes, time.Hour
		if _, _, err := newBarrage(throughputPartitions, throughputPartitions, 960, recordBytes).fire(ctx, t); err != nil {
			return nil, err
		}
		killed, err := t.restart(ctx, false, 0, throughputPartitions)
		if err != nil {
			return nil, err
		}
		clean, err := t.restart(ctx, true, 0, throughputPartitions)
		label := fmt.Sprintf("Restart with %d GB stored, ", gigabytes)
		return []figure{{label + "clean", milliseconds, inMilliseconds(clean)}, {label + "after kill -9", milliseconds, inMilliseconds(killed)}}, err
	}
}

// manyGroups has each group's one member join, read a record and commit, ten groups at a time. They all stay.
func manyGroups(n int) func(context.Context, trial) ([]figure, error) {
	return func(ctx context.Context, t trial) ([]figure, error) {
		conn, err := t.startWithTopic(ctx, 1)
		if err != nil {
			return nil, err
		}
		defer conn.Close()
		before, err := t.cluster.Usage()
		if err = errors.Join(err, t.writeEach(ctx, conn, 0, 1)); err != nil {
			return nil, err
		}
		members := make([]*kgo.Client, n)
		for i := range members {
			members[i], err = t.newClient(kgo.ConsumerGroup(fmt.Sprint("group-", i)), kgo.DisableAutoCommit())
			if err != nil {
				return nil, err
			}
			defer members[i].Close()
		}
		const atOnce = 10
		c, err := costOf(t.cluster, func() error {
			return together(ctx, atOnce, func(ctx context.Context, i int) error {
				for ; i < n; i += atOnce {
					members[i].AddConsumeTopics(t.topic)
					if err := errors.Join(members[i].PollFetches(ctx).Err(), members[i].CommitUncommittedOffsets(ctx)); err != nil {
						return err
					}
				}
				return nil
			})
		})
		after, usageErr := t.cluster.Usage()
		label := fmt.Sprintf("%d groups, ", n)
		return []figure{
			{label + "joined", milliseconds, inMilliseconds(c.elapsed)},
			{label + "memory of each, with its connections", kibibytes, float64(after.ResidentBytes-before.ResidentBytes) / 1024 / float64(n)},
		}, errors.Join(err, usageErr)
	}
}
