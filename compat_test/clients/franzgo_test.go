package clients_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

func TestFranzGoRoundTrip(t *testing.T) {
	t.Parallel()
	c := startRoundTrip(t)
	for codec := range int32(len(codecs)) {
		produceWithFranzGo(t, c, codec, sampleMessages())
		assertStored(t, c, codec, sampleMessages())
	}
}

// partitioned receives a token for each record that franz-go has put into a batch.
type partitioned chan struct{}

func (p partitioned) OnProduceRecordPartitioned(*kgo.Record, int32) { p <- struct{}{} }

// produceWithFranzGo writes the messages as one batch.
func produceWithFranzGo(t *testing.T, c *rig.Cluster, codec int32, messages []message) {
	t.Helper()
	ctx := rig.Context(t)
	compression := []kgo.CompressionCodec{
		kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
	}[codec]
	batched := make(partitioned, len(messages))
	client := clustertest.NewClient(t, c, kgo.ProducerBatchCompression(compression),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ManualFlushing(), kgo.WithHooks(batched))
	defer client.Close()

	first := kgo.AbortingFirstErrPromise(client)
	for _, m := range messages {
		r := &kgo.Record{Topic: roundTripTopic, Partition: codec, Key: m.key, Value: m.value, Timestamp: time.UnixMilli(m.timestamp)}
		for _, h := range m.headers {
			r.Headers = append(r.Headers, kgo.RecordHeader{Key: h.key, Value: h.value})
		}
		client.Produce(ctx, r, first.Promise())
		select {
		case <-batched:
		case <-ctx.Done():
			t.Fatalf("message %d never reached a batch: %v", m.offset, first.Err())
		}
	}
	must.NoError(t, client.Flush(ctx))
	must.NoError(t, first.Err())
}
