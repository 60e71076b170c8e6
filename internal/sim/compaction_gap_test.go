package sim

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A replica that begins to copy in a compacted gap has no batch of the epoch in which an absent follower's log ends.
func TestFollowerWhoseLogEndsInItsLeadersCompactedGapRaisesNoDispute(t *testing.T) {
	layout := Layout{Brokers: 3, Controllers: 1, Settings: []string{"log.cleaner.backoff.ms=100", "auto.leader.rebalance.enable=false"}}
	Run(t, layout, func(t *testing.T, c *Cluster) {
		c.CreateTopic("t", []int32{1, 2, 3}, "cleanup.policy=compact,delete", "segment.ms=60000", "min.cleanable.dirty.ratio=0")
		w := newKeyWriter(c, kgo.DisableIdempotentWrite())
		for range 4 {
			w.put("k=old")
		}
		time.Sleep(time.Second)
		wantError(t, "stopping", c.Node(3).Stop(), nil)
		wantError(t, "stopping", c.Node(1).Stop(), nil)
		c.Node(1).Start()
		c.Node(2).AwaitState("t", 2, 1, 2)
		w.put("k=new")
		time.Sleep(time.Minute)
		w.put("pad=x")
		time.Sleep(time.Second)
		var below kadm.Offsets
		below.AddOffset("t", 0, 2, -1)
		_, err := kadm.NewClient(w.Client).DeleteRecords(context.Background(), below)
		wantError(t, "deleting", err, nil)

		c.Node(1).Wipe()
		c.Node(1).Start()
		time.Sleep(15 * time.Second)
		c.Node(2).AwaitState("t", 2, 1, 2)
		wantLog(t, "the new copy", c.Node(1).Stored("t"), "new x")
		wantError(t, "stopping", c.Node(2).Stop(), nil)
		c.Node(1).AwaitState("t", 1, 1)
		epoch := c.Metadata().TopicNamed("t").Partition(0).LeaderEpoch
		c.Node(3).Start()
		time.Sleep(5 * time.Second)
		if now := c.Metadata().TopicNamed("t").Partition(0).LeaderEpoch; now != epoch {
			t.Fatalf("the leader epoch has gone from %d to %d", epoch, now)
		}
		c.Node(1).AwaitState("t", 1, 1, 3)
		if stored := strings.Join(c.Node(3).Stored("t"), " "); !strings.HasSuffix(stored, "new x") {
			t.Errorf("the follower has %q", stored)
		}
	})
}
