package clients_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// An oldClient creates a topic of one partition on all the brokers, and writes the values to it. For
// each value it then starts a new member of the group of the same name, which reads one record,
// commits and leaves. It returns what the members read.
type oldClient func(t *testing.T, brokers []string, name string, values []string) []string

func testOldClient(t *testing.T, c *rig.Cluster, name string, run oldClient) {
	want := []string{"first", "second"}
	if got := run(t, c.Addrs(), name, want); !slices.Equal(got, want) {
		t.Fatalf("two members in turn read %q, want %q", got, want)
	}
	awaitOffsets(t, clustertest.NewClient(t, c), name, name, int64(len(want)))
}

func TestSaramaAsEachReleaseOfKafka(t *testing.T) {
	t.Parallel()
	c := startThreeBrokers(t)
	all := stories{}
	for _, release := range sarama.SupportedVersions {
		if release.IsAtLeast(sarama.V1_0_0_0) {
			all[release.String()] = func(t *testing.T) { testOldClient(t, c, release.String(), saramaAs(release)) }
		}
	}
	atOnce(t, all)
}

func saramaAs(release sarama.KafkaVersion) oldClient {
	config := sarama.NewConfig()
	// Unless it may ask the broker, sarama sends the newest versions that the release had.
	config.Version, config.ApiVersionsRequest = release, false
	config.Metadata.Full = false
	config.Producer.RequiredAcks, config.Producer.Return.Successes = sarama.WaitForAll, true
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.MaxWaitTime = 50 * time.Millisecond // closing waits for the last fetch
	// A busy machine may take longer to create the groups' topic than sarama's few retries allow.
	config.Metadata.Retry.Max, config.Producer.Retry.Max, config.Consumer.Group.Rebalance.Retry.Max = 100, 100, 100

	return func(t *testing.T, brokers []string, name string, values []string) (read []string) {
		admin, err := sarama.NewClusterAdmin(brokers, config)
		must.NoError(t, err)
		defer func() { must.NoError(t, admin.Close()) }()
		must.NoError(t, admin.CreateTopic(name, &sarama.TopicDetail{NumPartitions: 1, ReplicationFactor: int16(len(brokers))}, false))

		producer, err := sarama.NewSyncProducer(brokers, config)
		must.NoError(t, err)
		defer func() { must.NoError(t, producer.Close()) }()
		for _, value := range values {
			_, _, err := producer.SendMessage(&sarama.ProducerMessage{Topic: name, Value: sarama.StringEncoder(value)})
			must.NoError(t, err)
		}
		for range values {
			read = append(read, readOneWithSarama(t, brokers, name, config))
		}
		return read
	}
}

func readOneWithSarama(t *testing.T, brokers []string, name string, config *sarama.Config) string {
	group, err := sarama.NewConsumerGroup(brokers, name, config)
	must.NoError(t, err)
	defer func() { must.NoError(t, group.Close()) }()
	ctx, done := context.WithCancel(rig.Context(t))
	defer done()
	var read []string
	handler := saramaHandler(func(session sarama.ConsumerGroupSession, m *sarama.ConsumerMessage) {
		if ctx.Err() == nil {
			read = append(read, string(m.Value))
			session.MarkMessage(m, "")
			session.Commit()
			done()
		}
	})
	for ctx.Err() == nil {
		must.NoError(t, group.Consume(ctx, []string{name}, handler))
	}
	return strings.Join(read, " ")
}
