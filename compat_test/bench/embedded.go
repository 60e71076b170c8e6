package main

import (
	"context"
	"fmt"
	"time"

	"github.com/kserve-broker/kserve"
)

// embeddedStart times kserve.Start in this process, beside what a Go test would otherwise wait for:
// Kafka's processes, from exec until every broker lists the others.
func embeddedStart(ctx context.Context, t trial) ([]figure, error) {
	brokers, began := len(t.cluster.Addrs()), time.Now()
	if t.side == kafkaSide {
		err := t.cluster.Start(ctx)
		return readyAfter(brokers, time.Since(began)), err
	}
	c, err := kserve.Start(ctx, kserve.Brokers(brokers))
	if err != nil {
		return nil, err
	}
	return readyAfter(brokers, time.Since(began)), c.Close()
}

func readyAfter(brokers int, elapsed time.Duration) []figure {
	return []figure{{fmt.Sprintf("Embedded start to ready, cluster of %d", brokers), milliseconds, elapsed.Seconds() * 1000}}
}
