package group_test

import (
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator/group"
)

// deleteOffsets returns the group's error, and then that of the first partition of each topic.
func (g *testGroup) deleteOffsets(topics ...string) []error {
	var partitions []group.Partition
	for _, name := range topics {
		partitions = append(partitions, group.Partition{Topic: name})
	}
	errs, err := g.groups.DeleteOffsets(g.t.Context(), g.id, partitions)
	return append([]error{err}, errs...)
}

func TestOffsetDeleteSparesWhatIsBeingRead(t *testing.T) {
	runGroup(t, func(t *testing.T, g *testGroup) {
		subscribed := kerr.GroupSubscribedToTopic
		equal(t, "no group", g.named("").deleteOffsets("t"), []error{kerr.InvalidGroupID})
		equal(t, "an unknown group", g.deleteOffsets("t"), []error{kerr.GroupIDNotFound})

		m := g.outsider()
		g.stable(m)
		m.mustCommit("t", 1)
		g.broker.CreateTopic("unread", 1)
		m.mustCommit("unread", 2)
		equal(t, "with a member", g.deleteOffsets("t", "unread", "x"), []error{nil, subscribed, nil, kerr.UnknownTopicOrPartition})
		g.wantOffsets("what is left", "t/0=1")

		m.subscription = []byte{0, 0, 0x7f}
		g.stable(m)
		equal(t, "with a subscription that cannot be read", g.deleteOffsets("unread"), []error{nil, subscribed})
		m.leave()
		equal(t, "without members", g.deleteOffsets("t"), []error{nil, nil})
		g.wantOffsets("what is left then")

		worker := g.outsider()
		worker.protocolType = "connect"
		g.stable(worker)
		equal(t, "with members that are not consumers", g.deleteOffsets("t"), []error{kerr.NonEmptyGroup})
	})
}

func TestOffsetsGoWithTheirTopic(t *testing.T) {
	runGroup(t, func(t *testing.T, g *testGroup) {
		m := g.outsider()
		m.mustCommit("t", 5)
		g.deleteTopic("t")
		g.wantNothingStored("a group of nothing but those offsets")

		g.broker.CreateTopic("t", 1)
		m.mustCommit("t", 6)
		accept := g.broker.RefuseAppends(metadata.OffsetsTopic)
		g.deleteTopic("t")
		g.broker.CreateTopic("t", 1)
		g.wantState("while they cannot be removed", "Empty 0")
		g.wantOffsets("all that a new topic of the name inherits")
		equal(t, "asked for by name", g.offsets(false, group.Partition{Topic: "t"}), []string{"t/0=-1"})
		accept()
		time.Sleep(2 * time.Second)
		g.wantNothingStored("once they can")
	})
}

func TestRemovalLargerThanABatch(t *testing.T) {
	runGroup(t, func(t *testing.T, base *testGroup) {
		g := base.named("%30000s", "")
		g.broker.CreateTopic("wide", 40)
		for p := range int32(40) {
			wantErr(t, "committing", g.send(g.outsider().commitRequest("wide", p, 1)), nil)
		}
		g.deleteTopic("wide")
		g.wantNothingStored("after 1.2 MB of tombstones")
	})
}

func TestOffsetsExpire(t *testing.T) {
	runGroup(t, func(t *testing.T, g *testGroup) {
		simple, chosen, connect, m := g.named("simple"), g.named("chosen"), g.named("connect"), g.outsider()
		worker := connect.outsider()
		worker.protocolType = "connect"
		g.stable(m)
		connect.stable(worker)
		pass := func(d time.Duration) {
			var both sync.WaitGroup
			both.Go(func() { worker.stayFor(d) })
			m.stayFor(d)
			both.Wait()
		}
		m.mustCommit("t", 1)
		g.broker.CreateTopic("unread", 1)
		m.mustCommit("unread", 2)
		simple.outsider().mustCommit("t", 3)
		worker.mustCommit("t", 4)
		req := chosen.outsider().commitRequest("t", 0, 5)
		req.RetentionMillis = 90_000
		wantErr(t, "committing with a retention", g.send(req), nil)

		pass(58 * time.Second)
		g.wantOffsets("within the retention", "t/0=1", "unread/0=2")
		simple.wantOffsets("without members, within it", "t/0=3")
		pass(4 * time.Second)
		g.wantOffsets("past it", "t/0=1")
		simple.wantState("without members, past it", "Dead 0")
		connect.wantOffsets("with members that are not consumers", "t/0=4")

		m.leave()
		g.reload()
		pass(20 * time.Second)
		chosen.wantOffsets("within the client's own retention", "t/0=5")
		pass(30 * time.Second)
		chosen.wantOffsets("past that")
		g.wantOffsets("within the retention since the group emptied", "t/0=1")
		pass(12 * time.Second)
		g.wantState("past it", "Dead 0")
	}, "offsets.retention.minutes=1", "offsets.retention.check.interval.ms=1000")
}
