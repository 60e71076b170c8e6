package clients_test

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/IBM/sarama"
	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

func TestGoClientsInGroupsAndTransactions(t *testing.T) {
	t.Parallel()
	atOnce(t, clientStories(startThreeBrokers(t), goClients))
}

var goClients = []clientRow{
	{name: "franz-go", library: newFranzGoApp, transactions: true},
	{name: "sarama", library: newSaramaApp, transactions: true},
	{name: "kafka-go", library: newKafkaGoApp},
}

// A goApp is what the apps in this process share: a consumer that runs in a goroutine.
type goApp struct {
	t       *testing.T
	brokers []string
	out     *transcript
	stop    func()
}

// run calls poll until leave, and then closes the consumer.
func (a *goApp) run(poll func(context.Context) error, closeConsumer func() error) {
	ctx, cancel := context.WithCancel(a.t.Context())
	var polling sync.WaitGroup
	polling.Go(func() {
		for ctx.Err() == nil {
			if err := poll(ctx); err != nil && ctx.Err() == nil {
				a.t.Errorf("the consumer failed: %v", err)
				return
			}
		}
	})
	a.stop = sync.OnceFunc(func() {
		cancel()
		polling.Wait()
		if err := closeConsumer(); err != nil {
			a.t.Errorf("closing the consumer: %v", err)
		}
	})
	a.t.Cleanup(a.stop)
}

func (a *goApp) leave() { a.stop() }

type franzGoApp struct{ goApp }

func newFranzGoApp(t *testing.T, brokers []string, out *transcript) app {
	return &franzGoApp{goApp{t: t, brokers: brokers, out: out}}
}

func (a *franzGoApp) join(group, topic string, settings ...string) {
	opts := []kgo.Opt{kgo.SeedBrokers(a.brokers...), kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic)}
	if slices.Contains(settings, readCommitted) {
		opts = append(opts, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	}
	client, err := kgo.NewClient(opts...)
	must.NoError(a.t, err)
	a.run(func(ctx context.Context) error {
		fetches := client.PollFetches(ctx)
		fetches.EachRecord(func(r *kgo.Record) { a.out.noteRecord(r.Partition, r.Value) })
		return fetches.Err()
	}, func() error {
		client.Close()
		return nil
	})
}

func (a *franzGoApp) copyTwo(group, from, to string, _ ...string) {
	ctx := rig.Context(a.t)
	session, err := kgo.NewGroupTransactSession(kgo.SeedBrokers(a.brokers...), kgo.ConsumerGroup(group), kgo.ConsumeTopics(from),
		kgo.TransactionalID(group), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	must.NoError(a.t, err)
	defer session.Close()
	for _, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
		fetches := session.PollRecords(ctx, 1)
		must.NoError(a.t, fetches.Err())
		must.NoError(a.t, session.Begin())
		for p := range int32(copyPartitions) {
			must.NoError(a.t, session.ProduceSync(ctx, &kgo.Record{Topic: to, Partition: p, Value: fetches.Records()[0].Value}).FirstErr())
		}
		_, err := session.End(ctx, end)
		must.NoError(a.t, err)
	}
}

type saramaApp struct{ goApp }

func newSaramaApp(t *testing.T, brokers []string, out *transcript) app {
	return &saramaApp{goApp{t: t, brokers: brokers, out: out}}
}

// A saramaHandler is called with each message of a group's session.
type saramaHandler func(sarama.ConsumerGroupSession, *sarama.ConsumerMessage)

func (saramaHandler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (saramaHandler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (h saramaHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for m := range claim.Messages() {
		h(session, m)
	}
	return nil
}

func (a *saramaApp) consume(config *sarama.Config, group, topic string, handler saramaHandler) {
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	consumer, err := sarama.NewConsumerGroup(a.brokers, group, config)
	must.NoError(a.t, err)
	a.run(func(ctx context.Context) error { return consumer.Consume(ctx, []string{topic}, handler) }, consumer.Close)
}

func (a *saramaApp) join(group, topic string, settings ...string) {
	config := sarama.NewConfig()
	if slices.Contains(settings, readCommitted) {
		config.Consumer.IsolationLevel = sarama.ReadCommitted
	}
	a.consume(config, group, topic, func(session sarama.ConsumerGroupSession, m *sarama.ConsumerMessage) {
		a.out.noteRecord(m.Partition, m.Value)
		session.MarkMessage(m, "")
	})
}

func (a *saramaApp) copyTwo(group, from, to string, _ ...string) {
	ctx := rig.Context(a.t)
	messages := make(chan *sarama.ConsumerMessage)
	a.consume(sarama.NewConfig(), group, from, func(session sarama.ConsumerGroupSession, m *sarama.ConsumerMessage) {
		select {
		case messages <- m:
		case <-session.Context().Done():
		}
	})
	defer a.leave()

	config := sarama.NewConfig()
	config.Producer.Transaction.ID = group
	config.Producer.Partitioner = sarama.NewManualPartitioner
	// sarama refuses to make a synchronous, transactional producer without these.
	config.Producer.Idempotent, config.Producer.RequiredAcks, config.Net.MaxOpenRequests = true, sarama.WaitForAll, 1
	config.Producer.Return.Successes = true
	producer, err := sarama.NewSyncProducer(a.brokers, config)
	must.NoError(a.t, err)
	defer func() { must.NoError(a.t, producer.Close()) }()

	for _, end := range []func() error{producer.CommitTxn, producer.AbortTxn} {
		var m *sarama.ConsumerMessage
		select {
		case m = <-messages:
		case <-ctx.Done():
			a.t.Fatal("no message came to be copied")
		}
		must.NoError(a.t, producer.BeginTxn())
		for p := range int32(copyPartitions) {
			_, _, err := producer.SendMessage(&sarama.ProducerMessage{Topic: to, Partition: p, Value: sarama.ByteEncoder(m.Value)})
			must.NoError(a.t, err)
		}
		must.NoError(a.t, producer.AddMessageToTxn(m, group, nil))
		must.NoError(a.t, end())
	}
}

type kafkaGoApp struct{ goApp }

func newKafkaGoApp(t *testing.T, brokers []string, out *transcript) app {
	return &kafkaGoApp{goApp{t: t, brokers: brokers, out: out}}
}

func (a *kafkaGoApp) join(group, topic string, _ ...string) {
	reader := kafkago.NewReader(kafkago.ReaderConfig{Brokers: a.brokers, GroupID: group, Topic: topic})
	a.run(func(ctx context.Context) error {
		m, err := reader.ReadMessage(ctx)
		if err == nil {
			a.out.noteRecord(int32(m.Partition), m.Value)
		}
		return err
	}, reader.Close)
}
