package sim

import (
	"testing"
	"time"
)

// Broker 2 was reset, so its empty log does not tell in which epoch the records below its start were written.
func TestReplicaThatKnowsNoEpochDoesNotUndoNewerRecords(t *testing.T) {
	Run(t, threeBrokers, func(t *testing.T, c *Cluster) {
		m := c.Node(1)
		c.CreateTopic("t", []int32{1, 2})
		stopCleanly(c.Node(2))
		m.Produce("t", -1, "a", "b")
		m.deleteRecords("t", 2)
		c.Node(2).Start()
		m.AwaitState("t", 1, 1, 2)
		stopCleanly(c.Node(2))
		m.Kill()
		m.replaceFiles(nil, "t-0", "logs.checkpoint")
		m.Start()
		time.Sleep(time.Minute)
		m.Produce("t", -1, "x")

		c.Node(2).Start()
		time.Sleep(time.Minute)
		wantLog(t, "a consumer", c.Node(c.firstPartition("t").Leader).Consume("t"), "x")
		c.wantInHistory("unclean election", true)
	})
}

func TestOverruledRecordsBelowTheLeadersStartAreKept(t *testing.T) {
	Run(t, threeBrokers, func(t *testing.T, c *Cluster) {
		m := c.Node(1)
		c.leadShort(stopCleanly)
		m.Produce("t", -1, "x")
		c.Node(2).Start()
		m.AwaitState("t", 1, 1, 2)
		m.Produce("t", -1, "y", "z")
		m.deleteRecords("t", 3)
		c.Node(3).Start()
		m.AwaitState("t", 1, 1, 2, 3)
		wantLog(t, "set aside", c.Node(3).keptAside("t"), "a b")
	})
}
