package clients_test

import (
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

func TestSaramaRoundTrip(t *testing.T) {
	t.Parallel()
	c := startRoundTrip(t)
	want := sampleMessages()
	for codec := range int32(len(codecs)) {
		config := sarama.NewConfig()
		config.Producer.Compression = sarama.CompressionCodec(codec)
		config.Producer.Partitioner = sarama.NewManualPartitioner
		config.Producer.RequiredAcks = sarama.WaitForAll
		config.Producer.Return.Successes = true
		config.Consumer.Return.Errors = true
		config.Consumer.MaxWaitTime = 50 * time.Millisecond // closing waits for the last fetch

		produceWithSarama(t, c, config, codec, want)
		assertStored(t, c, codec, want)
		assertMessages(t, codec, consumeWithSarama(t, c, config, codec, len(want)), want)
	}
}

func produceWithSarama(t *testing.T, c *rig.Cluster, config *sarama.Config, partition int32, messages []message) {
	t.Helper()
	producer, err := sarama.NewSyncProducer(c.Addrs(), config)
	must.NoError(t, err)
	defer func() { must.NoError(t, producer.Close()) }()
	var batch []*sarama.ProducerMessage
	for _, m := range messages {
		out := &sarama.ProducerMessage{
			Topic: roundTripTopic, Partition: partition, Timestamp: time.UnixMilli(m.timestamp),
			Key: sarama.ByteEncoder(m.key), Value: sarama.ByteEncoder(m.value),
		}
		for _, h := range m.headers {
			out.Headers = append(out.Headers, sarama.RecordHeader{Key: []byte(h.key), Value: h.value})
		}
		batch = append(batch, out)
	}
	must.NoError(t, producer.SendMessages(batch))
}

func consumeWithSarama(t *testing.T, c *rig.Cluster, config *sarama.Config, partition int32, n int) []message {
	t.Helper()
	ctx := rig.Context(t)
	consumer, err := sarama.NewConsumer(c.Addrs(), config)
	must.NoError(t, err)
	defer func() { must.NoError(t, consumer.Close()) }()
	stream, err := consumer.ConsumePartition(roundTripTopic, partition, sarama.OffsetOldest)
	must.NoError(t, err)
	defer func() { must.NoError(t, stream.Close()) }()

	var messages []message
	for len(messages) < n {
		select {
		case in := <-stream.Messages():
			m := message{offset: in.Offset, timestamp: in.Timestamp.UnixMilli(), key: in.Key, value: in.Value}
			for _, h := range in.Headers {
				m.headers = append(m.headers, header{string(h.Key), h.Value})
			}
			messages = append(messages, m)
		case err := <-stream.Errors():
			t.Fatal(err)
		case <-ctx.Done():
			t.Fatalf("read only %d of %d messages", len(messages), n)
		}
	}
	return messages
}
