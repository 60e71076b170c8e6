package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// soakSettings have segments roll, expire and be compacted, and producers expire, many times over.
var soakSettings = []string{
	"log.segment.bytes=1048576", "log.retention.ms=20000", "log.retention.check.interval.ms=5000", "log.cleaner.backoff.ms=2000",
	"producer.id.expiration.ms=30000", "producer.id.expiration.check.interval.ms=10000", "offsets.topic.num.partitions=3", "transaction.state.log.num.partitions=3",
}

// soakGauges are summed over the brokers.
var soakGauges = []struct {
	label, metric string
	unit          unit
	scale         float64
}{
	{"memory", "process_resident_memory_bytes", mebibytes, 1 << 20},
	{"goroutines", "go_goroutines", count, 1},
	{"descriptors", "process_open_fds", count, 1},
	{"logs on disk", "kserve_broker_size_bytes", mebibytes, 1 << 20},
}

// soak runs a mixed load at a fixed rate, with clients and topics that come and go. It gives each gauge's
// median in each quarter of the time.
func soak(ctx context.Context, t trial) (figures []figure, err error) {
	urls, err := t.startWithHTTP(ctx)
	if err != nil {
		return nil, err
	}
	for name, configs := range map[string]map[string]string{"events": nil, "table": {"cleanup.policy": "compact"}} {
		t.topic = name
		if err := t.createTopic(ctx, throughputPartitions, configs); err != nil {
			return nil, err
		}
	}
	const quarters = 4
	began, samples := time.Now(), make([][quarters][]float64, len(soakGauges))
	chores := []func(context.Context) error{t.soakProducer, t.soakTransactions, t.soakConsumer, t.soakConsumer, t.soakTopic, func(ctx context.Context) error {
		quarter := min(int(quarters*time.Since(began)/t.soak), quarters-1)
		sums, err := scrapeSums(ctx, urls)
		for i, g := range soakGauges {
			samples[i][quarter] = append(samples[i][quarter], sums[g.metric]/g.scale)
		}
		time.Sleep(time.Second)
		return err
	}}
	if err := together(ctx, len(chores), func(ctx context.Context, i int) (err error) {
		for err == nil && time.Since(began) < t.soak {
			err = errors.Join(chores[i](ctx), ctx.Err())
		}
		return err
	}); err != nil {
		return nil, err
	}
	for i, g := range soakGauges {
		for quarter, values := range samples[i] {
			slices.Sort(values)
			figures = append(figures, figure{fmt.Sprintf("Mixed load of %v, %s in quarter %d", t.soak, g.label, quarter+1), g.unit, median(values)})
		}
	}
	return figures, nil
}

func scrapeSums(ctx context.Context, urls []string) (map[string]float64, error) {
	sums := map[string]float64{}
	for _, url := range urls {
		page, err := download(ctx, url+"/metrics")
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(page)) {
			if v, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " ")+1:]), 64); err == nil {
				sums[line[:strings.IndexAny(line, "{ ")]] += v
			}
		}
	}
	return sums, nil
}

// withClient gives a new client to work a hundred times, ten times a second.
func (t trial) withClient(work func(client *kgo.Client, step int) error, opts ...kgo.Opt) error {
	client, err := t.newClient(opts...)
	if err != nil {
		return err
	}
	defer client.Close()
	pace := time.NewTicker(100 * time.Millisecond)
	defer pace.Stop()
	for step := 0; step < 100 && err == nil; step++ {
		<-pace.C
		err = work(client, step)
	}
	return err
}

// soakProducer writes 1 MB/s to each topic, with 1,000 keys.
func (t trial) soakProducer(ctx context.Context) error {
	return t.withClient(func(client *kgo.Client, step int) error {
		var records []*kgo.Record
		for i := 100 * step; i < 100*(step+1); i++ {
			records = append(records, &kgo.Record{Topic: "events", Value: value(i)}, &kgo.Record{Topic: "table", Key: value(i % 1000)[:16], Value: value(i)})
		}
		return client.ProduceSync(ctx, records...).FirstErr()
	})
}

func (t trial) soakTransactions(ctx context.Context) error {
	return t.withClient(func(client *kgo.Client, step int) error {
		return errors.Join(client.BeginTransaction(), client.ProduceSync(ctx, &kgo.Record{Topic: "events", Value: value(step)}).FirstErr(),
			client.EndTransaction(ctx, step%5 > 0))
	}, kgo.TransactionalID("soak"))
}

func (t trial) soakConsumer(ctx context.Context) error {
	return t.withClient(func(client *kgo.Client, _ int) error {
		return client.PollFetches(nil).Err() //nolint:staticcheck // a nil context asks for what has come
	}, kgo.WithContext(ctx), kgo.ConsumerGroup("soak"), kgo.ConsumeTopics("events", "table"), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.AutoCommitInterval(time.Second), kgo.HeartbeatInterval(500*time.Millisecond))
}

// soakTopic makes a topic, writes to it and deletes it.
func (t trial) soakTopic(ctx context.Context) error {
	name := fmt.Sprint("scratch-", time.Now().UnixNano())
	return t.withClient(func(client *kgo.Client, step int) (err error) {
		switch admin := kadm.NewClient(client); step {
		case 0:
			_, err = admin.CreateTopic(ctx, 3, 3, nil, name)
		case 99:
			_, err = admin.DeleteTopic(ctx, name)
		default:
			err = client.ProduceSync(ctx, &kgo.Record{Topic: name, Value: value(step)}).FirstErr()
		}
		return err
	})
}
