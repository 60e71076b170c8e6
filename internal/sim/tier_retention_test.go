package sim

import (
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// backfill appends the next number, stamped a month ago.
func (c *tiered) backfill(client *kgo.Client) {
	c.T.Helper()
	old := &kgo.Record{Topic: "t", Value: []byte(strconv.Itoa(c.next)), Timestamp: time.Now().AddDate(0, -1, 0)}
	wantError(c.T, "producing", client.ProduceSync(c.T.Context(), old).FirstErr(), nil)
	c.next++
}

func TestWhatHasExpiredByTimeDoesNotCountAgainstTheSize(t *testing.T) {
	runTiered(t, func(c *tiered) {
		c.write(9)
		time.Sleep(2 * time.Minute)
		c.write(10)
		wantError(t, "both limits", c.set("retention.ms", "60000", "retention.bytes", "600"), nil)
		time.Sleep(5 * time.Second)
		c.wantReadable(c.leader(), 9)
	})
}

func TestRetentionGoesFromTheFrontWhileUploadsArePaused(t *testing.T) {
	runTiered(t, func(c *tiered) {
		c.write(6)
		c.wantDisks(0, 0)
		wantError(t, "a pause", c.set("remote.log.copy.disable", "true", "local.retention.bytes", "-2", "local.retention.ms", "-2"), nil)
		c.backfill(c.Client())
		time.Sleep(6 * time.Minute)
		c.wantReadable(c.leader(), 0)

		c.write(1)
		wantError(t, "a short retention", c.set("retention.ms", "60000"), nil)
		c.wantObjects(0)
		c.wantDisks(7, 8)
		c.wantDisks(0, 0)
	}, "local.retention.ms=1000")
}

func TestABackfillDoesNotBecomeAStreamOfTinySegments(t *testing.T) {
	runTiered(t, func(c *tiered) {
		client := c.Client(kgo.ProducerLinger(0))
		for range 200 {
			c.backfill(client)
			time.Sleep(25 * time.Millisecond)
		}
		if n := c.tier().Len(); n < 2 || n > 6 {
			t.Errorf("five task intervals left %d segments", n)
		}
	}, "internal.segment.bytes=1000000", "retention.ms=-1", "local.retention.ms=1000")
}

func TestAFollowerTruncatesToTheTiersEndWithoutTheStore(t *testing.T) {
	runTiered(t, func(c *tiered) {
		c.write(3)
		c.wantDisks(0, 0)
		c.Store.Suffer(StoreFault{FailEvery: 1})
		c.Cut(1, 2)
		c.Node(1).Produce("t", 1, "lost")
		letEventsRun()
		wantLog(t, "the follower that will not lead", c.Node(3).Stored("t"), "lost")
		c.Node(1).Kill()
		c.Node(2).AwaitState("t", 2, 2, 3)
		c.write(1)
		c.wantDisks(3, 4)
	}, "min.insync.replicas=2", "local.retention.ms=5000")
}
