package handlers_test

import (
	"strings"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol/record"
)

func TestABatchTooLargeIsLoggedOnceWithItsRemedy(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		c.CreateTopic("t", []int32{1}, "max.message.bytes=100")
		for size := range 5 {
			if _, err := c.Node(1).Send(sim.ProduceRequest("t", 1, time.Second, record.Plain(record.None), strings.Repeat("x", 100+size))); err == nil {
				t.Fatal("the batch was taken")
			}
		}
		log := c.History.String()
		if strings.Count(log, "too large for topic t ") != 1 || !strings.Contains(log, "client_id=sim") || !strings.Contains(log, "max.message.bytes") {
			t.Errorf("the log is:\n%s", log)
		}
	})
}
