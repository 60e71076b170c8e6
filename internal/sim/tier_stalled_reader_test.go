package sim

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestStalledReaderDoesNotKeepTheTiersCacheFromOthers(t *testing.T) {
	settings := []string{"remote.log.manager.task.interval.ms=1000", "remote.log.storage.cache.bytes=1048576"}
	Run(t, Layout{Brokers: 1, Tiered: true, Settings: settings}, func(t *testing.T, c *Cluster) {
		m := c.Node(1)
		c.CreateTopic("t", []int32{1}, "remote.storage.enable=true", "segment.bytes=1048576", "local.retention.bytes=1")
		for range 3 {
			m.Produce("t", -1, strings.Repeat("x", 900_000))
		}
		c.Eventually(func() error { return wantNone("records that have yet to leave the disk", max(len(m.Stored("t"))-1, 0)) })

		stalled, err := c.Net.Host(ClientHost).Dial(t.Context(), m.Addr())
		wantError(t, "dialling", err, nil)
		defer stalled.Close()
		_, err = stalled.Write(kmsg.NewRequestFormatter().AppendRequest(nil, FetchRequest("t", 0, time.Minute), 1))
		wantError(t, "asking", err, nil)
		time.Sleep(5 * time.Second)

		resp := Ask[*kmsg.FetchResponse](m, FetchRequest("t", 1, 5*time.Second))
		if p := resp.Topics[0].Partitions[0]; len(p.RecordBatches) == 0 {
			t.Errorf("the client that reads got no records: %+v", p)
		}
	})
}
