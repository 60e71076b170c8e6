package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

const (
	// commitGroup gets all the commits. Spread over many partitions of __consumer_offsets, they
	// would fill no segment, and the rows would not show what compaction does.
	commitGroup = "committers"
	// commitPartitions each have a connection, with one request in flight.
	commitPartitions = 50
	// compactedBytes is far more than one record per partition, and far less than a full segment.
	compactedBytes = 1 << 20
)

// promptCleaner spares the wait of up to 15 s until either side's cleaner looks for work.
var promptCleaner = []string{"log.cleaner.backoff.ms=500"}

// manyCommits commits the same partitions over and over, and measures what that leaves behind at a
// tenth of the count and at the end. What is bounded does not grow tenfold between the two.
func manyCommits(ctx context.Context, t trial) (figures []figure, err error) {
	conn, err := t.startWithTopic(ctx, commitPartitions)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if err := rig.Await(ctx, func() error { // the first search creates __consumer_offsets
		if _, err := conn.Coordinator(ctx, raw.GroupID, commitGroup); err != nil {
			return err
		}
		_, err := conn.CommittedOffsets(ctx, commitGroup, t.topic)
		return err
	}); err != nil {
		return nil, err
	}

	committed := map[int32]int64{}
	for _, count := range []int{t.commits / 10, t.commits} {
		if err := commitUpTo(ctx, t, committed, int64(count/commitPartitions)); err != nil {
			return nil, err
		}
		var stored int64
		if err := rig.Await(ctx, func() (err error) {
			stored, err = compactedOffsetBytes(t.cluster.Node(1))
			return err
		}); err != nil {
			return nil, err
		}
		usage, err := t.cluster.Usage()
		if err != nil {
			return nil, err
		}
		reload, err := timeReload(ctx, t, committed)
		if err != nil {
			return nil, err
		}
		label := fmt.Sprintf("After %d commits, ", count/commitPartitions*commitPartitions)
		figures = append(figures,
			figure{label + "memory (RSS)", mebibytes, inMebibytes(usage.ResidentBytes)},
			figure{label + "offsets on disk", mebibytes, inMebibytes(stored)},
			figure{label + "restart to first OffsetFetch", milliseconds, inMilliseconds(reload)})
	}
	return figures, nil
}

// commitUpTo raises each partition's offset in committed to last, by one with each request.
func commitUpTo(ctx context.Context, t trial, committed map[int32]int64, last int64) error {
	first := committed[0] + 1
	for p := range int32(commitPartitions) {
		committed[p] = last
	}
	return together(ctx, commitPartitions, func(ctx context.Context, p int) error { return commitEach(ctx, t, int32(p), first, last) })
}

func commitEach(ctx context.Context, t trial, partition int32, first, last int64) error {
	conn, err := t.cluster.Dial(ctx, t.cluster.Addrs()[0])
	if err != nil {
		return err
	}
	defer conn.Close()
	for offset := first; offset <= last && err == nil; offset++ {
		err = conn.CommitOffset(ctx, commitGroup, t.topic, partition, offset)
	}
	return err
}

// compactedOffsetBytes sums the segments of __consumer_offsets. It fails while the cleaner has
// work left, which is in all but the last segment of a partition.
func compactedOffsetBytes(n *rig.Node) (int64, error) {
	segments, err := filepath.Glob(filepath.Join(n.Dir, "__consumer_offsets-*", "*.log"))
	if err != nil {
		return 0, err
	}
	var all, rolled int64
	for i, segment := range segments {
		info, err := os.Stat(segment)
		if err != nil {
			return 0, err
		}
		all += info.Size()
		if i+1 < len(segments) && filepath.Dir(segments[i+1]) == filepath.Dir(segment) {
			rolled += info.Size()
		}
	}
	if rolled > compactedBytes {
		return 0, fmt.Errorf("the rolled segments of __consumer_offsets still hold %d bytes", rolled)
	}
	return all, nil
}

// timeReload stops the broker cleanly, and times exec to the first OffsetFetch that succeeds.
func timeReload(ctx context.Context, t trial, want map[int32]int64) (time.Duration, error) {
	node := t.cluster.Node(1)
	if err := node.Stop(ctx); err != nil && !errors.As(err, new(*exec.ExitError)) {
		return 0, err
	}
	conn, began, err := t.execAndDial(ctx)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	var got map[int32]int64
	if err := insist(ctx, node, began, func() (err error) {
		got, err = conn.CommittedOffsets(ctx, commitGroup, t.topic)
		return err
	}); err != nil {
		return 0, err
	}
	elapsed := time.Since(began)
	if !maps.Equal(got, want) {
		return 0, fmt.Errorf("after the restart the offsets are %v, want %v", got, want)
	}
	return elapsed, nil
}
