package main

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// firstGroup returns the scenario in which a broker meets its first group. Kafka waits that long
// for more members before it lets a new group start.
func firstGroup(name, label string, kafkaDelay time.Duration) scenario {
	return scenario{
		name: name, brokers: 1, cold: true, maxRounds: 3,
		settings: [sides][]string{kafkaSide: {fmt.Sprint("group.initial.rebalance.delay.ms=", kafkaDelay.Milliseconds())}},
		measure: func(ctx context.Context, t trial) ([]figure, error) {
			elapsed, err := timeFirstRecord(ctx, t)
			return []figure{{label, milliseconds, inMilliseconds(elapsed)}}, err
		},
	}
}

// timeFirstRecord times a group consumer from its first connection to its first record. The client
// keeps its default backoff: a broker that sends it away to try again pays for that.
func timeFirstRecord(ctx context.Context, t trial) (time.Duration, error) {
	const value = "first"
	conn, err := t.startWithTopic(ctx, 1)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	if err := rig.Await(ctx, func() error {
		_, err := conn.Produce(ctx, raw.ProduceRequest(t.topic, -1, rig.Patience, raw.Seal(raw.NewBatch(value))))
		return err
	}); err != nil {
		return 0, err
	}
	time.Sleep(idleTime)

	began := sync.OnceValue(time.Now)
	consumer, err := kgo.NewClient(kgo.SeedBrokers(t.cluster.Addrs()...), kgo.ConsumerGroup("first"), kgo.ConsumeTopics(t.topic),
		kgo.Dialer(func(ctx context.Context, network, addr string) (net.Conn, error) {
			began()
			return t.cluster.DialContext(ctx, network, addr)
		}))
	if err != nil {
		return 0, err
	}
	defer consumer.Close()
	for {
		fetches := consumer.PollFetches(ctx)
		elapsed := time.Since(began())
		if err := fetches.Err(); err != nil {
			return 0, err
		}
		for r := range fetches.RecordsAll() {
			if r.Offset != 0 || string(r.Value) != value {
				return 0, fmt.Errorf("the first record came back as %q at offset %d", r.Value, r.Offset)
			}
			return elapsed, nil
		}
	}
}

// startWithTopic starts a cold scenario's one broker, and creates the trial's topic over the
// connection that it returns.
func (t trial) startWithTopic(ctx context.Context, partitions int32) (*raw.Conn, error) {
	if err := t.cluster.Start(ctx); err != nil {
		return nil, err
	}
	conn, err := t.cluster.Dial(ctx, t.cluster.Addrs()[0])
	if err != nil {
		return nil, err
	}
	if err = conn.CreateTopic(ctx, raw.Topic{Name: t.topic, Partitions: partitions, Factor: 1}); err == nil {
		err = t.cluster.AwaitInSync(ctx, t.topic)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}
