package main

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kgo"
)

const transactionProducers = 16

// transactionRate has each producer commit transactions of one record.
func transactionRate(ctx context.Context, t trial) ([]figure, error) {
	if err := t.createTopic(ctx, 4, nil); err != nil {
		return nil, err
	}
	var transact []func() error
	for i := range transactionProducers {
		client, err := t.newClient(kgo.TransactionalID(fmt.Sprint("producer-", i)), kgo.DefaultProduceTopic(t.topic), kgo.ProducerLinger(0),
			kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ConcurrentTransactionsBackoff(transactionBackoff))
		if err != nil {
			return nil, err
		}
		defer client.Close()
		transact = append(transact, func() error {
			if err := client.BeginTransaction(); err != nil {
				return err
			}
			if err := client.ProduceSync(ctx, &kgo.Record{Partition: int32(i % 4), Value: value(i)[:smallRecordBytes]}).FirstErr(); err != nil {
				return err
			}
			return client.EndTransaction(ctx, kgo.TryCommit)
		})
	}
	n, c, err := t.saturate(ctx, transact, math.MaxInt64)
	if err == nil {
		err = t.awaitRecords(ctx, 2*(n+transactionProducers)) // each record and its marker
	}
	return c.ofOperations("Transactions of one record, 16 producers", n), errors.Join(err, t.deleteTopic(ctx))
}
