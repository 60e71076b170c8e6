package example

import (
	"testing"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"
)

// useClients has each client read what the other wrote.
func useClients(t *testing.T, addr string) {
	t.Helper()
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true
	saramaClient, err := sarama.NewClient([]string{addr}, config)
	check(t, err)
	defer saramaClient.Close() //nolint:errcheck // the test is over
	franz, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.AllowAutoTopicCreation(),
		kgo.ConsumerGroup("readers"), kgo.ConsumeTopics("from-sarama"))
	check(t, err)
	defer franz.Close()

	producer, err := sarama.NewSyncProducerFromClient(saramaClient)
	check(t, err)
	defer producer.Close() //nolint:errcheck // the test is over
	_, _, err = producer.SendMessage(&sarama.ProducerMessage{Topic: "from-sarama", Value: sarama.StringEncoder("ping")})
	check(t, err)
	franz.ForceMetadataRefresh()
	fetches := franz.PollRecords(t.Context(), 1)
	check(t, fetches.Err())
	if got := string(fetches.Records()[0].Value); got != "ping" {
		t.Errorf("franz-go read %q, want ping", got)
	}

	check(t, franz.ProduceSync(t.Context(), &kgo.Record{Topic: "from-franz", Value: []byte("pong")}).FirstErr())
	consumer, err := sarama.NewConsumerFromClient(saramaClient)
	check(t, err)
	partition, err := consumer.ConsumePartition("from-franz", 0, sarama.OffsetOldest)
	check(t, err)
	defer partition.Close() //nolint:errcheck // the test is over
	if got := string((<-partition.Messages()).Value); got != "pong" {
		t.Errorf("sarama read %q, want pong", got)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
