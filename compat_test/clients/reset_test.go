package clients_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// startSeeded starts three brokers whose topic "seeded" holds "first", and returns what resets them.
func startSeeded(t *testing.T) (_ *rig.Cluster, reset func()) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "seed.yaml")
	must.NoError(t, os.WriteFile(file, []byte("topics: [{name: seeded, replicas: 3, records: [first]}]"), 0o600))
	c, err := kserve.Prepare(kserve.Options{Brokers: 3})
	must.NoError(t, err)
	api, node := serveHTTP(t, c), c.Node(1)
	node.Command = append(node.Command, "--seed", file)
	c.StartFor(t)
	must.NoError(t, node.AwaitReadyLine(rig.Context(t)))
	return c, func() {
		req, err := http.NewRequestWithContext(rig.Context(t), http.MethodPost, "http://"+api+"/api/v1/reset", nil)
		must.NoError(t, err)
		resp, err := http.DefaultClient.Do(req)
		must.NoError(t, err)
		must.NoError(t, resp.Body.Close())
		if resp.StatusCode >= http.StatusMultipleChoices {
			t.Fatalf("the reset was answered with %s", resp.Status)
		}
	}
}

func TestSaramasProducerOutlivesAReset(t *testing.T) {
	t.Parallel()
	c, reset := startSeeded(t)
	config := sarama.NewConfig()
	config.Producer.RequiredAcks, config.Producer.Return.Successes = sarama.WaitForAll, true
	config.Producer.Retry.Max, config.Producer.Retry.Backoff = 10, 10*time.Millisecond
	producer, err := sarama.NewSyncProducer(c.Addrs(), config)
	must.NoError(t, err)
	defer func() { must.NoError(t, producer.Close()) }()
	for round := range 3 {
		value := fmt.Sprint("round ", round)
		_, offset, err := producer.SendMessage(&sarama.ProducerMessage{Topic: "seeded", Value: sarama.StringEncoder(value)})
		must.NoError(t, err)
		if got := clustertest.Consume(t, c, "seeded", 0, 2); offset != 1 || string(got[0].Value) != "first" || string(got[1].Value) != value {
			t.Fatalf("%s went to offset %d, and the topic holds %v", value, offset, fromFranzGo(got))
		}
		reset()
	}
}

// serveHTTP has the first node of a cluster that has yet to start serve the HTTP API, and returns its address.
func serveHTTP(t *testing.T, c *rig.Cluster) string {
	t.Helper()
	addrs, err := c.ReservePorts(1)
	must.NoError(t, err)
	node := c.Node(1)
	node.Command[slices.Index(node.Command, "--http")+1] = addrs[0]
	return addrs[0]
}
