package main

import (
	"context"
	"fmt"
	"time"

	"github.com/kserve-broker/kserve/compat_test/internal/kafka"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

const transactionBackoff = time.Millisecond

// A side is one of the two brokers under comparison.
type side int

const (
	kserveSide side = iota
	kafkaSide
	sides
)

func (s side) String() string { return [sides]string{"kserve", "Kafka " + kafka.Version}[s] }

// prepare lays out one process per broker, each also a voter. Neither side syncs before it
// acknowledges, and each wants two in-sync replicas where there are three.
func (s side) prepare(ctx context.Context, brokers int, more ...string) (*rig.Cluster, error) {
	settings := append([]string{fmt.Sprint("min.insync.replicas=", brokers/2+1)}, more...)
	if s == kafkaSide {
		return kafka.Prepare(ctx, kafka.Options{Brokers: brokers, Production: true, Settings: append(settings,
			// The kernel sizes the socket buffers, as it does for kserve. Kafka's own 64 to 100 KiB
			// would cut each large request into many reads.
			"socket.send.buffer.bytes=-1", "socket.receive.buffer.bytes=-1", "replica.socket.receive.buffer.bytes=-1",
			// A deleted topic leaves the disk now, not during a later measurement.
			"log.segment.delete.delay.ms=0", "log.initial.task.delay.ms=0",
			// A transaction that follows on the heels of the last is held up for less than the default 20 ms.
			fmt.Sprint("add.partitions.to.txn.retry.backoff.ms=", transactionBackoff.Milliseconds()),
		)})
	}
	layout := kserve.Combined
	if brokers == 1 {
		layout = kserve.OneProcess
	}
	return kserve.Prepare(kserve.Options{Brokers: brokers, Layout: layout, Settings: settings})
}
