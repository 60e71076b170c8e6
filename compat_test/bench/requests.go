package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

const smallRecordBytes = 100

// A barrage is one batch, sent over and over with acks=-1. Each connection has one request in flight.
type barrage struct {
	connections, partitions int
	batch                   kmsg.RecordBatch
	valueBytes              int64
	configs                 map[string]string
}

// newBarrage makes records that look like events, and so compress as those do.
func newBarrage(connections, partitions, records, size int) barrage {
	values := make([]string, records)
	for i := range values {
		event := fmt.Sprintf(`{"id":%d,"user":"%x","kind":"page-view","path":"/products/%x","ok":true} `, i, value(i)[:8], value(i)[8:14])
		values[i] = strings.Repeat(event, size/len(event)+1)[:size]
	}
	return barrage{connections: connections, partitions: partitions, batch: raw.NewBatch(values...), valueBytes: int64(records * size)}
}

func (b barrage) inLZ4() (barrage, error) {
	const codec = 3
	var packed bytes.Buffer
	w := lz4.NewWriter(&packed)
	err := w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false)) // as Java's producer writes it
	if err == nil {
		_, err = w.Write(b.batch.Records)
	}
	err = errors.Join(err, w.Close())
	b.batch.Records, b.batch.Attributes = packed.Bytes(), codec
	return b, err
}

func (b barrage) request(topic string, connection int) *kmsg.ProduceRequest {
	req := raw.ProduceRequest(topic, -1, rig.Patience, raw.Seal(b.batch))
	req.Topics[0].Partitions[0].Partition = int32(connection % b.partitions)
	return req
}

// fire creates the topic, sends for a round or until the flag's megabytes are sent, and checks that all is there.
func (b barrage) fire(ctx context.Context, t trial) (batches int64, c cost, err error) {
	if err := t.createTopic(ctx, b.partitions, b.configs); err != nil {
		return 0, c, err
	}
	var senders []func() error
	for i := range b.connections {
		conn, err := t.dialBare(ctx, t.cluster.Addrs()[0])
		if err != nil {
			return 0, c, err
		}
		defer conn.close()
		req := b.request(t.topic, i)
		frame, resp := raw.Frame(req, 0), req.ResponseKind().(*kmsg.ProduceResponse)
		senders = append(senders, func() error {
			if err := conn.exchange(frame, resp); err != nil {
				return err
			}
			return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
		})
	}
	batches, c, err = t.saturate(ctx, senders, int64(t.megabytes)*1e6/b.valueBytes)
	if err != nil {
		return 0, c, err
	}
	return batches, c, t.awaitRecords(ctx, (batches+int64(b.connections))*int64(b.batch.NumRecords))
}

func singleRecords(ctx context.Context, t trial) ([]figure, error) {
	n, c, err := newBarrage(64, 8, 1, smallRecordBytes).fire(ctx, t)
	return c.ofOperations("One 100-byte record per request, 64 connections", n), errors.Join(err, t.deleteTopic(ctx))
}

func syncedRecords(ctx context.Context, t trial) ([]figure, error) {
	b := newBarrage(64, 1, 1, smallRecordBytes)
	b.configs = map[string]string{"flush.messages": "1"}
	n, c, err := b.fire(ctx, t)
	return c.ofOperations("Records with flush.messages=1, 64 producers", n), errors.Join(err, t.deleteTopic(ctx))
}

func smallBatches(ctx context.Context, t trial) (figures []figure, err error) {
	plain := newBarrage(8, 8, 149, smallRecordBytes) // 16 KiB
	packed, err := plain.inLZ4()
	if err != nil {
		return nil, err
	}
	for i, b := range []barrage{plain, packed} {
		t.topic += "x"
		n, c, err := b.fire(ctx, t)
		if err = errors.Join(err, t.deleteTopic(ctx)); err != nil {
			return nil, err
		}
		figures = append(figures, c.ofMegabytes("16 KiB batches of 100-byte records, "+[]string{"plain", "lz4"}[i], n*b.valueBytes)...)
	}
	return figures, nil
}

// largeBatches writes a partition and reads it back. After kserve it does the same with the floor.
func largeBatches(ctx context.Context, t trial) ([]figure, error) {
	const produceLabel, fetchLabel = "1 MB batches, produce", "1 MB batches, fetch"
	b := newBarrage(1, 1, 960, recordBytes)
	if err := recyclePages(t.cluster.Dir, int64(t.megabytes)*1e6); err != nil {
		return nil, err
	}
	n, produce, err := b.fire(ctx, t)
	if err != nil {
		return nil, err
	}
	// One connection serves all passes, as it does for the floor: the kernel spends more on a young one.
	reader, err := t.dialBare(ctx, t.cluster.Addrs()[0])
	if err != nil {
		return nil, err
	}
	defer reader.close()
	fetch, err := costOf(t.cluster, func() error {
		for range fetchPasses {
			if _, err := reader.drain(t.topic, n*int64(b.batch.NumRecords)); err != nil {
				return err
			}
		}
		return nil
	})
	figures := slices.Concat(produce.ofMegabytes(produceLabel, n*b.valueBytes), fetch.ofMegabytes(fetchLabel, fetchPasses*n*b.valueBytes))
	if err = errors.Join(err, t.deleteTopic(ctx)); err != nil || t.side != kserveSide {
		return figures, err
	}
	write, read, err := measureFloor(ctx, raw.Frame(b.request(t.topic, 0), 0), n)
	return slices.Concat(figures, write.ofMegabytes("Floor: socket, CRC, file", n*b.valueBytes), read.ofMegabytes("Floor: file, socket", fetchPasses*n*b.valueBytes),
		[]figure{
			{produceLabel + ", CPU over the floor's", times, produce.cpu.Seconds() / write.cpu.Seconds()},
			{fetchLabel + ", CPU over the floor's", times, fetch.cpu.Seconds() / read.cpu.Seconds()},
		}), err
}

// commitRate has 50 groups without members commit one partition's offset.
func commitRate(ctx context.Context, t trial) ([]figure, error) {
	if err := t.createTopic(ctx, 1, nil); err != nil {
		return nil, err
	}
	finder, err := t.cluster.Dial(ctx, t.cluster.Addrs()[0])
	if err != nil {
		return nil, err
	}
	defer finder.Close()
	var committers []func() error
	for i := range commitPartitions {
		req := raw.CommitRequest(fmt.Sprint("group-", i), t.topic, 0, 0)
		if err := rig.Await(ctx, func() error {
			_, err := finder.Coordinator(ctx, raw.GroupID, req.Group)
			return err
		}); err != nil {
			return nil, err
		}
		conn, err := t.dialBare(ctx, t.cluster.Addrs()[0])
		if err != nil {
			return nil, err
		}
		defer conn.close()
		var frame []byte
		formatter, resp := kmsg.NewRequestFormatter(), req.ResponseKind().(*kmsg.OffsetCommitResponse)
		committers = append(committers, func() error {
			req.Topics[0].Partitions[0].Offset++
			frame = formatter.AppendRequest(frame[:0], req, 0)
			if err := conn.exchange(frame, resp); err != nil {
				return err
			}
			return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
		})
	}
	n, c, err := t.saturate(ctx, committers, math.MaxInt64)
	return c.ofOperations("Offset commits, 50 groups", n), errors.Join(err, t.deleteTopic(ctx))
}
