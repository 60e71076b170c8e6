//go:build ecosystem

package browser_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/browser"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

func TestGroupLagAndResetCoverEveryPartition(t *testing.T) {
	options := []string{"--topic=orders:3:3", "offsets.topic.num.partitions=1", "group.initial.rebalance.delay.ms=0"}
	inEachLayout(t, options, func(t *testing.T, c console) {
		for partition := range int32(3) {
			c.write(t, partition, "a", 100)
		}
		member := c.client(t, kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit())
		read := member.PollRecords(rig.Context(t), 10).Records()
		p := c.open(t, "#/groups")
		p.SeeIn("tr", "billing", "300", "3 partitions without a commit")

		must.NoError(t, member.CommitRecords(rig.Context(t), read...))
		member.Close()
		var start kadm.Offsets
		start.AddOffset("orders", read[0].Partition, 90, -1)
		_, err := kadm.NewClient(c.client(t)).DeleteRecords(rig.Context(t), start)
		must.NoError(t, err)
		p.SeeIn("tr", "billing", "Empty", "210", "2 partitions without a commit", "1 offset out of range")
		p.Shot("groups-uncommitted")
		p.Click("billing")
		p.See("out of range in 1 partition", "no commit in 2 partitions", "No members")
		p.SeeIn("tr", "out of range 10", "90", "100")
		p.Shot("group-uncommitted")

		p.Click("Reset offsets")
		p.Click("Reset")
		p.See("Moved 3 offsets. The group is 210 offsets behind")
		p.Gone("no commit")
		p.Gone("out of range")

		p.Click("Reset offsets")
		p.Fill("Move to", "The end")
		p.Fill("Partitions", fmt.Sprint(read[0].Partition))
		p.Click("Reset")
		p.SeeIn("dialog .failure", "Name the topic")
		p.Fill("Topic", "orders")
		p.Click("Reset")
		p.See("Moved 1 offset")
		p.SeeIn(".stats", "200")

		p.Click("Reset offsets")
		p.Fill("Move to", "A time")
		p.Fill("Time", "2100-01-01T00:00:00.250")
		p.Click("Reset")
		p.See("Moved 3 offsets. The group is 0 offsets behind")

		p.Resize(browser.Narrow)
		p.Await(`[...document.querySelectorAll('.lag')].filter((lag) => lag.getBoundingClientRect().right <= innerWidth).length === 3`)
	})
}

func TestGroupsAreNotKnownWhileTheConsolesNodeSeesNoOther(t *testing.T) {
	c := startProcesses(t)
	p := c.open(t, "#/groups")
	p.See("No groups yet")
	c.fault(t, "kill", 2)
	c.fault(t, "kill", 3)
	p.See("The groups are not known")
	p.Gone("No groups yet")
}

func TestAShareGroupIsShownResetAndDeleted(t *testing.T) {
	inEachLayout(t, []string{"--topic=orders:2:3", "offsets.topic.num.partitions=1"}, func(t *testing.T, c console) {
		c.write(t, 0, "a", 100)
		var start kadm.Offsets
		start.AddOffset("orders", 0, 30, -1)
		_, err := kadm.NewClient(c.client(t)).AlterShareGroupOffsets(rig.Context(t), "workers", start)
		must.NoError(t, err)
		p := c.open(t, "#/groups")
		p.SeeIn("tr", "workers", "share", "70", "1 partition without a start offset")
		p.Click("workers")
		p.See("no start offset in 1 partition")
		p.Shot("share-group")

		p.Click("Reset offsets")
		p.Click("Reset")
		p.See("Moved 2 offsets. The group is 100 offsets behind")
		p.Click("Delete")
		p.Click("Delete group")
		p.See("No groups yet")
	})
}
