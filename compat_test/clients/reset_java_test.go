//go:build ecosystem

package clients_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

func TestJavasConsumerOutlivesAReset(t *testing.T) {
	t.Parallel()
	c, reset := startSeeded(t)
	var out transcript
	javaApp(t, c.Addrs(), &out).join("g", "seeded", "heartbeat.interval.ms=100")
	producer := clustertest.NewClient(t, c, kgo.DefaultProduceTopic("seeded"))
	readsSeedAnd := func(value string) {
		must.NoError(t, producer.ProduceSync(rig.Context(t), kgo.StringRecord(value)).FirstErr())
		var read []string
		clustertest.Eventually(t, func() error {
			read = append(read, out.take()...)
			if !slices.Contains(read, "0 first") || !slices.Contains(read, "0 "+value) {
				return fmt.Errorf("read %q, want first and %s", read, value)
			}
			return nil
		})
	}
	readsSeedAnd("before")
	reset()
	readsSeedAnd("after")
}
