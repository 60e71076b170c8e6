package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// throughputPartitions gives each of three brokers two to lead.
	throughputPartitions = 6
	// outstandingRecords is the Java producer's buffer.memory.
	outstandingRecords = 32 << 20 / recordBytes
)

// fill produces as fast as the brokers acknowledge, until so many megabytes have been sent.
func (s *stream) fill(ctx context.Context, megabytes int) error {
	for s.sent < megabytes*1e6/recordBytes && ctx.Err() == nil {
		s.send(ctx)
	}
	return s.awaitAcks(ctx)
}

// throughput produces with one producer, and then fetches it all.
func throughput(ctx context.Context, t trial) (figures []figure, err error) {
	err = withStream(ctx, t, throughputPartitions, []kgo.Opt{kgo.MaxBufferedRecords(outstandingRecords)}, func(s *stream) error {
		produce, err := costOf(t.cluster, func() error { return s.fill(ctx, t.megabytes) })
		if err != nil {
			return err
		}
		fetch, err := costOf(t.cluster, func() error { return s.readBack(ctx) })
		if err != nil {
			return err
		}
		peak, err := t.cluster.Node(1).PeakResidentBytes()
		of, size := fmt.Sprint(", factor ", s.factor()), int64(s.sent)*recordBytes
		figures = slices.Concat(produce.ofMegabytes("Produce, one producer"+of, size), fetch.ofMegabytes("Fetch"+of, size),
			[]figure{{"A broker's peak memory under load" + of, mebibytes, inMebibytes(peak)}})
		return err
	})
	return figures, err
}

// eightProducers splits the same work among eight clients, each with a topic of three partitions.
func eightProducers(ctx context.Context, t trial) (figures []figure, err error) {
	const producers = 8
	var (
		streams []*stream
		open    func(*stream) error
	)
	open = func(s *stream) error {
		if s != nil {
			streams = append(streams, s)
		}
		if len(streams) < producers {
			own := t
			own.topic = fmt.Sprint(t.topic, ".", len(streams))
			return withStream(ctx, own, 3, []kgo.Opt{kgo.MaxBufferedRecords(outstandingRecords)}, open)
		}
		c, err := costOf(t.cluster, func() error {
			return together(ctx, producers, func(ctx context.Context, i int) error { return streams[i].fill(ctx, t.megabytes/producers) })
		})
		figures = c.ofMegabytes(fmt.Sprint("Produce, eight producers, factor ", s.factor()), int64(producers*s.sent)*recordBytes)
		return errors.Join(err, together(ctx, producers, func(ctx context.Context, i int) error { return streams[i].readBack(ctx) }))
	}
	err = open(nil)
	return figures, err
}
